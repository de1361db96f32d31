"""Finding items, and gathering all that is known about them, for researchers."""

import re
from dataclasses import dataclass
from typing import Any

from django.db import connection
from django.db.models import BooleanField, Exists, OuterRef, Q, QuerySet
from django.db.models.expressions import RawSQL

from adjudicate.disputes import open_disputes
from adjudicate.models import Ruling
from annotate.majority import Tally, with_ruling
from annotate.models import Entry, Item, Label, Outcome, Purpose, RoundKind, Study, Track
from annotate.questions.base import Answers
from annotate.rounds.finding import find_round
from annotate.rounds.progress import stuck_entries
from annotate.studies import check_column
from common.errors import UserError, listing
from llm_moderators.verdicts import ensemble_answers

STATES = {
    "waiting": "Waiting for labels",
    "agreed": "Settled by its labels",
    "disputed": "Disputed",
    "ruled": "Ruled on",
    "flagged": "Flagged",
    "stuck": "Stuck",
}


@dataclass(frozen=True)
class ItemRow:
    item: Item
    state: str
    counted: int
    wanted: int
    validated: Answers | None
    ensemble: Tally | None


def find_items(
    study: Study,
    *,
    search: str = "",
    state: str = "",
    round: str = "",
    person: int | None = None,
    column: str = "",
    value: str = "",
) -> QuerySet[Item]:
    items = study.all_items()
    if search:
        items = items.filter(
            Q(key=search) | _contains("prompt", search) | _contains("response", search)
        )
    if state:
        items = items.filter(_in_state(study, state))
    if round and (chosen := find_round(study, round)).kind != RoundKind.MAIN:
        items = items.filter(pk__in=chosen.draws.values("item"))
    if person is not None:
        theirs = Label.objects.filter(member__study=study, member__number=person)
        items = items.filter(pk__in=theirs.values("item"))
    if column:
        check_column(study, column)
        items = items.filter(_cell_is(column, value))
    return items.order_by("number")


def _contains(field: str, text: str) -> Q:
    if text.isascii():
        return Q(**{f"{field}__icontains": text})
    # SQLite knows only ASCII's cases, and so does PostgreSQL in the C locale.
    cases = ("|".join(map(re.escape, sorted({c, c.lower(), c.upper()}))) for c in text)
    return Q(**{f"{field}__regex": "".join(f"(?:{either})" for either in cases)})


def _in_state(study: Study, state: str) -> Q | Exists:
    ruled = Exists(Ruling.objects.filter(item=OuterRef("pk"), current=True))
    entry = Entry.objects.filter(item=OuterRef("pk"), track=Track.CROWD)
    match state:
        case Outcome.WAITING | Outcome.AGREED:
            return Exists(entry.filter(outcome=state)) & ~ruled
        case "disputed":
            return Q(pk__in=open_disputes(study).values("item"))
        case "ruled":
            return Q(pk__in=study.rulings.values("item"))
        case "flagged":
            return Q(pk__in=Label.objects.filter(flagged=True, current=True).values("item"))
        case "stuck":
            return Q(pk__in=unruled_stuck(study).values("item"))
    raise UserError(f'"{state}" is not a state. Choose from: {listing(STATES)}.')


def unruled_stuck(study: Study) -> QuerySet[Entry]:
    ruled = Ruling.objects.filter(item=OuterRef("item"), current=True)
    return stuck_entries(study).filter(~Exists(ruled))


def _cell_is(column: str, value: str) -> RawSQL:
    """Django's JSON lookups misread keys that are numbers, and values such as "true"."""
    if connection.vendor == "sqlite":
        text = "CASE WHEN type IN ('true', 'false') THEN type ELSE CAST(value AS TEXT) END"
        cell = f"(SELECT {text} FROM json_each(annotate_item.meta) WHERE json_each.key = %s)"
    else:
        cell = "annotate_item.meta ->> %s::text"
    return RawSQL(f"COALESCE({cell}, '') = %s", [column, value], BooleanField())


def item_rows(study: Study, items: list[Item]) -> list[ItemRow]:
    ids = [item.pk for item in items]
    entries = Entry.objects.filter(item__in=ids).exclude(track__in=[Track.EXPERT, Track.AUDIT])
    by_item = {entry.item_id: entry for entry in entries}
    rulings = dict(Ruling.objects.filter(item__in=ids, current=True).values_list("item", "answers"))
    ensemble = ensemble_answers(study, item_ids=ids)
    result = []
    for item in items:
        entry = by_item[item.pk]
        state, answers = entry.outcome, entry.answers if entry.outcome == Outcome.AGREED else None
        if item.purpose != Purpose.STUDY:
            state, answers = item.purpose, None
        elif item.pk in rulings:
            ruled = with_ruling(study.rubric, entry.answers, rulings[item.pk])
            state, answers = ("ruled", ruled.answers) if ruled.settled else (state, None)
        result.append(
            ItemRow(item, state, entry.counted, entry.wanted, answers, ensemble.get(item.pk))
        )
    return result


def evidence_for(item: Item) -> dict[str, QuerySet[Any]]:
    """What people did with an item, with every revision."""
    labels = item.labels.select_related("member", "entry")
    return {
        "labels": labels.order_by("first_at", "member__number", "-revision"),
        "skips": item.assignments.exclude(skip_reason="").select_related("member"),
        "rulings": item.rulings.select_related("member").order_by("-revision"),
    }
