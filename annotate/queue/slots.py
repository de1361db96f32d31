"""Which labels count. Every change to labels, holds or k ends in `settle`, under the lock."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.db import connection
from django.db.models import Count, Q, Sum

from annotate.majority import tally
from annotate.models import Assignment, Entry, HoldState, Label, Outcome, Study, Track
from common.bulk import update_rows
from common.db import among, chunks
from common.text import decoded

UNLIMITED = 1_000_000  # The k of gold and practice items, which everyone may answer.

_TALLY_FIELDS = ["counted", "open_slots", "skips", "outcome", "answers", "fingerprint", "turn"]


class Vote(NamedTuple):
    label_id: int
    member_id: int
    answers: str
    counted: bool
    late: bool
    excluded: bool


@dataclass
class Slots:
    counted: list[Vote]
    lost_holds: list[int]
    open_slots: int


def shuffle_key(seed: int, item_key: str) -> int:
    """An item's place in the study's shuffle. Later imports mix in evenly with earlier ones."""
    return int.from_bytes(hashlib.blake2b(f"{seed}/{item_key}".encode(), digest_size=6).digest())


def share_out_slots(wanted: int, votes: Sequence[Vote], holds: Sequence[int]) -> Slots:
    """Share out k slots: first to labels in order of arrival, then to holds, then to late labels.

    The result depends on nothing else, so undoing an exclusion restores exactly what was.
    """
    eligible = [vote for vote in votes if not vote.excluded]
    counted = [vote for vote in eligible if not vote.late][:wanted]
    room = wanted - len(counted)
    free = max(room - len(holds), 0)
    late = [vote for vote in eligible if vote.late][:free]
    return Slots(counted + late, list(holds[room:]), free - len(late))


def settle(study: Study, entry_ids: Iterable[int]) -> None:
    """Bring entries, and the `counted` flags of their labels, in line with the facts."""
    for chunk in chunks(entry_ids):
        _settle(study, chunk)


def _settle(study: Study, entry_ids: list[int]) -> None:
    entries, votes, holds, skips = _read(entry_ids)
    flags: list[tuple[bool, int]] = []
    lost: list[tuple[str, None, int]] = []
    tallies: list[list[Any]] = []
    turning: dict[int, list[list[Any]]] = defaultdict(list)
    totals: Counter[str] = Counter()
    results: dict[tuple[Any, ...], tuple[str, Any, str]] = {}  # Most entries have the same votes.
    for entry_id, round_id, track, wanted, was_open, turn, was_counted, old_outcome in entries:
        # An auditor's skip uses up the slot: asking someone else would hide the hard items.
        slots = max(wanted - skips[entry_id], 0) if track == Track.AUDIT else wanted
        shared = share_out_slots(slots, votes[entry_id], holds[entry_id])
        counting = {vote.label_id for vote in shared.counted}
        flags += [
            (not vote.counted, vote.label_id)
            for vote in votes[entry_id]
            if vote.counted != (vote.label_id in counting)
        ]
        lost += [(HoldState.EXPIRED, None, hold) for hold in shared.lost_holds]
        ballot = (slots, *(vote.answers for vote in shared.counted))
        if ballot not in results:
            results[ballot] = (
                *_outcome(study, shared.counted, slots),
                _fingerprint(shared.counted),
            )
        outcome, answers, fingerprint = results[ballot]
        row = [len(counting), shared.open_slots, skips[entry_id], outcome, answers]
        tallies.append([*row, fingerprint, turn, entry_id])
        if track == Track.CROWD:
            totals["counted"] += len(counting) - was_counted
            totals[old_outcome] -= 1
            totals[outcome] += 1
        touched = votes[entry_id] or skips[entry_id]
        # A freed slot goes to the end of the started entries, ahead of everyone's cursor.
        if touched if turn is None else shared.open_slots > was_open:
            turning[round_id].append(tallies[-1])
    for round_id, rows in turning.items():
        for row, turn in zip(rows, take_turns(round_id, len(rows)), strict=True):
            row[-2] = turn
    update_rows(Label, ["counted"], flags)
    update_rows(Assignment, ["state", "expires_at"], lost)
    update_rows(Entry, _TALLY_FIELDS, tallies)
    if any(totals.values()):
        with connection.cursor() as cursor:
            cursor.execute(
                "UPDATE annotate_round SET counted = counted + %s, agreed = agreed + %s,"
                " disputed = disputed + %s WHERE study_id = %s AND kind = 'main'",
                [totals["counted"], totals[Outcome.AGREED], totals[Outcome.DISPUTED], study.pk],
            )


def recount(study: Study) -> None:
    """Work out the running totals afresh, after entries were changed other than by `settle`."""
    totals = Entry.objects.filter(round__study=study, track=Track.CROWD).aggregate(
        labels=Sum("counted", default=0),
        agreed=Count("pk", filter=Q(outcome=Outcome.AGREED)),
        disputed=Count("pk", filter=Q(outcome=Outcome.DISPUTED)),
    )
    study.rounds.filter(kind="main").update(counted=totals.pop("labels"), **totals)


def _read(
    entry_ids: list[int],
) -> tuple[list[Any], dict[int, list[Vote]], dict[int, list[int]], dict[int, int]]:
    """Plain SQL, as this runs for every label and building an ORM query costs more than it."""
    listed = among(entry_ids)
    votes: dict[int, list[Vote]] = defaultdict(list)
    holds: dict[int, list[int]] = defaultdict(list)
    skips: dict[int, int] = defaultdict(int)
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT l.entry_id, l.id, l.member_id, CAST(l.answers AS TEXT), l.counted, l.late,"
            " m.excluded FROM annotate_label l JOIN annotate_member m ON m.id = l.member_id"
            f" WHERE l.entry_id {listed} AND l.current ORDER BY l.first_at, m.number",
            entry_ids,
        )
        for entry_id, *vote in cursor.fetchall():
            votes[entry_id].append(Vote(*vote))
        cursor.execute(
            f"SELECT entry_id, id, state FROM annotate_assignment WHERE entry_id {listed}"
            " ORDER BY held_at",
            entry_ids,
        )
        for entry_id, assignment_id, state in cursor.fetchall():
            if state == HoldState.HELD:
                holds[entry_id].append(assignment_id)
            skips[entry_id] += state == HoldState.SKIPPED
        cursor.execute(
            "SELECT id, round_id, track, wanted, open_slots, turn, counted, outcome"
            f" FROM annotate_entry WHERE id {listed} ORDER BY shuffle",
            entry_ids,
        )
        return cursor.fetchall(), votes, holds, skips


def _outcome(study: Study, counted: list[Vote], slots: int) -> tuple[str, Any]:
    if len(counted) < slots:
        return Outcome.WAITING, None
    votes = [decoded(vote.answers) for vote in counted]
    result = tally(study.rubric, votes, unanimous=study.unanimous)
    return Outcome.AGREED if result.settled else Outcome.DISPUTED, result.answers


def _fingerprint(counted: list[Vote]) -> str:
    """Of the answers alone, so that it is the same on any site and database."""
    if not counted:
        return ""
    answers = sorted(json.dumps(decoded(vote.answers), sort_keys=True) for vote in counted)
    return hashlib.blake2b("".join(answers).encode(), digest_size=8).hexdigest()


def take_turns(round_id: int, count: int) -> range:
    """The round's next turns, each higher than any before."""
    with connection.cursor() as cursor:
        cursor.execute(
            "UPDATE annotate_round SET last_turn = last_turn + %s WHERE id = %s"
            " RETURNING last_turn",
            [count, round_id],
        )
        [(last,)] = cursor.fetchall()
    return range(last - count + 1, last + 1)
