"""Recomputing a release's figures: with Juryroom's own code, then with other people's libraries."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from common.errors import listing
from common.text import decoded
from common.version import VERSION
from releases import figures
from releases.format1.evidence import Evidence
from releases.format1.folder import Fault, Folder
from releases.format1.manifest import Agreement, Comparison, Figure
from reports.stats.kappa import cross_table
from reports.stats.ratings import Ints, Ratings

TOLERANCE = 1e-7
MOST_BYTES = 300 * 2**20  # `krippendorff` holds items × classes² numbers at once.


def check_figures(folder: Folder, evidence: Evidence) -> Iterator[str]:
    manifest = folder.manifest
    report = figures.report_of(
        evidence,
        title=manifest.title,
        simulated=manifest.simulated,
        caveats=manifest.caveats,
        notes=manifest.sample_notes,
    )
    names = [judge.name for judge in evidence.panel.moderators]
    if (manifest.protocol, manifest.moderators) != (evidence.protocol(), names):
        raise Fault(
            "The protocol's counts or moderators in manifest.json differ from the evidence."
        )
    ours = manifest.juryroom == VERSION
    _compare("agreement", manifest.agreement, figures.agreement(report), intervals=ours)
    _compare("comparison", manifest.comparison, figures.comparison(report), intervals=ours)
    omitted = [what for row in manifest.agreement for what in _check_agreement(evidence, row)]
    for row in manifest.comparison:
        _check_kappa(figures.analyses(report)[row.question, row.option].ratings, row)
    yield "The figures follow from the evidence, and krippendorff and statsmodels give the same."
    if omitted:
        yield f"Recomputed with Juryroom's own code only: {listing(omitted)}."
    if not ours:
        yield f"Left out: the intervals and report.html, which need Juryroom {manifest.juryroom}."
    elif folder.text("report.html") != report.html():
        raise Fault("report.html is not the report that the evidence gives.")


def _compare(
    place: str,
    claimed: Sequence[Agreement | Comparison],
    due: Sequence[Agreement | Comparison],
    *,
    intervals: bool,
) -> None:
    if len(claimed) != len(due):
        raise Fault(f'The "{place}" in manifest.json has rows missing or added.')
    for found, row in zip(claimed, due, strict=True):
        pairs = zip_longest(
            _leaves(found.model_dump()), _leaves(row.model_dump()), fillvalue=("", 0)
        )
        for (name, value), (right_name, right) in pairs:
            exempt = not intervals and name.endswith((".low", ".high", ".undefined"))
            if name != right_name or not (exempt or _close(value, right)):
                raise Fault(
                    f'In the "{place}" of manifest.json, {name or right_name} for {_asked(row)} is '
                    f"{value}, but the evidence gives {right}."
                )


def _leaves(data: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in sorted(data.items()):
        if isinstance(value, dict):
            yield from ((f"{name}.{inner}", leaf) for inner, leaf in _leaves(value))
        else:
            yield name, value


def _close(one: object, other: object) -> bool:
    if isinstance(one, float) and isinstance(other, float):
        return abs(one - other) <= TOLERANCE
    return one == other


def _asked(row: Agreement | Comparison) -> str:
    who = [row.moderator] if isinstance(row, Comparison) else []
    return '"' + ": ".join(filter(None, [*who, row.question, row.option])) + '"'


def _check_agreement(evidence: Evidence, row: Agreement) -> Iterator[str]:
    """Yields what the libraries cannot recompute."""
    import krippendorff
    from statsmodels.stats.inter_rater import fleiss_kappa

    alpha, kappa = row.figures["krippendorff_alpha"], row.figures["fleiss_kappa"]
    if alpha.value is None and kappa.value is None:
        return
    counts = _counts(evidence, row)
    labels = counts.sum(axis=1)
    if (labels > 1).sum() * counts.shape[1] ** 2 * 8 * 3 > MOST_BYTES:
        yield f"α for {_asked(row)} (krippendorff would need too much memory)"
    elif alpha.value is not None:
        found = krippendorff.alpha(value_counts=counts[labels > 1], level_of_measurement="nominal")
        _confirm(f"Krippendorff's α for {_asked(row)}", alpha, found)
    if labels.min() < labels.max():
        yield f"Fleiss' κ for {_asked(row)} (statsmodels needs equally many labels on each item)"
    else:
        _confirm(f"Fleiss' κ for {_asked(row)}", kappa, fleiss_kappa(counts))


def _counts(evidence: Evidence, row: Agreement) -> Ints:
    """Labelled items × the answers that occur, counted apart from the report's own code."""
    ballots = Counter(
        tuple(label.answers for label in evidence.counted(id)) for id in evidence.labels
    )
    tallies = []
    for ballot, items in ballots.items():
        given = [one[row.question] for one in map(decoded, ballot) if row.question in one]
        if given:
            tallies.append((Counter(row.option in a if row.option else a for a in given), items))
    classes = sorted({answer for tally, _ in tallies for answer in tally})
    table = np.array([[tally[answer] for answer in classes] for tally, _ in tallies], np.int64)
    return np.repeat(table, [items for _, items in tallies], axis=0)


def _check_kappa(ratings: Ratings, row: Comparison) -> None:
    from statsmodels.stats.inter_rater import cohens_kappa

    if row.cohen_kappa.value is not None:
        rater = next(rater for rater in ratings.models if rater.name == row.moderator)
        table = cross_table(ratings.validated[rater.items], rater.codes, len(ratings.options))
        found = cohens_kappa(table[:, :-1], return_results=False)
        _confirm(f"Cohen's κ for {_asked(row)}", row.cohen_kappa, found)


def _confirm(what: str, claimed: Figure, found: float) -> None:
    if not _close(claimed.value, float(found)):
        raise Fault(f"{what} is {claimed.value} in manifest.json, but the library gives {found}.")
