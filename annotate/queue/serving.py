"""Who gets the next item.

Started items come first, in the order in which they were started or had a slot freed; then
untouched ones, in the study's shuffle. Each member has a cursor into the started ones, so
someone far ahead of the others never scans what they have done. The queries that run for every
label are plain SQL, because building them with the ORM costs more than running them.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from django.db import connection
from django.utils import timezone

from annotate.models import Assignment, Entry, HoldState, Item, Member, RoundKind, Study, Track
from annotate.queue import gold
from annotate.queue.gates import Stop, StopReason, stop_for
from annotate.queue.holds import end_overdue_holds
from annotate.queue.slots import take_turns
from common.bulk import update_rows
from common.db import by_id, writing
from common.text import cell_text

_PRIORITY = [RoundKind.AUDIT, RoundKind.EXPERT, RoundKind.STRATIFIED, RoundKind.SAMPLE]


@dataclass(frozen=True)
class Offer:
    assignment_id: int
    item: Item


class OpenRound(NamedTuple):
    id: int
    kind: str
    people: list[int]


class Candidate(NamedTuple):
    entry_id: int
    round_id: int
    item_id: int
    turn: int | None


def next_item(member: Member) -> Offer | Stop:
    """Hold an item for the member. Asking again gives the same item until it is done."""
    with writing(member.study_id):
        return offer(current(member.pk))


def current(member_id: int) -> Member:
    """The member and their study, as they are now that the study's lock is ours."""
    member = by_id(Member, member_id)
    member.study = by_id(Study, member.study_id)
    return member


def offer(member: Member) -> Offer | Stop:
    """`next_item`, for a `current` member under the study's lock."""
    if stop := stop_for(member):
        return stop
    end_overdue_holds(member.study)
    if held := _held(member):
        return held
    rounds = open_rounds(member)
    if member.study.pass_mark is not None and member.practice_passed is None:
        if practice := _first(member, [r for r in rounds if r.kind == RoundKind.PRACTICE]):
            return _hold(member, practice)
        gold.grade_practice(member)
        if stop := stop_for(member):
            return stop
    work = _first(member, working_rounds(member, rounds))
    if work is None:
        return _why_empty(member, rounds)
    if gold.is_due(member):
        work = _first(member, [r for r in rounds if r.kind == RoundKind.GOLD]) or work
    return _hold(member, work)


def open_rounds(member: Member) -> list[OpenRound]:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT id, kind, CAST(people AS TEXT) FROM annotate_round"
            " WHERE study_id = %s AND is_open ORDER BY id DESC",
            [member.study_id],
        )
        rounds = [OpenRound(pk, kind, json.loads(people)) for pk, kind, people in cursor]
    return [one for one in rounds if not one.people or member.pk in one.people]


def working_rounds(member: Member, rounds: list[OpenRound]) -> list[OpenRound]:
    """In the order served. An expert gets only rounds that name them, to stay out of the crowd."""
    if any(one.kind == RoundKind.EXPERT for one in rounds):
        rounds = [one for one in rounds if one.people]
    return [one for kind in [*_PRIORITY, RoundKind.MAIN] for one in rounds if one.kind == kind]


def _held(member: Member) -> Offer | None:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT id, item_id FROM annotate_assignment"
            " WHERE member_id = %s AND expires_at IS NOT NULL",
            [member.pk],
        )
        rows = cursor.fetchall()
    return Offer(rows[0][0], by_id(Item, rows[0][1])) if rows else None


def _first(member: Member, rounds: list[OpenRound]) -> Candidate | None:
    return next((found for one in rounds for found in candidates(member, one.id)), None)


def candidates(member: Member, round_id: int) -> Iterator[Candidate]:
    """A round's entries that have a slot for this member, in the order served."""
    cursor = member.cursors.get(str(round_id), 0)
    yield from _scan(member, round_id, "e.open_slots > 0", "turn", after=cursor)
    yield from _scan(member, round_id, "e.turn IS NULL", "shuffle", after=-1)


def _scan(member: Member, round_id: int, which: str, order: str, after: int) -> Iterator[Candidate]:
    study = member.study
    meta = "(SELECT CAST(meta AS TEXT) FROM annotate_item WHERE id = e.item_id)"
    sql = (
        f"SELECT e.id, e.item_id, e.turn, e.{order}, CAST(e.barred AS TEXT),"
        f" {meta if member.opt_outs else 'NULL'} FROM annotate_entry e"
        f" WHERE e.round_id = %s AND {which} AND e.{order} > %s AND e.number + 0 <= %s"
        # In this form PostgreSQL expects many rows to pass, so it plans to stop at the first.
        " AND COALESCE((SELECT FALSE FROM annotate_label"
        "  WHERE item_id = e.item_id AND member_id = %s LIMIT 1), TRUE)"
        " AND COALESCE((SELECT FALSE FROM annotate_assignment"
        "  WHERE item_id = e.item_id AND member_id = %s AND state <> 'expired'), TRUE)"
        f" ORDER BY e.{order} LIMIT %s"
    )
    size = 1
    while True:
        with connection.cursor() as cursor:
            cursor.execute(sql, [round_id, after, study.item_count, member.pk, member.pk, size])
            rows = cursor.fetchall()
        for entry_id, item_id, turn, after, barred, meta in rows:  # noqa: B007
            if barred and member.pk in json.loads(barred):
                continue
            if meta and cell_text(json.loads(meta).get(study.opt_out_column)) in member.opt_outs:
                continue
            yield Candidate(entry_id, round_id, item_id, turn)
        if len(rows) < size:
            return
        size = 500


def _hold(member: Member, found: Candidate) -> Offer:
    turn = found.turn or take_turns(found.round_id, 1)[0]
    now = timezone.now()
    until = now + timedelta(minutes=member.study.hold_minutes)
    times = [connection.ops.adapt_datetimefield_value(moment) for moment in (now, until)]
    with connection.cursor() as cursor:
        # The column is unsigned, so a slot that is not there cannot be taken.
        cursor.execute(
            "UPDATE annotate_entry SET open_slots = open_slots - 1, turn = %s WHERE id = %s",
            [turn, found.entry_id],
        )
        cursor.execute(
            "INSERT INTO annotate_assignment"
            " (entry_id, item_id, member_id, state, held_at, expires_at, skip_reason)"
            " VALUES (%s, %s, %s, %s, %s, %s, '') ON CONFLICT (item_id, member_id) DO UPDATE SET"
            " entry_id = excluded.entry_id, state = excluded.state, held_at = excluded.held_at,"
            " expires_at = excluded.expires_at RETURNING id",
            [found.entry_id, found.item_id, member.pk, HoldState.HELD.value, *times],
        )
        [(assignment_id,)] = cursor.fetchall()
    member.served += 1
    member.cursors[str(found.round_id)] = turn
    update_rows(Member, ["served", "cursors"], [(member.served, member.cursors, member.pk)])
    return Offer(assignment_id, by_id(Item, found.item_id))


def _why_empty(member: Member, rounds: list[OpenRound]) -> Stop:
    ids = [one.id for one in working_rounds(member, rounds)]
    if not member.study.item_count:
        return Stop(StopReason.NOTHING_YET, "This study has no items yet.")
    if not ids:
        return Stop(StopReason.NOTHING_YET, "No round is open to you at the moment.")
    done = member.labels.values("item")
    held = Assignment.objects.filter(expires_at__isnull=False, entry__round__in=ids)
    if held.exclude(item__in=done).exists():
        reason = "The last items are with other people. Any that they leave will come back."
    elif (
        Entry.objects.filter(round__in=ids, outcome="waiting", number__lte=member.study.item_count)
        .exclude(track=Track.AUDIT, skips__gt=0)
        .exists()
    ):
        reason = "You have done every item that is open to you. The rest need other people."
    else:
        reason = "Every item has all its labels."
    return Stop(StopReason.FINISHED, reason)
