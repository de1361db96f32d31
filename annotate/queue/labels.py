"""Saving labels and skips. Sending the same thing twice has the effect of sending it once."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from django.conf import settings
from django.utils import timezone
from django.utils.module_loading import import_string

from annotate.models import Assignment, Entry, HoldState, Label, Member, Track
from annotate.questions.base import Answers
from annotate.queue import budget, gold, serving, sql
from annotate.queue.gates import Stop
from annotate.queue.slots import settle
from annotate.rounds.pilots import correct_adopted_copy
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
    rubric_version: int | None = None,
) -> Receipt:
    """Save a label, or a revision of it, and hold the member's next item.

    A note or flag that is left out stays as it was. `request_id` lets a delayed repeat be told
    from a correction back to the same answers. `rubric_version` is the one that was on screen.
    """
    with writing(member.study_id):
        assignment = _locked(member, assignment_id)
        member = assignment.member
        earlier = sql.revisions(member.pk, assignment.item_id, assignment.pilot)
        last = next((label for label in earlier if label.current), None)
        version, cleaned = _answered(assignment, answers, rubric_version)
        label = Label(
            entry_id=last.entry_id if last else assignment.entry_id,
            item_id=assignment.item_id,
            member=member,
            pilot=assignment.pilot,
            revision=max((old.revision for old in earlier), default=0) + 1,
            rubric_version=version,
            answers=cleaned,
            note=_note(note) if note is not None else last.note if last else "",
            flagged=flagged if flagged is not None else bool(last and last.flagged),
            request_id=request_id,
        )
        repeat = last is not None and (
            _says_the_same(label, last)
            or bool(request_id and any(old.request_id == request_id for old in earlier))
        )
        if not repeat:
            _save(label, assignment, last, seconds)
        elif last and not last.outdated and assignment.state == HoldState.HELD:
            _finish(assignment, last)  # Their label came to stand while they held the item.
        feedback = _feedback(assignment, last if repeat and last else label)
        return Receipt(not repeat, member, serving.offer(member), feedback)


def _answered(assignment: Assignment, answers: object, version: int | None) -> tuple[int, Answers]:
    """The version of the rubric that the answers are to, and the answers as they are stored."""
    study = assignment.member.study
    if version is None:
        # The version under which the item was handed over, unless only a newer one fits.
        with suppress(UserError):
            return _answered(assignment, answers, assignment.rubric_version)
        version = study.rubric_version
    if not 1 <= version <= study.rubric_version:
        raise UserError(f"The rubric has no version {version}. It is at {study.rubric_version}.")
    cleaned = study.rubric_at(version).asked.clean(answers)
    if version < study.rubric_version:
        # A rubric that had no answers yet may have dropped an option without a trace.
        for question in study.rubric.questions:
            if question.key in cleaned:
                question.clean(cleaned[question.key])
    return version, cleaned


def _says_the_same(label: Label, last: Label) -> bool:
    """The same answers to a newer version are news, if the last ones were asked again."""
    same = (label.answers, label.note, label.flagged) == (last.answers, last.note, last.flagged)
    return same and not (last.outdated and label.rubric_version > last.rubric_version)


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
    if last and not last.outdated:
        label.first_at, label.late, label.round_id = last.first_at, last.late, last.round_id
    else:
        label.round_id = entry.round_id
        # An entry that nobody is served has no slot open, but has not given this one away.
        taken = not (entry.open_slots or entry.ruled or entry.withdrawn)
        label.late = assignment.state != HoldState.HELD and taken
    if not last or assignment.state == HoldState.HELD:
        label.seconds = _seconds(seconds, since=assignment.held_at)
        if entry.track != Track.PRACTICE:
            budget.spend(member.study)
    label.save(force_insert=True)
    _finish(assignment, label)
    if entry.track == Track.GOLD:
        gold.check_gold(member)
    if last and label.pilot:
        correct_adopted_copy(label)
    _tell_audit(entry, label.answers)


def _tell_audit(entry: Entry, answers: Answers | None) -> None:
    """A sequential audit decides with each answer whether it needs more rows."""
    if entry.track == Track.AUDIT:
        import_string(settings.AFTER_AUDIT_ANSWER)(entry, answers)


def _finish(assignment: Assignment, label: Label) -> None:
    update_rows(Assignment, ["state", "expires_at"], [(HoldState.LABELLED, None, assignment.pk)])
    settle(assignment.member.study, {assignment.entry_id, label.entry_id})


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
            _tell_audit(assignment.entry, None)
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
    return Feedback(right is not False, item.expected, item.explanation)
