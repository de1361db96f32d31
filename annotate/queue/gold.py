"""Checking people against known answers: hidden gold items, and the practice round."""

import random
from collections.abc import Mapping
from typing import Any, NamedTuple

from annotate.history import record
from annotate.models import HoldState, Member, Track
from annotate.questions.base import Answer
from annotate.queue.holds import end_holds
from annotate.rubric import Rubric


class Score(NamedTuple):
    right: int
    of: int

    def plus(self, right: bool) -> "Score":
        return Score(self.right + right, self.of + 1)


def is_right(rubric: Rubric, expected: Mapping[str, Answer], given: Mapping[str, Answer]) -> bool:
    """Optional questions may be left blank, so only required ones are marked."""
    marked = [q.key for q in rubric.with_options if q.required and q.key in expected]
    return all(given.get(key) == expected[key] for key in marked)


def is_due(member: Member) -> bool:
    """One item in every `gold_every` is gold, at a place that the member cannot foresee."""
    block, place = divmod(member.served, member.study.gold_every)
    chance = random.Random(f"{member.study.seed}/{member.number}/{block}")
    return place == chance.randrange(member.study.gold_every)


def score(member: Member, track: Track) -> Score:
    labels = member.labels.filter(entry__track=track, current=True)
    if track == Track.GOLD and member.gold_checked_from:
        labels = labels.filter(first_at__gte=member.gold_checked_from)
    pairs: list[tuple[Any, Any]] = list(labels.values_list("item__expected", "answers"))
    return Score(sum(is_right(member.study.rubric, *pair) for pair in pairs), len(pairs))


def check_gold(member: Member) -> None:
    """Pause an annotator who has fallen below the study's threshold."""
    study = member.study
    if study.gold_threshold is None or member.paused_for or member.is_researcher:
        return
    right, of = score(member, Track.GOLD)
    if of >= study.gold_minimum and right / of < study.gold_threshold:
        member.paused_for = f"Only {right} of {of} gold items were right."
        member.save(update_fields=["paused_for"])
        end_holds(study, member.assignments.all())
        record(study, "paused someone below the gold threshold", by=None, about=member)


def grade_practice(member: Member) -> None:
    """Once no practice item is left. A skipped one counts as wrong; with none, nothing is set."""
    right, of = score(member, Track.PRACTICE)
    of += member.assignments.filter(entry__track=Track.PRACTICE, state=HoldState.SKIPPED).count()
    if of:
        member.practice_passed = right / of >= (member.study.pass_mark or 0)
        member.save(update_fields=["practice_passed"])
        verb = "passed" if member.practice_passed else "failed"
        record(member.study, f"{verb} the practice with {right} of {of}", by=member)
