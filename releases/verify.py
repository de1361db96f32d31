"""Checking a release from its folder alone. It needs no Django set-up."""

import re
from collections.abc import Iterator
from pathlib import Path

from common.build import STAMP
from releases import figures
from releases.format1 import wording
from releases.format1.check_figures import close
from releases.format1.check_release import check_release
from releases.format1.evidence import Evidence
from releases.format1.folder import Fault, Folder, OtherFormat
from releases.format1.manifest import Agreement, Comparison, Figure
from releases.format2.checking import Folder2, check_history

NOT_CONFIRMED = "Not confirmed"


def verify_release(root: Path | str) -> list[str]:
    """What was checked, in sentences. Raises `UserError` at the first fault."""
    return list(checks(Path(root)))


def checks(root: Path) -> Iterator[str]:
    try:
        folder = Folder(root)
    except OtherFormat:
        folder = Folder2(root)
    evidence = yield from check_release(folder)
    if isinstance(folder, Folder2):
        yield from check_history(folder, evidence)
    yield _check_report(folder, evidence)
    yield from wording.audit_result(folder.manifest)
    if folder.manifest.simulated:
        yield wording.SIMULATED


def _check_report(folder: Folder, evidence: Evidence) -> str:
    """The format leaves intervals and report.html to the estimators and wording of their day.

    So they are worked out again, but a difference is a fault only if this very code wrote them.
    """
    manifest, found = folder.manifest, folder.text("report.html")
    report = figures.report_of(evidence, **manifest.model_dump(include=figures.CONDITIONS))
    claimed = _figures([*manifest.agreement, *manifest.comparison])
    due = _figures([*figures.agreement(report), *figures.comparison(report)])
    wrong = [
        f"{name}.{part} in manifest.json is not what the evidence gives."
        for name, one in claimed.items()
        for part in ("low", "high", "undefined")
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
        )
    styles = "" if found == written else " Its styles are another build's, and were not checked."
    return f"The intervals and the text of report.html follow from the evidence too.{styles}"


def _figures(rows: list[Agreement | Comparison]) -> dict[str, Figure]:
    return {
        f"{getattr(row, 'moderator', 'Agreement')}, {wording.asked(row)}: {name}": figure
        for row in rows
        for name, figure in getattr(row, "figures", dict(row)).items()
        if isinstance(figure, Figure)
    }


def _same(one: float | str | None, other: float | str | None) -> bool:
    return one == other if isinstance(one, str) or isinstance(other, str) else close(one, other)


def _text_of(report: str) -> str:
    """Without the style sheet, and the words that say which version wrote it."""
    return re.sub(r"(?s)<style>.*?</style>|Juryroom [\w.]+|<!-- Build \w+ -->\n$", "", report)
