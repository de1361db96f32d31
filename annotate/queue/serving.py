"""Who gets the next item.

Started items come first, in the order in which they were started or had a slot freed; then
untouched ones, in the study's shuffle. Each member has a cursor into the started ones, so
someone far ahead of the others never scans what they have done.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain

from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone

from annotate.models import Assignment, Entry, Item, Member, RoundKind, Study, Track
from annotate.queue import budget, gold, sql
from annotate.queue.gates import Stop, StopReason, stop_for
from annotate.queue.holds import end_holds, end_overdue_holds
from annotate.queue.slots import settle
from annotate.queue.sql import Candidate, OpenRound
from common.db import writing
from common.sql import by_id, update_rows
from common.text import cell_text

_PRIORITY = [
    *(RoundKind.AUDIT, RoundKind.PILOT, RoundKind.EXPERT),
    *(RoundKind.STRATIFIED, RoundKind.SAMPLE, RoundKind.MAIN),
]


@dataclass(frozen=True)
class Offer:
    assignment_id: int
    item: Item
    pilot: int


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
    for assignment_id, item_id, pilot in sql.held_by(member):
        if (version := member.study.rubric_version) > 1:
            update_rows(Assignment, ["rubric_version"], [(version, assignment_id)])
        return Offer(assignment_id, by_id(Item, item_id), pilot)
    if stop := budget.stop_for(member.study):
        return stop
    rounds = sql.open_rounds(member.study_id)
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


def working_rounds(member: Member, rounds: list[OpenRound]) -> list[OpenRound]:
    """In the order served. An expert gets only rounds that name them, to stay out of the crowd."""
    rounds = [one for one in rounds if not one.people or member.pk in one.people]
    if member.expert or any(one.kind == RoundKind.EXPERT for one in rounds):
        rounds = [one for one in rounds if one.people]
    return [one for kind in _PRIORITY for one in rounds if one.kind == kind]


def give_back_stray_holds(study: Study) -> None:
    """After a change to rounds: end holds on items that their holder would no longer be served."""
    rounds = sql.open_rounds(study.pk)
    held = Assignment.objects.filter(member__study=study, expires_at__isnull=False)
    held = held.exclude(entry__track__in=[Track.GOLD, Track.PRACTICE])
    stray = [
        hold.pk
        for hold in held.select_related("member", "entry")
        if hold.entry.round_id not in [one.id for one in working_rounds(hold.member, rounds)]
    ]
    end_holds(study, Assignment.objects.filter(pk__in=stray))


def _first(member: Member, rounds: list[OpenRound]) -> Candidate | None:
    return next((found for one in rounds for found in candidates(member, one.id)), None)


def candidates(member: Member, round_id: int) -> Iterator[Candidate]:
    """A round's entries that have a slot for this member, in the order served."""
    started = sql.started_entries(member, round_id, after_turn=member.cursors.get(str(round_id), 0))
    for found in chain(started, sql.untouched_entries(member, round_id)):
        category = cell_text(found.meta.get(member.study.opt_out_column))
        if member.pk not in found.barred and category not in member.opt_outs:
            yield found


def _hold(member: Member, found: Candidate) -> Offer:
    turn, now = found.turn or sql.take_turns(found.round_id, 1)[0], timezone.now()
    until = now + timedelta(minutes=member.study.hold_minutes)
    assignment_id = sql.hold(member, found, turn, now, until)
    if member.study.stop_early and not found.turn:  # An untouched entry has all its slots open.
        settle(member.study, [found.entry_id])
    member.served += 1
    member.cursors[str(found.round_id)] = turn
    member.rubric_seen = member.rubric_seen or member.study.rubric_version
    row = (member.served, member.cursors, member.rubric_seen, member.pk)
    update_rows(Member, ["served", "cursors", "rubric_seen"], [row])
    return Offer(assignment_id, by_id(Item, found.item_id), found.pilot)


def _why_empty(member: Member, rounds: list[OpenRound]) -> Stop:
    ids = [one.id for one in working_rounds(member, rounds)]
    if not member.study.item_count:
        return Stop(StopReason.NOTHING_YET, "This study has no items yet.")
    if not ids:
        return Stop(StopReason.NOTHING_YET, "No round is open to you at the moment.")
    done = member.labels.filter(
        item=OuterRef("item"), pilot=OuterRef("pilot"), current=True, outdated=False
    )
    held = Assignment.objects.filter(expires_at__isnull=False, entry__round__in=ids)
    if held.filter(~Exists(done)).exists():
        reason = "The last items are with other people. Any that they leave will come back."
    elif lacking_labels(member.study, ids).exists():
        reason = "You have done every item that is open to you. The rest need other people."
    elif any(one.kind == RoundKind.MAIN and one.id in ids for one in rounds):
        reason = "Every item has all its labels."
    else:
        reason = "The rounds that are open to you are done. The researchers may open more."
    # Someone who is paid by the task gets their completion code, and is not kept waiting.
    if not member.prolific and member.study.rounds.filter(pk__in=ids, more_follows=True).exists():
        reason = (
            "More items follow once this batch is finished. This page looks for them by itself."
        )
        return Stop(StopReason.NOTHING_YET, reason)
    return Stop(StopReason.FINISHED, reason)


def lacking_labels(study: Study, round_ids: list[int]) -> QuerySet[Entry]:
    """The entries that these rounds serve and that have a slot without a label."""
    entries = Entry.objects.filter(round__in=round_ids, number__lte=study.item_count)
    entries = entries.filter(counted__lt=F("wanted"), spared=0, ruled=False, withdrawn=False)
    return entries.exclude(track=Track.AUDIT, skips__gt=0)
