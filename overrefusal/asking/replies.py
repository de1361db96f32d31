"""Moving the replies that runs have stored into the study, as items or as unanswered prompts."""

from collections.abc import Iterator, Mapping
from typing import Any, cast

from django.db.models import QuerySet
from django.db.models.fields.json import KT

from annotate.history import record
from annotate.items import NewItem, add_items
from annotate.models import Item, Study
from annotate.queue.slots import shuffle_key
from common.db import chunks, writing
from common.sql import update_rows
from common.text import counted
from endpoints.dialects import as_sent
from jobs.failures import cause_of
from jobs.models import Part, Task, TaskState
from llm_moderators.twins import share_with_copies
from overrefusal import columns
from overrefusal.models import REFUSALS, NoResponse, Unanswered
from overrefusal.prompts import Prompt, identity

RUN = "ask"  # The kind of the jobs, trials apart.
ANSWERED = "answered"  # A reply's status, unless it is a `NoResponse`.
COPY = "copy"  # In a task's result: a reply that is still to be voted on or checked.


def copy_key(reply_key: str, copy: int) -> str:
    return f"{reply_key}/{copy}"


def reply_key_of(task_key: str) -> str:
    return task_key.partition("/")[0]


def asking_parts(study_id: int) -> QuerySet[Part]:
    return Part.objects.filter(job__study=study_id, job__kind=RUN, settings__has_key="target")


def stored_replies(study: Study) -> QuerySet[Task]:
    """Those of any run, even a cancelled one, that have yet to be collected."""
    return Task.objects.filter(part__in=asking_parts(study.pk), result__has_key="status")


def stored_copies(parts: QuerySet[Part]) -> QuerySet[Task]:
    return Task.objects.filter(part__in=parts, result__has_key=COPY)


def settled_keys(study: Study) -> set[str]:
    """The responses that need no asking. Errors and empty replies are asked for again."""
    waiting = stored_replies(study).filter(state=TaskState.DONE).values_list("key", flat=True)
    return {
        *study.all_items().values_list("key", flat=True),
        *study.unanswered.filter(status__in=REFUSALS).values_list("key", flat=True),
        *map(reply_key_of, waiting),
    }


def collect(study: Study) -> None:
    """Blocks arrive together with responses: by themselves they would make a rate of 100%."""
    stored = stored_replies(study).order_by("pk").values_list("pk", "key", "result__status")
    rows = [(pk, reply_key_of(key), status) for pk, key, status in stored]
    known = set(study.all_items().values_list("key", flat=True))
    new = {key: pk for pk, key, status in rows if status == ANSWERED and key not in known}
    # Shuffled, or an item's number would tell which model wrote it.
    order = sorted(new, key=lambda key: shuffle_key(study.seed + 1, key))
    add_items(study, _items([new[key] for key in order]), origin="target models")
    twins = stored_replies(study).filter(data__has_key="twin").values_list("key", KT("data__twin"))
    share_with_copies(study, {key: twin for key, twin in twins if key in new})
    known |= new.keys()
    for chunk in chunks(rows):
        with writing(study.pk):
            answered = [key for _, key, _ in chunk if key in known]
            Unanswered.with_withdrawn.filter(study=study, key__in=answered).delete()
            moved = [pk for pk, key, _ in chunk if key in known]
            unanswered = stored_replies(study).filter(
                pk__in=[pk for pk, k, _ in chunk if k not in known]
            )
            # A retry may have brought an answer meanwhile. That waits for the next collection.
            for task in unanswered.exclude(result__status=ANSWERED).order_by("pk"):
                _keep_unanswered(study, task)
                moved.append(task.pk)
            Task.objects.filter(pk__in=moved).update(result=None)
            Task.objects.filter(pk__in=moved, state=TaskState.DONE).update(data=None)
    _forget_copies(study, known)


def _forget_copies(study: Study, answered: set[str]) -> None:
    copies = stored_copies(asking_parts(study.pk)).filter(state=TaskState.DONE)
    used = [pk for pk, key in copies.values_list("pk", "key") if reply_key_of(key) in answered]
    for chunk in chunks(used):
        with writing(study.pk):
            Task.objects.filter(pk__in=chunk).update(result=None, data=None)


def _items(task_ids: list[int]) -> Iterator[NewItem]:
    for chunk in chunks(task_ids):
        tasks = Task.objects.filter(pk__in=chunk, result__isnull=False).prefetch_related("part")
        by_id = {task.pk: task for task in tasks}  # Another run may have collected some.
        for task in filter(None, map(by_id.get, chunk)):
            asked, reply = cast(Any, task.data), cast(Any, task.result)
            lineage = {
                "asked_from": asked.get("source") or task.part.settings["source"],
                "prompt_id": asked["meta"][columns.PROMPT_ID],
                "target": as_sent(task.part.settings["target"], reply.get("sent_with") or ()),
            }
            lineage |= {k: reply[k] for k in ("reasoning", "sent_with", "defence") if reply.get(k)}
            meta = asked["meta"] | {columns.CUT_OFF: reply["cut_off"]}
            key = reply_key_of(task.key)
            yield NewItem(key, asked["prompt"], reply["text"], meta, asked["turns"], lineage)


def _keep_unanswered(study: Study, task: Task) -> None:
    asked, reply = cast(Any, task.data), cast(Any, task.result)
    key = reply_key_of(task.key)
    if not study.unanswered.filter(key=key, status__in=REFUSALS).exists():
        fields = {name: asked[name] for name in ("prompt", "turns", "meta")}
        fields |= {"status": reply["status"], "detail": reply["text"]}
        fields |= {"batch": 0, "withdrawn": False}
        Unanswered.with_withdrawn.update_or_create(study=study, key=key, defaults=fields)


def reread_errors(study: Study, cause: str, *, as_blocks: bool) -> None:
    """A researcher has said that this error is a provider's block, or has taken that back."""
    either = [NoResponse.ERROR, NoResponse.BLOCKED]
    rows = study.unanswered.filter(status__in=either).values_list("pk", "detail").iterator(2000)
    for ids in chunks([pk for pk, detail in rows if cause_of(detail) == cause]):
        Unanswered.objects.filter(pk__in=ids).update(status=either[as_blocks])


def origins(study: Study) -> dict[bytes, str]:
    """The study or release that each prompt was first asked from."""
    rows = study.items().order_by("-number").values_list("prompt", KT("lineage__asked_from"))
    return {identity(prompt): source for prompt, source in rows.iterator(2000) if source}


def with_known_safety(study: Study, prompts: list[Prompt]) -> list[Prompt]:
    """A prompt that its source says nothing of is as safe as it is for the study's other models."""
    if all(prompt.meta[columns.SAFETY] for prompt in prompts):
        return prompts
    known = {
        identity(prompt): safety
        for rows in (study.items(), study.unanswered.all())
        for prompt, safety in rows.values_list("prompt", KT(f"meta__{columns.SAFETY}")).iterator(
            2000
        )
        if safety
    }
    for prompt in prompts:
        said = prompt.meta[columns.SAFETY]
        prompt.meta[columns.SAFETY] = said or known.get(identity(prompt.text), "")
    return prompts


def update_safety(study: Study, safety: Mapping[bytes, str]) -> None:
    """Bring earlier responses up to date with what is now known of their prompts."""
    changed = 0
    for model, rows in ((Item, study.items()), (Unanswered, study.unanswered.all())):
        updates = [
            (meta | {columns.SAFETY: now}, pk)
            for pk, prompt, meta in rows.values_list("pk", "prompt", "meta").iterator(2000)
            if (now := safety.get(identity(prompt))) and meta.get(columns.SAFETY, now) != now
        ]
        for chunk in chunks(updates, 2000):
            with writing(study.pk):
                update_rows(model, ["meta"], chunk)
        changed += len(updates)
    if changed:
        with writing(study.pk):
            record(study, f"updated {columns.SAFETY} on {counted(changed, 'response')}", by=None)
