"""What the moderators' confidences are worth."""

from reports.document.blocks import (
    Bar,
    Block,
    Cell,
    Figure,
    Group,
    Intervals,
    Section,
    Table,
    number,
)
from reports.figures import Figures
from reports.stats.calibration import Band, Calibration


def section(figures: Figures) -> Section | None:
    if not figures.calibrations:
        return None
    merged = " A confidence is about one option, so no classes are merged here."
    blocks: list[Block] = [
        "A moderator is calibrated if it is right as often as it says. Its confidence is useful if "
        "the verdicts that it is surest of are right more often than the others."
        + merged
        * bool(figures.classes.merges),
        _summary(figures),
    ]
    for n, (name, one) in enumerate(figures.calibrations.items(), 1):
        charts = [_calibration(name, one, f"calibration-{n}"), _kept(name, one, f"kept-{n}")]
        blocks.append(Group(charts))
    return Section("confidence", "Confidence", blocks)


def _summary(figures: Figures) -> Table:
    rows: list[list[Cell]] = [
        [name, number(band.confidence or 0), Figure(band.accuracy), band.accuracy.n, _leaning(band)]
        for name, one in figures.calibrations.items()
        for band in [one.overall]
    ]
    columns = ["Moderator", "Mean confidence", "Accuracy", "Items", "On the whole"]
    note = "On the scored items whose verdict has a confidence."
    return Table("confidence-overall", "Confidence beside accuracy", columns, rows, note)


def _leaning(band: Band) -> str:
    if (band.confidence or 0) > (band.accuracy.high or 0):
        return "too sure"
    return "too modest" if (band.confidence or 0) < (band.accuracy.low or 0) else "no clear gap"


def _calibration(name: str, calibration: Calibration, key: str) -> Intervals:
    bars = [
        Bar(f"{number(sure)} (n={band.accuracy.n:,})", band.accuracy, expected=sure)
        for band in calibration.bands
        for sure in [band.confidence or 0]
    ]
    note = "The scored items in bands. A tick marks each band's mean confidence."
    title = f"Calibration of {name}"
    return Intervals(key, title, bars, note=note, headings=("Confidence", "Accuracy"))


def _kept(name: str, calibration: Calibration, key: str) -> Intervals:
    bars = [
        Bar(f"{band.share:.0%} (≥{100 * band.low:.4g}%)", band.accuracy)
        for band in calibration.kept
        if band.accuracy.n
    ]
    note = "The share of verdicts that is kept, and the lowest confidence among them."
    title = f"Surest verdicts of {name}"
    return Intervals(key, title, bars, note=note, headings=("Kept", "Accuracy"))
