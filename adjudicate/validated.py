"""Validated answers: the ruling, else the strict human majority once an item has all its labels."""

from collections.abc import Iterator
from typing import NamedTuple

from django.db.models import QuerySet

from annotate.majority import with_ruling
from annotate.models import Entry, Outcome, Study, Track
from annotate.questions.base import Answers
from common.db import as_text
from common.text import decoded


class Validated(NamedTuple):
    item_id: int
    answers: Answers  # The questions that are settled. Shared between items: do not change it.
    complete: bool  # Whether every required question is.
    ruled: bool


def crowd_entries(study: Study) -> QuerySet[Entry]:
    """One entry for each of `study.items()`."""
    rounds = list(study.rounds.filter(kind__in=["main", "sample", "stratified"]))
    return Entry.objects.filter(round__in=rounds, track=Track.CROWD, number__lte=study.item_count)


def validated_answers(study: Study) -> Iterator[Validated]:
    """Every study item that has a ruling or all its labels, in no set order."""
    current = study.rulings.filter(current=True)
    rulings = dict(current.values_list("item_id", as_text("answers")))
    rows = crowd_entries(study).values_list("item_id", "outcome", as_text("answers"))
    rubric = study.rubric
    for item_id, outcome, majority in rows.iterator(5000):
        if ruling := rulings.get(item_id):
            result = with_ruling(rubric, decoded(majority or "{}"), decoded(ruling))
            yield Validated(item_id, result.answers, result.settled, True)
        elif majority:
            yield Validated(item_id, decoded(majority), outcome == Outcome.AGREED, False)
