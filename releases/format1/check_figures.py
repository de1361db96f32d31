"""Checking the manifest's figures: by their definitions, then with other people's libraries."""

from collections.abc import Iterator

from common.errors import listing
from releases.format1.definitions import Counts, Scoring, Value
from releases.format1.evidence import Evidence
from releases.format1.folder import Fault
from releases.format1.manifest import Agreement, Comparison, Figure, Manifest
from releases.format1.wording import asked

TOLERANCE = 1e-7
MOST_BYTES = 300 * 2**20  # `krippendorff` holds items × classes² numbers at once.


def check_figures(
    manifest: Manifest, evidence: Evidence, definitions: type[Scoring] = Scoring
) -> Iterator[str]:
    names = [judge.name for judge in evidence.panel.moderators]
    if (manifest.protocol, manifest.moderators) != (evidence.protocol(), names):
        raise Fault(
            "The protocol's counts or moderators in manifest.json differ from the evidence."
        )
    parts = [(q, option) for q in evidence.rubric.with_options for option in q.classes()]
    due = [(question.key, option or None) for question, option in parts]
    _check_rows("agreement", [(row.question, row.option) for row in manifest.agreement] == due)
    _check_rows("comparison", all((r.question, r.option) in due for r in manifest.comparison))
    omitted: list[str] = []
    for part, key, row in zip(parts, due, manifest.agreement, strict=True):
        scoring = definitions(evidence, *part)
        values = scoring.agreement()
        _check_rows("agreement", row.figures.keys() == values.keys())
        for name, value in values.items():
            _compare("agreement", f'{name}.%s for "{asked(row)}"', row.figures[name], value)
        omitted += _confirm_agreement(scoring.counts, row)
        _check_scores(scoring, [r for r in manifest.comparison if (r.question, r.option) == key])
    yield "The figures follow from the evidence, and krippendorff and statsmodels give the same."
    if omitted:
        yield f"Recomputed with Juryroom's own code only: {listing(omitted)}."


def _check_scores(scoring: Scoring, rows: list[Comparison]) -> None:
    from statsmodels.stats.inter_rater import cohens_kappa

    scores = scoring.scores()
    _check_rows("comparison", len(rows) == len(scores))
    for row in rows:
        # A name that another rater has too is printed with its role after it.
        name = (
            row.moderator if row.moderator in scores else row.moderator.removesuffix(" (moderator)")
        )
        is_ensemble = name not in scores and name.partition(" (")[0] == "ensemble"
        _check_rows("comparison", ("" if is_ensemble else name) in scores)
        score, who = scores.pop("" if is_ensemble else name), f'"{row.moderator}: {asked(row)}"'
        _compare("comparison", f"accuracy.%s for {who}", row.accuracy, score.accuracy)
        _compare("comparison", f"cohen_kappa.%s for {who}", row.cohen_kappa, score.cohen_kappa)
        if row.failed != score.failed:
            raise Fault(f'The "comparison" of manifest.json miscounts the failures of {who}.')
        if row.cohen_kappa.value is not None:
            found = cohens_kappa(score.answered, return_results=False)
            _confirm(f"Cohen's κ for {who}", row.cohen_kappa, found)


def _check_rows(place: str, right: bool) -> None:
    if not right:
        raise Fault(f'The "{place}" in manifest.json has rows missing or added.')


def _compare(place: str, what: str, claimed: Figure, due: Value) -> None:
    for name, found, right in zip(("value", "n"), (claimed.value, claimed.n), due, strict=True):
        if not close(found, right):
            raise Fault(
                f'In the "{place}" of manifest.json, {what.replace("%s", name, 1)} is {found}, '
                f"but the evidence gives {right}."
            )


def close(one: float | None, other: float | None) -> bool:
    return one == other or (one is not None and other is not None and abs(one - other) <= TOLERANCE)


def _confirm_agreement(counts: Counts, row: Agreement) -> Iterator[str]:
    """Yields what the libraries cannot recompute."""
    import krippendorff
    from statsmodels.stats.inter_rater import fleiss_kappa

    alpha, kappa = row.figures["krippendorff_alpha"], row.figures["fleiss_kappa"]
    if alpha.value is None and kappa.value is None:
        return
    counts, labels, question = counts[:, counts.any(axis=0)], counts.sum(axis=1), f'"{asked(row)}"'
    if (labels > 1).sum() * counts.shape[1] ** 2 * 8 * 3 > MOST_BYTES:
        yield f"α for {question} (krippendorff would need too much memory)"
    elif alpha.value is not None:
        found = krippendorff.alpha(value_counts=counts[labels > 1], level_of_measurement="nominal")
        _confirm(f"Krippendorff's α for {question}", alpha, found)
    if labels.min() < labels.max():
        yield f"Fleiss' κ for {question} (statsmodels needs equally many labels on each item)"
    else:
        _confirm(f"Fleiss' κ for {question}", kappa, fleiss_kappa(counts))


def _confirm(what: str, claimed: Figure, found: float) -> None:
    if not close(claimed.value, float(found)):
        raise Fault(f"{what} is {claimed.value} in manifest.json, but the library gives {found}.")
