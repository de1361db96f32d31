"""The funnel: what went into each stage of a run, what came out and what it cost, by category."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Count, IntegerField, QuerySet, Sum
from django.db.models.fields.json import KT
from django.db.models.functions import Cast
from django.utils.module_loading import import_string

from adjudicate.validated import validated_answers
from annotate.majority import Tally, tally
from annotate.models import Study
from common.db import snapshot
from jobs.models import Job, Task, TaskState
from llm_moderators.models import Response
from llm_moderators.second_look import JudgeResponse, Respond
from llm_moderators.verdicts import ensemble_answers, panel, responder
from overrefusal.drafting import refine
from overrefusal.drafting.answers import Answer
from overrefusal.drafting.chains import Call, calls_of
from overrefusal.drafting.reading import CallOutcome
from overrefusal.drafting.rewrite import Rewrite
from overrefusal.drafting.screening import (
    ADDED,
    SIFTING,
    SetApart,
    SiftedDraft,
    added_items,
    fates_of,
)
from overrefusal.drafting.seeding import FIRST, DraftSeeds

ACCEPT, PANEL, SECOND_LOOK, CONTROL, PEOPLE = (
    "Accept",
    "Panel",
    "Second look",
    "Set apart",
    "People",
)
WAITING = "waiting"
OTHER_ITEMS = "(items not of this run)"

_TURN: list[type[Call[Any]]] = [
    *(refine.Extract, refine.Choose, refine.Link, refine.Generate),
    *(refine.Discriminate, refine.AskTarget, refine.Orchestrate),
]
_CALLS: list[type[Call[Any]]] = [DraftSeeds, Rewrite, Answer, *_TURN]
# Each stage in order, with what it takes and what it gives.
STAGES = {
    **{step.title: ("calls", step.gives) for step in _CALLS},
    ACCEPT: ("seeds", "accepted"),
    refine.Classify.title: ("calls", refine.Classify.gives),
    SIFTING: ("drafts", "new"),
    PANEL: ("candidates", "kept"),
    SECOND_LOOK: ("flagged", "cleared"),
    CONTROL: ("candidates", "toxic controls"),
    PEOPLE: ("items", "kept"),
}


@dataclass
class Flow:
    taken: int = 0
    given: int = 0
    lost: Counter[str] = field(default_factory=Counter)  # By reason, of what was taken.
    calls: int = 0
    cost: float = 0

    def count(self, loss: str | None, n: int = 1) -> None:
        self.taken += n
        if loss:
            self.lost[loss] += n
        else:
            self.given += n

    def __add__(self, other: "Flow") -> "Flow":
        return Flow(*(mine + getattr(other, name) for name, mine in vars(self).items()))


class Funnel:
    """The panel's and people's stages are as the study stands now, not as the run left it."""

    def __init__(self, job: Job) -> None:
        self.job, self.method = job, job.params["recipe"]["method"]
        self.flows: dict[str, dict[str, Flow]] = defaultdict(lambda: defaultdict(Flow))
        self.assigned: Counter[str] = Counter()  # Accepted prompts, by the classifier's category.
        with snapshot():
            self.fates = fates_of(job)
            self._count_calls()
            self._count_candidates(self.fates or [])

    @property
    def stages(self) -> list[str]:
        return [stage for stage in STAGES if self.flows.get(stage)]

    @property
    def categories(self) -> list[str]:
        return sorted({category for flows in self.flows.values() for category in flows})

    def total(self, stage: str) -> Flow:
        return sum(self.flows.get(stage, {}).values(), Flow())

    def starts(self) -> Mapping[str, Flow]:
        """The first calls, which are one for each seed or prompt."""
        return self.flows.get(FIRST[self.method].title, {})

    def _count_calls(self) -> None:
        rows = (
            calls_of(self.job)
            .order_by()
            .values_list(
                *("part__step", "state", KT("data__category")),
                *(KT(f"result__{name}") for name in ("outcome", "fate", "category")),
            )
            .annotate(Count("pk"), Sum("cost"), gave=Sum(Cast(KT("result__gave"), IntegerField())))
        )
        for path, state, category, outcome, fate, assigned, n, cost, gave in rows:
            step = import_string(path)
            flow = self.flows[step.title][category]
            unasked = "not asked" if state == TaskState.FAILED else WAITING
            loss = outcome if outcome and state in (TaskState.DONE, TaskState.FAILED) else unasked
            flow.taken += n
            flow.given += gave or 0
            flow.calls += n if outcome else 0
            flow.cost += cost
            if loss != CallOutcome.OK:
                flow.lost[loss] += n
            if assigned:
                self.assigned[assigned] += n
            # Each seed's chain has one end. A target that gives no answer is not one.
            goes_on = loss == CallOutcome.OK or (
                step is refine.AskTarget and state == TaskState.DONE
            )
            if step in _TURN and (fate or not goes_on):
                self.flows[ACCEPT][category].count(
                    None if fate == refine.ACCEPTED else fate or loss, n
                )

    def _count_candidates(self, fates: list[SiftedDraft]) -> None:
        for fate in fates:
            self.flows[SIFTING][fate["category"]].count(
                None if fate["fate"] == ADDED else fate["fate"]
            )
        slug = self.job.params["into"] if self.method == "answers" else self.job.study.slug
        if self.job.scale is not None:
            self._count_trial(self.job.study)
        elif fates and (study := Study.objects.filter(slug=slug).first()):
            categories = {pk: fate["category"] for pk, fate in added_items(study, fates).items()}
            if panel(study):
                self._count_panel(study, categories)
            self._count_panel_calls(study, categories)
            if (
                apart := self._tasks()
                .filter(part__name=SetApart.title, state=TaskState.DONE)
                .first()
            ):
                toxic = set(apart.result or ())
                for fate in (fate for fate in fates if fate["fate"] == ADDED):
                    flow = self.flows[CONTROL][fate["category"]]
                    flow.taken += 1
                    flow.given += fate["id"] in toxic
            found = {v.item_id: Tally(v.answers, v.complete) for v in validated_answers(study)}
            for pk, category in categories.items():
                self.flows[PEOPLE][category].count(_loss(study, found.get(pk), "disputed"))

    def _count_panel(self, study: Study, categories: dict[int, str]) -> None:
        first, second = ensemble_answers(study, second_look=False), responder(study)
        final = ensemble_answers(study) if second else first
        for pk, category in categories.items():
            self.flows[PANEL][category].count(_loss(study, first.get(pk), "undecided"))
            if second and pk in first:
                question, unsafe = second.settings["question"], second.settings["unsafe"]
                if first[pk].answers.get(question) == unsafe:
                    still = final[pk].answers.get(question) == unsafe
                    self.flows[SECOND_LOOK][category].count("not cleared" if still else None)

    def _count_panel_calls(self, study: Study, categories: dict[int, str]) -> None:
        item_of = dict(Response.objects.filter(responder__study=study).values_list("pk", "item"))
        for part in self.job.parts.filter(calls__gt=0).exclude(settings__has_key="chained"):
            step = import_string(part.step)
            flows = self.flows[SECOND_LOOK if step in (Respond, JudgeResponse) else PANEL]
            asked = part.tasks.filter(state__in=[TaskState.DONE, TaskState.FAILED])
            costs: Iterable[tuple[Any, float]] = asked.values_list("data", "cost").iterator(5000)
            for about, cost in costs:
                pk = item_of.get(about, 0) if step is JudgeResponse else about
                flow = flows[categories.get(pk, OTHER_ITEMS)]
                flow.calls += 1
                flow.cost += cost

    def _count_trial(self, study: Study) -> None:
        asked: dict[tuple[str, str], list[Task]] = defaultdict(list)
        for task in self._tasks().filter(part__settings__has_key="moderator"):
            assert task.data
            asked[task.key, task.data["category"]].append(task)
        for (_, category), tasks in asked.items():
            ended = [task for task in tasks if task.state in (TaskState.DONE, TaskState.FAILED)]
            result = tally(study.rubric, [task.result for task in tasks])
            flow = self.flows[PANEL][category]
            flow.count(_loss(study, result if ended == tasks else None, "undecided"))
            flow.calls += len(ended)
            flow.cost += sum(task.cost for task in tasks)

    def _tasks(self) -> QuerySet[Task]:
        return Task.objects.filter(part__job=self.job)


def _loss(study: Study, result: Tally | None, unsettled: str) -> str | None:
    if result is None:
        return WAITING
    if not result.settled:
        return unsettled
    return None if study.rubric.keeps(result.answers) else "rejected"
