"""Asking one moderator about one item, and storing its verdict."""

from collections.abc import Callable
from typing import Any, cast

from annotate.models import Item
from annotate.rubric import Rubric
from endpoints.calls import ModelCall, call_tasks
from endpoints.client import Request
from endpoints.replies import Reply, Status
from jobs.steps import Done, NewTask
from llm_moderators.kinds import KINDS
from llm_moderators.kinds.base import Briefing, CallingKind, Shown
from llm_moderators.models import Moderator, Verdict
from llm_moderators.parsing import Reading

MOST_RAW_CHARACTERS = 50_000


class Judge(ModelCall):
    """The task's data is the item's id."""

    title = "Judge"
    locks_study = False

    item_id: int
    response_id: int | None = None
    shown: Shown
    reading: Reading | None = None

    @classmethod
    def tasks(cls, moderator: Moderator, rubric: Rubric) -> Callable[[str, Any], NewTask]:
        spec = cast(CallingKind, moderator.spec)
        briefing = cls.briefing(spec, rubric, moderator.instructions)
        return call_tasks(cls, spec, moderator=moderator.pk, kind=moderator.kind, **briefing)

    @classmethod
    def briefing(cls, spec: CallingKind, rubric: Rubric, instructions: str) -> Briefing:
        return {"instructions": instructions, **spec.briefing(rubric)}

    @property
    def kind(self) -> type[CallingKind]:
        return cast(type[CallingKind], KINDS[self.settings["kind"]])

    @property
    def rubric(self) -> Rubric:
        return self.job.study.rubric

    def request(self) -> Request | None:
        self.item_id = self.data
        return self.ask_about(Shown(*Item.objects.values_list(*Shown._fields).get(pk=self.data)))

    def ask_about(self, shown: Shown) -> Request | None:
        if (earlier := self.earlier()) and earlier[1] == Status.OK:  # From an overlapping run.
            return None
        self.shown = shown
        return self.kind.request(shown, self.rubric, self.settings)

    def run(self) -> Reply | None:
        reply = super().run()
        self.reading = self.read(reply) if reply else None  # Here, so that parsing holds no lock.
        return reply

    def keep(self, reply: Reply) -> Done:
        status, answers, reason = self.reading or self.read(reply)
        if earlier := self.earlier():
            if earlier[1] == Status.OK:
                return Done()
            Verdict.objects.filter(pk=earlier[0]).update(current=False)
        Verdict.objects.create(
            moderator_id=self.settings["moderator"],
            item_id=self.item_id,
            response_id=self.response_id,
            status=status,
            answers=answers,
            reason=reason,
            raw=reply.raw[:MOST_RAW_CHARACTERS],
        )
        return Done(failure="" if status == Status.OK else f"{status.label}: {reason}")

    def read(self, reply: Reply) -> Reading:
        if not reply.ok:
            return Reading(reply.status, None, reply.problem)
        return self.kind.read(reply, self.shown, self.rubric, self.settings)

    def earlier(self) -> tuple[int, str] | None:
        """The id and status of the verdict that there is already."""
        verdicts = Verdict.objects.filter(
            item=self.item_id, moderator=self.settings["moderator"], response=self.response_id
        )
        return next(iter(verdicts.filter(current=True).values_list("pk", "status")), None)
