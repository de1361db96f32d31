"""Working out what a panel has yet to be asked, stage by stage, and adding that to a job."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import cast

from django.db.models import QuerySet

from annotate.models import Item, Round, Study
from annotate.rounds.finding import entries_of
from annotate.studies import fix_rubric_keys
from common.db import paced, writing
from common.errors import UserError
from endpoints.calls import call_tasks
from endpoints.replies import Status
from jobs.control import add_tasks
from jobs.steps import NewTask, Step, step_named
from llm_moderators.judge import Judge
from llm_moderators.kinds.base import LocalKind, Shown
from llm_moderators.kinds.two_outcomes import SafetySpec
from llm_moderators.models import Moderator, Responder, Verdict
from llm_moderators.panels import as_in_use
from llm_moderators.second_look import RESPONSE_TOKENS, WORTH_RETRYING, JudgeResponse, Respond
from llm_moderators.twins import first_of_each, share_verdicts
from llm_moderators.verdicts import (
    NewVerdict,
    ensemble_answers,
    first_verdicts,
    panel,
    responder,
    store_verdicts,
)

TRAINING_STEP = "panel.learn"  # It is in `learning`, which this package cannot import.


def judging_tasks(
    study: Study, *, round: Round | None = None, retry: bool = False, items: Sequence[int] = ()
) -> list[NewTask]:
    """Tasks for a job of this study that have its panel judge whatever it has not judged yet.

    They wait for the job's earlier tasks, so they also see the items that those add.
    """
    scope = {"items": list(items)} if items else {"round": round and round.pk}
    return stages(panel(study), responder(study), retry=retry, **scope)


def stages(judges: Sequence[Moderator], second: Responder | None, **scope: object) -> list[NewTask]:
    if all(judge.is_imported for judge in judges):
        raise UserError("The panel has no moderator to ask. Add one first.")
    # A draft that is run is fixed from here on, since verdicts will belong to it.
    Moderator.objects.filter(pk__in=[judge.pk for judge in judges]).update(draft=False)
    data = {"judges": [judge.pk for judge in judges], "responder": second and second.pk, **scope}
    data["rubric_version"] = Study.objects.get(pk=judges[0].study_id).rubric_version
    steps: list[type[Step]] = [PlanVerdicts]
    if any(judge.is_learned for judge in judges):
        training = cast(type[PanelStep], step_named(TRAINING_STEP))
        training.check(judges, refit=scope.get("refit", True) is True)
        steps.append(training)
    if second:
        steps += [PlanResponses, PlanSecondVerdicts]
    asked = [judge for judge in judges if judge.makes_calls]
    if first_of_each(asked) != asked:
        steps.insert(1, ShareVerdicts)
        steps += [ShareSecondVerdicts] if second else []
    return [NewTask(step, data=data, last=True) for step in steps]


def in_order(round: Round, among: Collection[int] | None = None) -> list[int]:
    """The round's item ids in the queue's shuffled order, so that half a run is a random sample."""
    ids = entries_of(round).order_by("shuffle").values_list("item_id", flat=True)
    return list(ids) if among is None else [pk for pk in ids if pk in among]


class PanelStep(Step):
    @classmethod
    def check(cls, judges: Sequence[Moderator], *, refit: bool) -> None:
        """Raises `UserError` before the run starts, if this stage of it is sure to fail."""

    @cached_property
    def study(self) -> Study:
        return Study.objects.get(pk=self.job.study_id)  # As it is now, with all its items.

    @cached_property
    def judges(self) -> list[Moderator]:
        return list(self.study.moderators.filter(pk__in=self.data["judges"]).order_by("name"))

    @property
    def voters(self) -> list[Moderator]:
        """The judges, with the fit that this run has put in the place of a learned one."""
        fits = self.study.moderators.filter(current=True).exclude(fit_digest="")
        return [fits.filter(name=one.name, digest=one.digest).first() or one for one in self.judges]

    @property
    def rubric_version(self) -> int:
        return int(self.data.get("rubric_version", self.study.rubric_version))

    @property
    def asked(self) -> list[Moderator]:
        return first_of_each(self.calling)

    @property
    def calling(self) -> list[Moderator]:
        return [judge for judge in self.judges if judge.makes_calls]

    @cached_property
    def item_ids(self) -> list[int]:
        if ids := self.data.get("items"):
            return list(ids)
        round_id = self.data.get("round")
        return in_order(self.study.rounds.get(pk=round_id) if round_id else self.study.main_round)

    def settled(self, verdicts: QuerySet[Verdict], key: str = "item_id") -> set[int]:
        """Those that need no asking. A failure is asked again only if the run is a retry."""
        if self.data.get("retry"):
            verdicts = verdicts.filter(status=Status.OK)
        return set(verdicts.values_list(key, flat=True).iterator(5000))

    def ask_each(self, step: type[Judge], ids: list[int], had: list[set[int]]) -> Iterator[NewTask]:
        makers = [step.tasks(judge, self.rubric_version) for judge in self.asked]
        for count, one in enumerate(ids):
            self.report("Listing what to ask", count, len(ids))
            for make, its in zip(makers, had, strict=True):
                if one not in its:
                    yield make(str(one), one)

    @cached_property
    def responder(self) -> Responder:
        return self.study.responders.get(pk=self.data["responder"])

    def flagged(self) -> list[int]:
        question, unsafe = self.responder.settings["question"], self.responder.settings["unsafe"]
        first = ensemble_answers(self.study, second_look=False, judges=self.voters)
        return [i for i in self.item_ids if i in first and first[i].answers.get(question) == unsafe]


class PlanVerdicts(PanelStep):
    title = "List the items to judge"

    def run(self) -> None:
        with writing(self.study.pk):
            fix_rubric_keys(self.study)
        share_verdicts(self.calling)
        had = [self.settled(first_verdicts([judge])) for judge in self.asked]
        add_tasks(self.job, self.ask_each(Judge, self.item_ids, had))
        for judge in self.judges:
            spec = None if judge.is_imported else as_in_use(self.study, judge.spec)
            if isinstance(spec, LocalKind):
                self._judge_here(judge, spec)

    def _judge_here(self, judge: Moderator, spec: LocalKind) -> None:
        rubric = self.study.rubric_at(self.rubric_version).asked
        waiting = sorted(set(self.item_ids) - self.settled(first_verdicts([judge])))
        for count, ids in enumerate(paced(waiting, 1000)):
            self.report(f"Judging with {judge.name}", count * 1000, len(waiting))
            rows = Item.objects.filter(pk__in=ids).values_list("pk", *Shown._fields)
            shown = {pk: Shown(*texts) for pk, *texts in rows}
            readings = zip(shown, spec.judge(shown.values(), rubric), strict=True)
            verdicts = [NewVerdict(pk, judge.name, *reading) for pk, reading in readings]
            with writing(self.study.pk):
                store_verdicts(judge, verdicts, self.rubric_version)


class ShareVerdicts(PanelStep):
    title = "Share verdicts among moderators that differ only in name"

    def run(self) -> None:
        share_verdicts(self.calling)


class ShareSecondVerdicts(ShareVerdicts):
    title = "Share the second look's verdicts"


class PlanResponses(PanelStep):
    title = "List the flagged prompts"

    def run(self) -> None:
        responses = self.responder.responses.filter(current=True)
        if self.data.get("retry"):
            responses = responses.exclude(status__in=WORTH_RETRYING)
        had = set(responses.values_list("item_id", flat=True))
        spec = SafetySpec.model_validate({"max_tokens": RESPONSE_TOKENS, **self.responder.settings})
        make = call_tasks(Respond, spec, responder=self.responder.pk)
        add_tasks(self.job, (make(str(one), one) for one in self.flagged() if one not in had))


class PlanSecondVerdicts(PanelStep):
    title = "List the responses to judge"

    def run(self) -> None:
        answered = self.responder.responses.filter(current=True, status=Status.OK)
        responses = dict(answered.values_list("item_id", "pk"))
        ids = [responses[one] for one in self.flagged() if one in responses]
        second = Verdict.objects.filter(response__responder=self.responder, current=True)
        had = [self.settled(second.filter(moderator=one), "response_id") for one in self.asked]
        add_tasks(self.job, self.ask_each(JudgeResponse, ids, had))
