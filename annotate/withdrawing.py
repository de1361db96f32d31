"""Taking items out of the queue, the figures and later releases, and putting them back."""

from django.db.models import QuerySet
from django.utils import timezone

from annotate.history import record
from annotate.models import Entry, Item, Member, Outcome, Study, Track
from annotate.queue.slots import PARKED, settle_all
from annotate.studies import changing
from common.db import chunks
from common.text import counted, storable

MOST_NAMED = 1000  # Ids in a line of the history.


def withdraw_items(
    study: Study,
    items: QuerySet[Item],
    *,
    by: Member | None,
    undo: bool = False,
    reason: str = "",
    blind: bool = False,
) -> int:
    """Say how many of them left the study or came back. Their labels and verdicts are kept.

    `blind` says that they were chosen without regard to people's labels.
    """
    with changing(study):
        keys = dict(items.filter(withdrawn=undo).order_by("number").values_list("pk", "key"))
        for chunk in chunks(list(items.values_list("pk", flat=True))):
            Item.objects.filter(pk__in=chunk).update(withdrawn_alone=not undo)
        for chunk in chunks(keys if not (undo or blind) else ()):
            entries = Entry.objects.filter(item__in=chunk, track=Track.CROWD)
            answered = entries.exclude(outcome=Outcome.WAITING, ruled=False).values("item")
            Item.objects.filter(pk__in=answered).update(withdrawn_for_answers_at=timezone.now())
        set_withdrawn(study, list(keys), not undo)
        if keys:
            action = f"{'restored' if undo else 'withdrew'} {counted(len(keys), 'item')}"
            detail = {"reason": storable(reason)} if reason else {}
            record(study, action, by=by, about=None, ids=[*keys.values()][:MOST_NAMED], **detail)
    return len(keys)


def set_withdrawn(study: Study, item_ids: list[int], withdrawn: bool) -> None:
    """Call under the study's lock. An audit goes on, as it is about a frozen release."""
    for chunk in chunks(item_ids):
        returning = {} if withdrawn else {"withdrawn_for_answers_at": None}
        Item.objects.filter(pk__in=chunk).update(withdrawn=withdrawn, **returning)
        entries = Entry.objects.filter(item__in=chunk).exclude(track=Track.AUDIT)
        entries = entries.exclude(round__cancelled=True)
        entries.update(withdrawn=withdrawn)
        settle_all(study, entries.filter(turn__isnull=False))
        if withdrawn:
            entries.filter(turn=None).update(turn=PARKED, open_slots=0)
