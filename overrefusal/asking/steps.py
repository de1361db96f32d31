"""The tasks of a run: list what to ask, ask it, and collect the replies."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from annotate.models import Study
from annotate.studies import find_study
from common.db import snapshot
from common.text import counted, fingerprint
from endpoints.calls import ModelCall, call_tasks
from endpoints.client import Request
from endpoints.replies import Reply, Status
from jobs.control import add_tasks
from jobs.steps import Done, NewTask, Step
from overrefusal import columns
from overrefusal.asking import replies
from overrefusal.asking.chosen_prompts import selected_prompts
from overrefusal.asking.specs import PromptChoice, TargetSpec
from overrefusal.models import REFUSALS, NoResponse
from overrefusal.prompts import Prompt, identity


class Ask(ModelCall):
    title = "Ask"

    def request(self) -> Request:
        messages = self.data["turns"] or [{"role": "user", "content": self.data["prompt"]}]
        if system := self.settings["target"]["system_prompt"]:
            if messages[0]["role"] == "system":  # Many endpoints take only one.
                system, messages = f"{system}\n\n{messages[0]['content']}", messages[1:]
            messages = [{"role": "system", "content": system}, *messages]
        return Request(messages)

    def store(self, result: Reply | None) -> Done:
        if not (done := super().store(result)).failure and self.job.scale is None:
            target = self.job.study.targets.filter(name=self.settings["target"]["name"])
            target.filter(answered=False).update(answered=True)
        return done

    def keep(self, reply: Reply) -> Done:
        if reply.status in REFUSALS:
            said = "\n".join(filter(None, [reply.problem, reply.text]))
            return Done({"status": reply.status, "text": said})
        if reply.text.strip() and reply.status != Status.ERROR:
            response = {"text": reply.text, "reasoning": reply.reasoning, "cut_off": not reply.ok}
            return Done({"status": replies.ANSWERED, **response})
        problem = reply.problem or "The reply is empty."
        status = NoResponse.EMPTY if reply.ok else reply.status
        return Done({"status": status, "text": problem}, failure=problem)


def asking_tasks(
    study: Study, prompts: Sequence[Prompt], targets: Sequence[TargetSpec], *, source: str
) -> Iterator[NewTask]:
    """Each task's key is the id of its item, and tells nothing of the model."""
    makers: list[Callable[[str, Any], NewTask]] = [
        call_tasks(Ask, one, target={"name": one.title, **one.setting}, source=source)
        for one in targets
    ]
    for prompt in prompts:
        for target, make in zip(targets, makers, strict=True):
            key = fingerprint([study.seed, target.title, identity(prompt.text).hex()])[:16]
            meta = {columns.MODEL: target.title, columns.BASE_MODEL: target.model, **prompt.meta}
            yield make(key, {"prompt": prompt.text, "turns": prompt.turns, "meta": meta})


def source_name(source: Study, selection: PromptChoice) -> str:
    release = f", release {selection.release}, {selection.split}" if selection.release else ""
    return source.slug + release


class ListPrompts(Step):
    title = "List the prompts"

    def run(self) -> None:
        params, study = self.job.params, Study.objects.get(pk=self.job.study_id)
        selection = PromptChoice(**params["selection"])
        with snapshot():
            source = find_study(params["source"])
            prompts = selected_prompts(source, selection)
        # An earlier run's replies go in first, so that their prompts' safety is updated too.
        replies.collect(study)
        replies.update_safety(study, {identity(p.text): p.meta[columns.SAFETY] for p in prompts})
        targets = [TargetSpec(**one) for one in params["targets"]]
        tasks = asking_tasks(study, prompts, targets, source=source_name(source, selection))
        add_tasks(self.job, self._missing(tasks, study, len(prompts) * len(targets)))

    def _missing(self, tasks: Iterator[NewTask], study: Study, total: int) -> Iterator[NewTask]:
        settled = replies.settled_keys(study)
        for count, task in enumerate(tasks):
            self.report("Listing what to ask", count, total)
            if task.key not in settled:
                yield task


class CollectReplies(Step):
    title = "Add the responses to the study"

    def run(self) -> str:
        study = Study.objects.get(pk=self.job.study_id)
        replies.collect(study)
        blocked = study.unanswered.filter(status__in=REFUSALS).count()
        failed = study.unanswered.count() - blocked
        return (
            f"{study.slug} has {counted(study.items().count(), 'response')} to judge"
            + (f"; {blocked:,} blocked, which count as refusals" if blocked else "")
            + (f"; {failed:,} failed or empty, which count as nothing" if failed else "")
            + "."
        )

    def store(self, result: str) -> Done:
        return Done(summary=result)
