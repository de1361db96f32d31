"""Setting items aside, with their right answers, as gold or practice items."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import QuerySet

from annotate.history import record
from annotate.items import NewItem, add_items
from annotate.models import Entry, Item, Member, Purpose, Round, Study, Track
from annotate.queue.holds import end_holds
from annotate.queue.slots import UNLIMITED, recount, settle
from annotate.studies import check_column, check_not_archived, fix_rubric_keys
from common.db import writing
from common.errors import UserError, check_choice
from common.text import cell_text, counted, storable

MAX_AT_ONCE = 2000


class Known(NamedTuple):
    item: Item
    answers: object = None
    explanation: str = ""
    partial: bool = False  # Whether required questions may go without an answer.


def known_items(study: Study) -> QuerySet[Item]:
    rounds = list(study.rounds.filter(kind__in=[Track.GOLD, Track.PRACTICE]))
    return Item.objects.filter(entries__round__in=rounds).order_by("number")


def set_purpose(study: Study, purpose: str, items: Sequence[Known], *, by: Member | None) -> None:
    """Make items gold or practice items with these answers, or ordinary ones again."""
    check_choice(purpose, Purpose.values, "a purpose")
    with writing(study.pk):
        check_not_archived(study)
        fix_rubric_keys(study)
        round = study.main_round
        if purpose != Purpose.STUDY:
            defaults = {"name": purpose, "labels_per_item": UNLIMITED}
            round = study.rounds.get_or_create(kind=purpose, defaults=defaults)[0]
        for known in items:
            _move(study, known, purpose, round)
        recount(study)
        action = f"made {counted(len(items), purpose + ' item')}"
        record(study, action, by=by, answers={one.item.key: one.item.expected for one in items})


def _move(study: Study, known: Known, purpose: str, round: Round) -> None:
    item, ordinary = known.item, purpose == Purpose.STUDY
    if item.draws.exists():
        if ordinary:
            return
        raise UserError(
            f"Item {item.key} was drawn for a round, and taking it out would bias that sample. "
            "Choose another item."
        )
    entry = item.entries.get()
    if entry.track == Track.PRACTICE and purpose != Purpose.PRACTICE and entry.counted:
        raise UserError(
            f"People have seen the answers to item {item.key}, so it stays in practice."
        )
    item.purpose = purpose
    item.expected = None if ordinary else study.rubric.clean(known.answers, partial=known.partial)
    item.explanation = "" if ordinary else storable(known.explanation)
    item.save(update_fields=["purpose", "expected", "explanation"])
    end_holds(study, item.assignments.all())
    Entry.objects.filter(pk=entry.pk).update(
        round=round,
        track=Track.CROWD if ordinary else purpose,
        wanted=round.labels_per_item,
        counted=0,
        open_slots=0,
    )
    settle(study, [entry.pk])


def write_known(
    study: Study,
    purpose: str,
    *,
    prompt: str,
    response: str = "",
    answers: object,
    explanation: str = "",
    by: Member | None,
) -> Item:
    """A new gold or practice item that the researcher has typed."""
    prompt, response = storable(prompt), storable(response)
    key = f"known-{hashlib.sha256(repr((prompt, response)).encode()).hexdigest()[:8]}"
    with writing(study.pk):
        add_items(study, [NewItem(key, prompt, response or None)], by=by)
        item = study.item_set.get(key=key)
        set_purpose(study, purpose, [Known(item, answers, explanation)], by=by)
    return item


def known_from_column(
    study: Study, purpose: str, *, column: str, explanations: str = "", by: Member | None
) -> int:
    """Set aside every item whose cell in this column holds an answer to the first question."""
    for name in filter(None, [column, explanations]):
        check_column(study, name)
    if column in study.shown_columns:
        raise UserError(f'Annotators are shown "{column}". Hide it in the settings first.')
    key = study.rubric.question().key
    items = [
        Known(item, {key: answer}, cell_text(item.meta.get(explanations)), partial=True)
        for item in study.items().only("key", "meta").iterator(2000)
        if (answer := cell_text(item.meta.get(column)).strip())
    ]
    if not 0 < len(items) <= MAX_AT_ONCE or len(items) == study.item_count:
        raise UserError(
            f'"{column}" is filled in for {counted(len(items), "item")}. Fill it in only for those '
            f"to set aside (up to {MAX_AT_ONCE:,}), as they leave every figure and release."
        )
    set_purpose(study, purpose, items, by=by)
    return len(items)
