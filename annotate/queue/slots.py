"""Which labels count. Every change to labels, holds or k ends in `settle`, under the lock."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from django.db.models import Count, Q, Sum

from annotate.majority import tally
from annotate.models import Assignment, Entry, HoldState, Label, Outcome, Study, Track
from annotate.questions.base import Answers
from annotate.queue import sql
from annotate.queue.sql import StoredEntry, Vote
from common.db import chunks
from common.sql import update_rows
from common.text import decoded

UNLIMITED = 1_000_000  # The k of gold and practice items, which everyone may answer.


class Slots(NamedTuple):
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
        _settle(study, sql.stored_entries(chunk))


def _settle(study: Study, entries: list[StoredEntry]) -> None:
    flags: list[tuple[bool, int]] = []
    lost: list[tuple[str, None, int]] = []
    tallies: list[tuple[StoredEntry, tuple[Any, ...]]] = []
    need_turns: dict[int, list[StoredEntry]] = defaultdict(list)
    totals: Counter[str] = Counter()
    outcome_of = cache(partial(_outcome, study))  # Most entries have the same votes.
    for entry in entries:
        # An auditor's skip uses up the slot: asking someone else would hide the hard items.
        wanted = max(entry.wanted - entry.skips, 0) if entry.track == Track.AUDIT else entry.wanted
        slots = share_out_slots(wanted, entry.votes, entry.holds)
        counting = {vote.label_id for vote in slots.counted}
        changed = (vote for vote in entry.votes if vote.counted != (vote.label_id in counting))
        flags += [(not vote.counted, vote.label_id) for vote in changed]
        lost += [(HoldState.EXPIRED, None, hold) for hold in slots.lost_holds]
        outcome, *found = outcome_of(wanted, *(vote.answers for vote in slots.counted))
        tallies.append((entry, (len(counting), slots.open_slots, entry.skips, outcome, *found)))
        if entry.track == Track.CROWD:
            totals["counted"] += len(counting) - entry.counted
            totals[entry.outcome] -= 1
            totals[outcome] += 1
        # Members look only at turns after their cursor. So an entry gets a new, highest turn when
        # a slot of it is freed, and also when imported labels or skips start it.
        freed = entry.turn is not None and slots.open_slots > entry.open_slots
        if freed or (entry.turn is None and (entry.votes or entry.skips)):
            need_turns[entry.round_id].append(entry)

    for round_id, waiting in need_turns.items():
        for entry, turn in zip(waiting, sql.take_turns(round_id, len(waiting)), strict=True):
            entry.turn = turn
    update_rows(Label, ["counted"], flags)
    update_rows(Assignment, ["state", "expires_at"], lost)
    fields = ["counted", "open_slots", "skips", "outcome", "answers", "fingerprint", "turn"]
    update_rows(Entry, fields, [(*values, entry.turn, entry.id) for entry, values in tallies])
    if any(totals.values()):
        sql.add_to_totals(study.pk, totals["counted"], totals["agreed"], totals["disputed"])


def _outcome(study: Study, wanted: int, *counted: str) -> tuple[str, Answers | None, str]:
    """What the counted labels come to, and their fingerprint, which is the same on any site."""
    votes = [decoded(answers) for answers in counted]
    text = "".join(sorted(json.dumps(vote, sort_keys=True) for vote in votes))
    fingerprint = hashlib.blake2b(text.encode(), digest_size=8).hexdigest() if votes else ""
    if len(votes) < wanted:
        return Outcome.WAITING, None, fingerprint
    result = tally(study.rubric, votes, unanimous=study.unanimous)
    return Outcome.AGREED if result.settled else Outcome.DISPUTED, result.answers, fingerprint


def recount(study: Study) -> None:
    """Work out the running totals afresh, after entries were changed other than by `settle`."""
    totals = Entry.objects.filter(round__study=study, track=Track.CROWD).aggregate(
        labels=Sum("counted", default=0),
        agreed=Count("pk", filter=Q(outcome=Outcome.AGREED)),
        disputed=Count("pk", filter=Q(outcome=Outcome.DISPUTED)),
    )
    study.rounds.filter(kind="main").update(counted=totals.pop("labels"), **totals)
