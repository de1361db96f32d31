"""Checking a release from its folder alone. It needs no Django set-up."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from common.build import STAMP
from releases import figures
from releases.format1 import wording
from releases.format1.check_figures import close
from releases.format1.check_release import check_release
from releases.format1.evidence import Evidence
from releases.format1.folder import Fault, Folder, OtherFormat
from releases.format1.manifest import Figure
from releases.format2.check_certificate import check_certified_rows
from releases.format2.check_mix import check_mix
from releases.format2.checking import (
    Folder2,
    check_early_stops,
    check_history,
    check_rows,
    check_tasks,
)
from releases.format2.definitions import Scoring
from releases.format2.manifest import Manifest
from releases.format2.wording import audit_result, triage_result

NOT_CONFIRMED = "Not confirmed"


def verify_release(root: Path | str) -> list[str]:
    """What was checked, in sentences. Raises `UserError` at the first fault."""
    return list(checks(Path(root)))


def checks(root: Path) -> Iterator[str]:
    try:
        folder = Folder(root)
    except OtherFormat:
        folder = Folder2(root)
    if isinstance(folder, Folder2):
        evidence = yield from check_release(folder, Scoring)
        yield from check_history(folder, evidence)
        yield from check_rows(folder, evidence)
        yield from check_tasks(folder)
        if folder.manifest.mix:
            yield check_mix(folder, folder.manifest.mix)
        yield from check_early_stops(folder.manifest, evidence)
        yield from check_certified_rows(folder.manifest, evidence)
    else:
        evidence = yield from check_release(folder)
    yield _check_report(folder, evidence)
    yield from triage_result(folder.manifest)
    yield from audit_result(folder.manifest)
    if folder.manifest.simulated:
        yield wording.SIMULATED


def _check_report(folder: Folder, evidence: Evidence) -> str:
    """The format leaves intervals and report.html to the estimators and wording of their day.

    So they are worked out again, but a difference is a fault only if this very code wrote them.
    """
    manifest, found = folder.manifest, folder.text("report.html")
    conditions = manifest.model_dump(include={"title", "simulated", "caveats", "sample_notes"})
    claimed: list[Any] = [*manifest.agreement, *manifest.comparison]
    if isinstance(manifest, Manifest):
        conditions |= {"selection": manifest.history.selection, "judges": manifest.judges}
        conditions["versions_scored"] = manifest.versions_scored
        claimed += manifest.shares
    report = figures.report_of(evidence, **conditions)
    due = _figures(
        [*figures.agreement(report), *figures.comparison(report), *figures.shares(report)]
    )
    wrong = [
        f"{name}.{part} in manifest.json is not what the evidence gives."
        for name, one in _figures(claimed).items()
        for part in ("value", "n", "low", "high", "undefined")
        if name not in due or not _same(getattr(one, part), getattr(due[name], part))
    ]
    ours, written = found.endswith(STAMP), report.html()
    if found != written and (ours or _text_of(found) != _text_of(written)):
        wrong.append("report.html is not the report that the evidence gives.")
    if wrong and ours:
        raise Fault(wrong[0])
    if wrong:
        return (
            f"{NOT_CONFIRMED}: the intervals and report.html. They differ from this Juryroom's, "
            f"so they were edited or come from another build (of version {manifest.juryroom})."
            + " The same goes for the whole set's shares."
            * isinstance(manifest, Manifest)
        )
    styles = "" if found == written else " Its styles are another build's, and were not checked."
    return f"The intervals and the text of report.html follow from the evidence too.{styles}"


def _figures(rows: list[Any]) -> dict[str, Figure]:
    return {
        f"{who}, {wording.asked(row)}: {name}": figure
        for row in rows
        for who in [getattr(row, "moderator", getattr(row, "answer", "Agreement"))]
        for name, figure in getattr(row, "figures", dict(row)).items()
        if isinstance(figure, Figure)
    }


def _same(one: float | str | None, other: float | str | None) -> bool:
    return one == other if isinstance(one, str) or isinstance(other, str) else close(one, other)


def _text_of(report: str) -> str:
    """Without the style sheet, and the words that say which version wrote it."""
    return re.sub(r"(?s)<style>.*?</style>|Juryroom [\w.]+|<!-- Build \w+ -->\n$", "", report)
