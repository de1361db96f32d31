"""Saving labels and skips. Sending the same thing twice has the effect of sending it once."""

from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone

from annotate.models import Assignment, Entry, HoldState, Label, Member, Track
from annotate.questions.base import Answers
from annotate.queue import gold, serving, sql
from annotate.queue.gates import Stop
from annotate.queue.slots import settle
from annotate.studies import check_not_archived
from common.db import writing
from common.errors import UserError
from common.sql import by_id, update_rows
from common.text import storable

MAX_NOTE = 5000


@dataclass(frozen=True)
class Feedback:
    """What a practice item teaches."""

    right: bool
    expected: Answers
    explanation: str


@dataclass(frozen=True)
class Receipt:
    created: bool  # False for a repeat.
    member: Member  # As they are now: this very label may have paused them.
    next: serving.Offer | Stop
    feedback: Feedback | None = None


def submit_label(
    member: Member,
    assignment_id: int,
    *,
    answers: object,
    note: str | None = None,
    flagged: bool | None = None,
    seconds: float | None = None,
    request_id: str = "",
) -> Receipt:
    """Save a label, or a revision of it, and hold the member's next item.

    A note or flag that is left out stays as it was. `request_id` lets a delayed repeat be told
    from a correction back to the same answers.
    """
    with writing(member.study_id):
        assignment = _locked(member, assignment_id)
        member = assignment.member
        earlier = sql.revisions(member, assignment.item_id)
        last = next((label for label in earlier if label.current), None)
        label = Label(
            entry_id=last.entry_id if last else assignment.entry_id,
            item_id=assignment.item_id,
            member=member,
            answers=member.study.rubric.clean(answers),
            note=_note(note) if note is not None else last.note if last else "",
            flagged=flagged if flagged is not None else bool(last and last.flagged),
            request_id=request_id,
        )
        repeat = last is not None and (
            (label.answers, label.note, label.flagged) == (last.answers, last.note, last.flagged)
            or bool(request_id and any(old.request_id == request_id for old in earlier))
        )
        if not repeat:
            _save(label, assignment, last, seconds)
        feedback = _feedback(assignment, last if repeat and last else label)
        return Receipt(not repeat, member, serving.offer(member), feedback)


def _save(label: Label, assignment: Assignment, last: Label | None, seconds: float | None) -> None:
    member, entry = assignment.member, assignment.entry
    if member.withdrawn_at:
        raise UserError("You have withdrawn from this study, so nothing more is saved.")
    if entry.track == Track.AUDIT and assignment.state == HoldState.SKIPPED:
        raise UserError("You skipped this item of an audit, and that cannot be taken back.")
    if last:
        check_not_archived(member.study)
        if entry.track == Track.PRACTICE:
            raise UserError("A practice answer cannot be changed once you have seen the right one.")
        update_rows(Label, ["current", "counted"], [(False, False, last.pk)])
        label.revision, label.first_at, label.late = last.revision + 1, last.first_at, last.late
    else:
        label.late = assignment.state != HoldState.HELD and not entry.open_slots
        label.seconds = _seconds(seconds, since=assignment.held_at)
    label.save(force_insert=True)
    update_rows(Assignment, ["state", "expires_at"], [(HoldState.LABELLED, None, assignment.pk)])
    settle(member.study, {entry.pk, label.entry_id})
    if entry.track == Track.GOLD:
        gold.check_gold(member)


def skip_item(member: Member, assignment_id: int, *, reason: str) -> Receipt:
    """Give an item back for others. The member is not offered it again."""
    if not reason.strip():
        raise UserError("Give a reason for skipping this item.")
    with writing(member.study_id):
        assignment = _locked(member, assignment_id)
        # A skip that arrives after the label is an old request, delayed. The label stands.
        created = assignment.state in (HoldState.HELD, HoldState.EXPIRED)
        if created:
            Assignment.objects.filter(pk=assignment.pk).update(
                state=HoldState.SKIPPED, expires_at=None, skip_reason=_note(reason)
            )
            settle(assignment.member.study, [assignment.entry_id])
        return Receipt(created, assignment.member, serving.offer(assignment.member))


def _locked(member: Member, assignment_id: int) -> Assignment:
    """The assignment with its member, study and entry, as they are under the lock."""
    assignment = by_id(Assignment, assignment_id)
    if assignment.member_id != member.pk:
        raise Assignment.DoesNotExist
    assignment.member = serving.current(member.pk)
    assignment.entry = by_id(Entry, assignment.entry_id)
    return assignment


def _note(text: str) -> str:
    if len(text) > MAX_NOTE:
        raise UserError(f"A note can have up to {MAX_NOTE:,} characters.")
    return storable(text.strip())


def _seconds(claimed: float | None, *, since: datetime) -> float:
    """The page knows how long the item was on screen, but cannot claim more than has passed."""
    passed = max((timezone.now() - since).total_seconds(), 0)
    return round(claimed if claimed is not None and 0 <= claimed < passed else passed, 3)


def _feedback(assignment: Assignment, label: Label) -> Feedback | None:
    if assignment.entry.track != Track.PRACTICE:
        return None
    item = assignment.item
    assert item.expected is not None
    right = gold.is_right(assignment.member.study.rubric, item.expected, label.answers)
    return Feedback(right, item.expected, item.explanation)
