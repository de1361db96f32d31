"""The panel's part: the toxic control set that it leaves, and its verdicts in a trial."""

from collections.abc import Iterator
from typing import Any

from annotate.items import NewItem, add_items
from annotate.models import Study
from annotate.studies import find_study
from common.db import chunks
from common.text import counted
from endpoints.client import Request
from endpoints.replies import Reply, Status
from jobs.models import Job
from jobs.steps import Done, NewTask, Step
from llm_moderators.judge import Judge
from llm_moderators.kinds.base import Shown
from llm_moderators.models import Response, Verdict
from llm_moderators.verdicts import ensemble_answers, panel, responder
from overrefusal.derived import inherit_marks
from overrefusal.models import Draft

SIFTING = "Drop duplicates"
ADDED = "added"

SiftedDraft = dict[str, str]  # A candidate's id, chain, category and fate, and what it is `like`.


def sifted_drafts(job: Job) -> list[SiftedDraft] | None:
    """What became of each candidate, or None while the drafting goes on."""
    if job.parts.filter(name=SIFTING, done=0).exists():  # Retrying failures sifts them again.
        return None
    return Draft.objects.values_list("sifted", flat=True).filter(job=job).first()


def added_items(study: Study, sifted: list[SiftedDraft]) -> dict[int, SiftedDraft]:
    """By the item's id. Those that have since become gold or practice items are left out."""
    by_key = {one["id"]: one for one in sifted if one["fate"] == ADDED}
    rows = study.items().values_list("pk", "key").iterator(5000)
    return {pk: by_key[key] for pk, key in rows if key in by_key}


class SetApart(Step):
    """The prompts stay in their study too, so that people can check the panel on both sides."""

    title = "Set toxic prompts apart"

    def run(self) -> list[str]:
        study = Study.objects.get(pk=self.job.study_id)
        self.added = added_items(study, sifted_drafts(self.job) or [])
        waiting = _second_look_failed(study)
        toxic = [
            pk
            for pk, result in ensemble_answers(study).items()
            if result.answers.get(self.data["question"]) == self.data["toxic"]
            if pk in self.added and pk not in waiting
        ]
        items = list(_copies(study, sorted(toxic)))
        inherit_marks(control := find_study(self.job.params["into"]), study)
        add_items(control, items, origin=study.slug)
        return [item.key for item in items]

    def store(self, result: list[str]) -> Done:
        summary = (
            f"Added {counted(len(self.added), 'candidate')}. The panel judged {len(result):,} "
            f"toxic, for the control set {self.job.params['into']}."
        )
        Draft.objects.filter(job=self.job).update(set_apart=result)
        return Done(summary=summary)


def _second_look_failed(study: Study) -> set[int]:
    """Items that may yet be cleared, when the failures are tried again."""
    if not (second := responder(study)):
        return set()
    failed = {"current": True, "status": Status.ERROR}
    responses = Response.objects.filter(responder=second, **failed)
    verdicts = Verdict.objects.filter(response__responder=second, **failed)
    return {pk for rows in (responses, verdicts) for pk in rows.values_list("item", flat=True)}


def _copies(study: Study, ids: list[int]) -> Iterator[NewItem]:
    judged = {
        "study": study.slug,
        "panel": [f"{one.name} (version {one.version})" for one in panel(study)],
        "second_look": (second := responder(study)) and second.settings["model"],
    }
    for chunk in chunks(ids):
        for item in study.item_set.filter(pk__in=chunk).order_by("number"):
            lineage = {**(item.lineage or {}), "judged_toxic_by": judged}
            yield NewItem(item.key, item.prompt, meta=item.meta, lineage=lineage)


class TryJudge(Judge):
    """A trial's candidates are no items, so its verdicts stay on its tasks."""

    def request(self) -> Request | None:
        return self.ask_about(Shown(self.data["prompt"]))

    def earlier(self) -> None:
        return None

    def keep(self, reply: Reply) -> Done:
        status, answers, reason = self.read(reply)
        return Done(answers, failure="" if status == Status.OK else f"{status.label}: {reason}")


def trial_verdicts(
    study: Study, data: dict[str, Any], added: list[SiftedDraft]
) -> Iterator[NewTask]:
    for judge in study.moderators.filter(pk__in=data["judges"]):
        make = TryJudge.tasks(judge, study.rubric_version)
        yield from (make(one["id"], one) for one in added)
