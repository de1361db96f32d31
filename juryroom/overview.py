"""Where a study stands across every stage, and what to do next."""

from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Exists, OuterRef

from adjudicate.disputes import count_open_disputes, stale_rulings
from annotate.models import Label, Outcome, Round, RoundKind, Study, StudyState
from annotate.rounds.finding import visible_rounds
from annotate.rounds.progress import Progress, able_to_label, labels_an_hour, progress_of
from common.text import counted
from juryroom.browsing import unruled_stuck
from llm_moderators.verdicts import moderators


class NextStep(NamedTuple):
    advice: str
    action: str = ""
    route: str = ""
    query: str = ""


@dataclass
class Overview:
    study: Study
    rounds: list[tuple[Round, Progress]]
    whole: Progress
    labels_left: int  # In the open rounds.
    labels_an_hour: float | None
    people: int
    disputes: int
    stale: int
    stuck: int
    flagged: int
    moderators: int

    @property
    def seconds_left(self) -> float | None:
        return self.labels_left / self.labels_an_hour * 3600 if self.labels_an_hour else None

    @property
    def next_step(self) -> NextStep:
        wanted = [r.labels_per_item for r, p in self.rounds if r.is_open and p.complete < p.items]
        if self.study.state != StudyState.OPEN:
            return NextStep(
                f"The study is {self.study.state}: nobody gets new items until it resumes."
            )
        if not self.whole.items:
            return NextStep("Upload a file of prompts or responses.", "Upload items", "data")
        if self.disputes:
            advice = f"{counted(self.disputes, 'dispute')} can only be settled by a ruling."
            return NextStep(advice, "Rule on disputes", "disputes")
        if self.whole.items > 2000 and len(self.rounds) == 1 and not self.whole.labels:
            advice = "That is a lot to label. A random sample is enough to check the moderators."
            return NextStep(advice, "Draw a sample", "rounds")
        if wanted and self.people < max(wanted):
            advice = f"Each item needs {max(wanted)} different people, and there are {self.people}."
            return NextStep(advice, "Invite people", "people")
        if self.stuck:
            advice = (
                f"Skips hold up {counted(self.stuck, 'item')}. Give a ruling, or invite others."
            )
            return NextStep(advice, "See stuck items", "items", "?state=stuck")
        if self.stale:
            advice = f"The labels under {counted(self.stale, 'ruling')} have changed."
            return NextStep(advice, "Look again", "disputes")
        if not self.moderators and (wanted or not self.whole.complete):
            advice = "While people label, LLM moderators can judge the same items."
            return NextStep(advice, "Add moderators", "moderators")
        if wanted:
            return NextStep(f"{counted(self.labels_left, 'label')} to go.", "Label some", "label")
        if not self.whole.complete:
            return NextStep("No round is open, so nobody gets items.", "Open a round", "rounds")
        return NextStep(
            "Labelling is done. Read the findings, then release.", "Read the report", "report"
        )


def listed_rounds(study: Study) -> list[tuple[Round, Progress]]:
    return [(round, progress_of(round)) for round in visible_rounds(study)]


def overview(study: Study) -> Overview:
    rounds = listed_rounds(study)
    main, whole = rounds[0]
    left = 0
    for round, progress in rounds:
        if round.is_open and round.kind in (RoundKind.MAIN, RoundKind.EXPERT):
            left += progress.labels_wanted - progress.labels
        elif round.is_open and (round.kind == RoundKind.AUDIT or not main.is_open):
            # By the entries that it serves now, so that overlapping samples count once.
            waiting = round.entries.filter(outcome=Outcome.WAITING)
            left += sum(k - n for k, n in waiting.values_list("wanted", "counted"))
    # As a subquery, so that the database starts from the few flags and not from all the items.
    flags = Label.objects.filter(flagged=True, current=True)
    flagged = flags.filter(Exists(study.members.filter(pk=OuterRef("member"))))
    return Overview(
        study=study,
        rounds=rounds,
        whole=whole,
        labels_left=left,
        labels_an_hour=labels_an_hour(study),
        people=able_to_label(study).count(),
        disputes=count_open_disputes(study),
        stale=stale_rulings(study).count(),
        stuck=unruled_stuck(study).count(),
        flagged=flagged.values("item").distinct().count(),
        moderators=len(moderators(study)),
    )
