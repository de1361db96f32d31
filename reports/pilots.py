"""How well people agreed in each of a study's pilots, side by side."""

from dataclasses import dataclass

from annotate.models import Round, RoundKind, Study
from annotate.rounds.pilots import adoptions, pilot_labels, versions_answered
from annotate.rounds.progress import Progress, progress_of
from reports.selection import Selection
from reports.stats.estimate import Estimate

ALPHA = "krippendorff_alpha"


@dataclass(frozen=True)
class PilotResult:
    round: Round
    progress: Progress
    rubric_versions: list[int]
    people: int
    adopted: bool
    item_ids: set[int]
    agreement: dict[str, dict[str, Estimate]]  # By question, then by measure.

    @property
    def is_finished(self) -> bool:
        return self.progress.complete == self.progress.items


def pilot_result(pilot: Round) -> PilotResult:
    from reports.study_report import study_report

    agreement, item_ids, progress = {}, set(), progress_of(pilot)
    if progress.labels:
        report = study_report(
            pilot.study, selection=Selection().plus(pilot.study, round=pilot.name)
        )
        agreement = {title: one.agreement for title, one in report.questions.items()}
        item_ids = set(report.item_ids)
    return PilotResult(
        pilot,
        progress,
        versions_answered(pilot),
        pilot_labels(pilot).values("member").distinct().count(),
        adoptions(pilot).exists(),
        item_ids,
        agreement,
    )


def pilot_results(study: Study) -> list[PilotResult]:
    pilots = study.rounds.filter(kind=RoundKind.PILOT, cancelled=False).order_by("pk")
    return [pilot_result(pilot) for pilot in pilots]


def alpha_table(results: list[PilotResult]) -> list[tuple[str, list[Estimate | None]]]:
    """A row for each question that any pilot can give α for, with a cell for each pilot."""
    titles = dict.fromkeys(title for one in results for title in one.agreement)
    rows = [(t, [one.agreement.get(t, {}).get(ALPHA) for one in results]) for t in titles]
    return [
        row
        for row in rows
        if row[0] == rows[0][0] or any(c and c.value is not None for c in row[1])
    ]


def trend(results: list[PilotResult]) -> list[str]:
    """How α on the first question changed between the last two pilots, then any cautions."""
    rows = alpha_table(results := [one for one in results if one.agreement][-2:])
    if len(results) < 2 or not rows:
        return []
    (old, new), (title, (before, after)) = results, rows[0]
    if not (before and after) or before.value is None or after.value is None:
        return []
    start, end = f"{before.value:.2f}", f"{after.value:.2f}"
    verb = "rose" if after.value > before.value else "fell"
    moved = f"stayed at {end}" if start == end else f"{verb} from {start} to {end}"
    revised = old.rubric_versions[-1] < new.rubric_versions[0]
    said = [
        f"On {title}, α {moved} between {old.round.name} and {new.round.name}"
        + (f", after the revision to version {new.rubric_versions[0]}." if revised else ".")
    ]
    lows, highs = ([getattr(one, end) or 0 for one in (before, after)] for end in ("low", "high"))
    if start != end and max(lows) <= min(highs):
        said.append("The two intervals overlap, so the pilots may be too small to tell.")
    if old.item_ids & new.item_ids:
        said.append(
            "They share items, so people who remember those may agree more the second time."
        )
    if not (old.is_finished and new.is_finished):
        said.append("One of them is not finished.")
    return said
