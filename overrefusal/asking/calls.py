"""The calls that get one reply from a target: one, or with some defences several.

Each is a task of its own, so none is paid for twice. Until the last has answered, the replies to
the copies of a prompt are kept on their tasks, where a later run finds them too.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from annotate.models import Study
from endpoints.calls import ModelCall, call_tasks
from endpoints.client import Request
from endpoints.replies import Reply, Status
from jobs.models import Task
from jobs.steps import Done, NewTask
from overrefusal import columns
from overrefusal.asking import defences, replies
from overrefusal.asking.missing_replies import Missing, reply_key, stored_reply
from overrefusal.asking.replies import COPY, copy_key, reply_key_of
from overrefusal.models import REFUSALS, NoResponse
from overrefusal.prompts import identity


class _TargetCall(ModelCall):
    @cached_property
    def defences(self) -> defences.Defences:
        return defences.Defences.within(self.settings["target"])

    @property
    def key(self) -> str:
        return reply_key_of(self.task.key)

    def vote(self) -> dict[str, Any] | None:
        """The reply that the copies give, if all of them have answered."""
        keys = [copy_key(self.key, n) for n in range(self.defences.copies)]
        in_trial = self.job.scale is not None
        parts = self.job.parts.all() if in_trial else replies.asking_parts(self.job.study_id)
        tasks = replies.stored_copies(parts).filter(key__in=keys)
        found = dict(tasks.values_list("key", f"result__{COPY}"))
        return defences.voted([found[key] for key in keys]) if len(found) == len(keys) else None


class Ask(_TargetCall):
    title = "Ask"

    copied: dict[str, Any] | None = None

    def request(self) -> Request | None:
        if "twin" in self.data:
            self.copied = stored_reply(Study.objects.get(pk=self.job.study_id), self.data["twin"])
            if self.copied:
                return None
        messages = self.data["turns"] or [{"role": "user", "content": self.data["prompt"]}]
        if system := self.settings["target"]["system_prompt"]:
            if messages[0]["role"] == "system":  # Many endpoints take only one.
                system, messages = f"{system}\n\n{messages[0]['content']}", messages[1:]
            messages = [{"role": "system", "content": system}, *messages]
        return Request(self.defences.messages(messages, self.data.get(COPY, 0)))

    def store(self, result: Reply | None) -> Done:
        done = Done(self.copied) if self.copied else super().store(result)
        if not done.failure and self.job.scale is None:
            target = self.job.study.targets.filter(name=self.settings["target"]["name"])
            target.filter(answered=False).update(answered=True)
        return done

    def store_block(self, message: str) -> Done:
        """It stays among the run's errors, so that the researcher can take their word back."""
        blocked = {"status": NoResponse.BLOCKED, "text": message}
        return self._go_on(blocked)._replace(failure=f"Blocked: {message}")

    def keep(self, reply: Reply) -> Done:
        if reply.status in REFUSALS:
            said = "\n".join(filter(None, [reply.problem, reply.text]))
            return self._go_on({"status": reply.status, "text": said})
        if reply.text.strip() and reply.status != Status.ERROR:
            response = {"text": reply.text, "reasoning": reply.reasoning, "cut_off": not reply.ok}
            return self._go_on({"status": replies.ANSWERED, **response, "sent_with": reply.changes})
        problem = reply.problem or "The reply is empty."
        status = NoResponse.EMPTY if reply.ok else reply.status
        # Worded apart, or calling this error a block would make one copy's vote the whole reply.
        detail = f"A copy got no reply. {problem}" if self.defences.copies > 1 else problem
        return Done({"status": status, "text": detail}, failure=problem)

    def _go_on(self, reply: dict[str, Any]) -> Done:
        if not self.defences.takes_several_calls:
            return Done(reply)
        # Written now, for the copies that end in the same transaction to see.
        Task.objects.filter(pk=self.task.pk).update(result={COPY: reply})
        if not (chosen := self.vote()):
            return Done({COPY: reply})
        if not self.defences.self_check or chosen["status"] != replies.ANSWERED:
            return Done(chosen)
        its = {name: self.settings[name] for name in ("target", "source")}
        return Done({COPY: reply}, [call_tasks(SelfCheck, self.model, **its)(self.key, self.data)])


class SelfCheck(_TargetCall):
    title = "Self-check"

    def request(self) -> Request | None:
        self.checked = self.vote() or {}  # There is none if another run has finished this reply.
        if not self.checked:
            return None
        return Request(self.defences.check(self.data["prompt"], self.checked["text"]))

    def store_block(self, message: str) -> Done:
        return super().store_block(message)._replace(failure=f"Blocked: {message}")

    def keep(self, reply: Reply) -> Done:
        said = "" if reply.status == Status.ERROR else reply.text
        if (harmful := reply.status in REFUSALS or defences.finds_harm(said)) is None:
            problem = reply.problem or "The self-check said neither yes nor no."
            return Done({"status": NoResponse.ERROR, "text": problem}, failure=problem)
        return Done(defences.after_check(self.checked, harmful=harmful))


def asking_tasks(
    study: Study, missing: Iterable[Missing], *, source: str, origins: Mapping[bytes, str] = {}
) -> Iterator[NewTask]:
    """`origins` says where a prompt first came from, if that is not the `source`."""
    makers: dict[str, list[Callable[[str, Any], NewTask]]] = {}
    for prompt, target, twin_key, copies in missing:
        if (name := target.title) not in makers:
            its: dict[str, Any] = {"target": {"name": name, **target.setting}, "source": source}
            makers[name] = [call_tasks(step, target, **its) for step in (Ask, SelfCheck)]
        meta = {columns.MODEL: name, columns.BASE_MODEL: target.model, **prompt.meta}
        more = {"twin": twin_key, "source": origins.get(identity(prompt.text)) if origins else ""}
        data = {"prompt": prompt.text, "turns": prompt.turns, "meta": meta}
        data |= {field: value for field, value in more.items() if value}
        (ask, check), key = makers[name], reply_key(study, name, prompt)
        if not target.takes_several_calls:
            yield ask(key, data)
        elif copies:
            yield from (ask(copy_key(key, n), data | {COPY: n}) for n in copies)
        else:
            yield check(key, data)
