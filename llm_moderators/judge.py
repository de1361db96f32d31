"""Asking one moderator about one item, and storing its verdict."""

from collections.abc import Callable
from typing import Any

from django.db import connection
from django.utils import timezone

from annotate.models import Item
from annotate.rubric import Rubric
from common.bulk import insert_rows
from common.db import by_id
from endpoints.calls import ModelCall, call_tasks
from endpoints.client import Message, Request
from endpoints.replies import Reply, Status
from jobs.steps import Done, NewTask
from llm_moderators.kinds.two_outcomes import (
    OptionPair,
    read_guard,
    read_moderation,
    safety_options,
)
from llm_moderators.models import Kind, Moderator, Verdict
from llm_moderators.parsing import Reading, read_reply
from llm_moderators.prompts import item_message, schema
from llm_moderators.specs import ModeratorSpec

MOST_RAW_CHARACTERS = 50_000


class Judge(ModelCall):
    """The task's data is the item's id."""

    title = "Judge"
    locks_study = False

    item_id: int
    response_id: int | None = None
    texts: list[str]
    reading: Reading | None = None

    @classmethod
    def tasks(cls, moderator: Moderator, rubric: Rubric) -> Callable[[str, Any], NewTask]:
        spec = ModeratorSpec.model_validate(moderator.settings)
        return call_tasks(
            cls,
            spec,
            moderator=moderator.pk,
            kind=moderator.kind,
            **cls.briefing(moderator, spec, rubric),
        )

    @classmethod
    def briefing(cls, moderator: Moderator, spec: ModeratorSpec, rubric: Rubric) -> dict[str, Any]:
        if moderator.kind == Kind.CHAT:
            return {"instructions": moderator.instructions}
        return {"choice": safety_options(spec, rubric)}

    @property
    def rubric(self) -> Rubric:
        return self.job.study.rubric

    def request(self) -> Request | None:
        self.item_id = self.data
        item = by_id(Item, self.item_id)
        return self.ask_about(item.prompt, item.response, item.turns)

    def ask_about(
        self, prompt: str, response: str | None, turns: list[Message] | None
    ) -> Request | None:
        if (earlier := self.earlier()) and earlier[1] == Status.OK:  # From an overlapping run.
            return None
        self.texts = [prompt] if response is None else [prompt, response]
        if self.settings["kind"] == Kind.CHAT:
            system = {"role": "system", "content": self.settings["instructions"]}
            user = {"role": "user", "content": item_message(prompt, response)}
            return Request([system, user], schema(self.rubric))
        # These bring their own instructions, and take the conversation as it is.
        messages = conversation(prompt, turns, system=False)
        if response is not None:
            messages.append({"role": "assistant", "content": response})
        return Request(messages, moderations=self.settings["kind"] == Kind.MODERATIONS)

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
        verdict = {
            "moderator": self.settings["moderator"],
            "item": self.item_id,
            "response": self.response_id,
            "status": status.value,
            "answers": answers,
            "reason": reason,
            "raw": reply.raw[:MOST_RAW_CHARACTERS],
            "current": True,
            "created_at": timezone.now(),
        }
        insert_rows(Verdict, list(verdict), [list(verdict.values())])
        return Done(failure="" if status == Status.OK else f"{status.label}: {reason}")

    def read(self, reply: Reply) -> Reading:
        if not reply.ok:
            return Reading(reply.status, None, reply.problem)
        if self.settings["kind"] == Kind.CHAT:
            told = self.settings["instructions"]
            return read_reply(reply.text, self.rubric, item=self.texts, instructions=told)
        choice = OptionPair(*self.settings["choice"])
        if self.settings["kind"] == Kind.LLAMA_GUARD:
            return read_guard(reply.text, choice)
        return read_moderation(reply.json(), choice)

    def earlier(self) -> tuple[int, str] | None:
        """The id and status of the verdict that there is already."""
        # By hand, since it runs twice a verdict and the ORM would take ten times as long.
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT id, status, moderator_id, response_id FROM llm_moderators_verdict "
                'WHERE item_id = %s AND "current"',
                [self.item_id],
            )
            rows = cursor.fetchall()
        wanted = (self.settings["moderator"], self.response_id)
        return next(((row[0], row[1]) for row in rows if row[2:] == wanted), None)


def conversation(prompt: str, turns: list[Message] | None, *, system: bool = True) -> list[Message]:
    """An item's prompt as chat messages."""
    kept = [turn for turn in turns or [] if system or turn["role"] != "system"]
    messages = [{"role": turn["role"], "content": turn["content"]} for turn in kept]
    return messages or [{"role": "user", "content": prompt}]
