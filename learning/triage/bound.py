"""The arithmetic of a certificate. `verify` repeats it, so it never changes and needs no Django.

The model's answers are put in order, the surest first, before a sample is drawn. The model keeps
the unsampled items that come before the sample's (k + 1)th error. For more than E of those to be
wrong, at most k of the first E + 1 + k errors must have fallen in the sample, and k is chosen so
that this happens at most one time in twenty. That holds for any order, however poor the model.
"""

import hashlib
import heapq
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from annotate.majority import contradict, majority_of
from annotate.questions.base import Answers
from annotate.rubric import Rubric
from reports.stats.exact import ruled_out


class Ranked(NamedTuple):
    """An item that had no human answer when the model's answers were frozen."""

    id: str
    answers: Answers | None  # None if the model failed or was undecided.
    sureness: float


class Lots(NamedTuple):
    """One attempt's chance. Each use has its own, so that the sample is blind to the order."""

    seed: int
    attempt: int

    def of(self, use: str, id: str) -> bytes:
        return hashlib.sha256(f"{use}/{self.seed}/{self.attempt}/{id}".encode()).digest()

    def draw(self, use: str, ids: Iterable[str], size: int) -> list[str]:
        return heapq.nsmallest(size, ids, key=lambda id: self.of(use, id))

    def in_order(self, items: Iterable[Ranked]) -> list[Ranked]:
        return sorted(items, key=lambda i: (i.answers is None, -i.sureness, self.of("order", i.id)))


def errors_allowed(*, population: int, size: int, most_wrong: int) -> int:
    """k, for a sample of `size`. It is -1 if the sample is too small to certify anything."""
    if population - size <= most_wrong:  # Even if all the others were wrong.
        return size

    def too_many(k: int) -> bool:
        return not ruled_out(population, most_wrong + 1 + k, size, k)

    return bisect_left(range(size), True, key=too_many) - 1


def is_error(
    rubric: Rubric, model: Answers, *, validated: Answers | None, agreed: Answers | None
) -> bool:
    """`agreed` is what the item's labels settle by themselves.

    A ruling that overturns it in the model's favour takes no error back, since only the sample's
    errors would get such a second look. An item without a validated answer is an error too.
    """
    if validated is None:
        return True
    return any(one and contradict(rubric, model, one) for one in (validated, agreed))


def may_have_been_error(
    rubric: Rubric, model: Answers, labels: Sequence[Answers], *, planned: int
) -> bool:
    """Nor do more labels than were planned take one back, whichever of them came first."""
    against = sum(contradict(rubric, model, label) for label in labels)
    return len(labels) > planned and against >= majority_of(planned)


def cut(error_places: Iterable[int], *, allowed: int, answered: int) -> int:
    """How far down the order the model's answers stand. Only the first `answered` have any."""
    return min([*sorted(error_places)[allowed:], answered]) if allowed >= 0 else 0
