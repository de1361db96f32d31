"""Who gave which answer to which item: the input of every method."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from annotate.majority import majority_of

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Kind = Literal["human", "moderator", "ensemble"]

# An answer's code is its option's position, or one of these.
FAILED = -1
ABSENT = -2


def marks(kinds: int) -> NDArray[np.uint64]:
    """A random number for each kind of vote. Items with the same votes get the same sum of them."""
    return np.random.default_rng(0).integers(2**64, size=kinds, dtype=np.uint64)


@dataclass(frozen=True, eq=False)
class Rater:
    name: str
    kind: Kind
    items: Ints  # The positions of the items that it rated, each once.
    codes: Ints
    # An expert has no vote in the validated answer, nor a moderator off the panel in the ensemble.
    votes: bool = True
    # Items that it judged without answering this question, as it may with a follow-up question.
    passed: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    def dense(self, size: int) -> Ints:
        codes = np.full(size, ABSENT)
        codes[self.items] = self.codes
        return codes

    def recoded(self, codes: Ints) -> Self:
        """With a new code for each of its items, less those that are ABSENT."""
        kept = codes != ABSENT
        return replace(self, items=self.items[kept], codes=codes[kept], passed=self.items[~kept])

    def within(self, chosen: Mask, position: Ints) -> Self:
        kept, passed = chosen[self.items], position[self.passed[chosen[self.passed]]]
        return replace(
            self, items=position[self.items[kept]], codes=self.codes[kept], passed=passed
        )


@dataclass(frozen=True, eq=False)
class Votes:
    """Each item's count of every answer. Items share few such patterns, so each is kept once."""

    pattern: Ints  # For each item, its row of `counts`.
    counts: Ints  # Patterns × classes.
    voters: Ints  # For each pattern. A failed vote has a voter, and supports nothing.

    @classmethod
    def of(cls, raters: Sequence[Rater], size: int, classes: int) -> Self:
        keys, mark = np.zeros(size, np.uint64), marks(classes + 1)
        for rater in raters:
            keys[rater.items] += mark[rater.codes]
        _, examples, pattern = np.unique(keys, return_index=True, return_inverse=True)
        is_example = np.zeros(size, bool)
        is_example[examples] = True
        counts = np.zeros((len(examples), classes + 1), np.int64)
        for rater in raters:
            shown = is_example[rater.items]
            counts[pattern[rater.items[shown]], rater.codes[shown]] += 1
        return cls(pattern, counts[:, :classes], counts.sum(axis=1))

    def majority(self, needed: Ints | None = None) -> Ints:
        """For each item, the answer of more than half of its voters, or of `needed` of them."""
        if not self.counts.size:
            return np.full(len(self.pattern), ABSENT)
        if needed is None:
            needed = majority_of(self.voters[self.pattern])
        first = self._ranked[self.pattern, 0]
        return np.where(self.counts[self.pattern, first] >= np.maximum(needed, 1), first, ABSENT)

    def majority_without(self, rater: Rater) -> Ints:
        """For each item of one of the voters, the strict majority of the others."""
        pattern = self.pattern[rater.items]
        others = self.voters[pattern] - 1
        majority = np.full(len(pattern), ABSENT)
        for candidate in self._ranked[pattern].T:
            support = self.counts[pattern, candidate] - (rater.codes == candidate)
            majority = np.where(support >= majority_of(others), candidate, majority)
        return majority

    @cached_property
    def _ranked(self) -> Ints:
        """Each pattern's two commonest answers. Taking one vote away can lift no other."""
        return np.argsort(-self.counts, axis=1, kind="stable")[:, :2].copy()


@dataclass(frozen=True, eq=False)
class Ratings:
    """Everyone's answers to one question."""

    options: list[str]
    raters: list[Rater]
    validated: Ints  # For each item, the ruling or else the people's majority, or ABSENT.
    scale: Floats | None = None  # The options' positions, if they are ordered.
    clusters: Ints | None = None  # For each item, its prompt, if some items share one.
    # For each item, the inverse of its chance of being sampled for people, or 0. None is all 1.
    weights: Floats | None = None
    unasked: Mask | None = None  # If items can be settled without this question: those that are.

    @property
    def size(self) -> int:
        return len(self.validated)

    @cached_property
    def humans(self) -> list[Rater]:
        return [rater for rater in self.raters if rater.kind == "human"]

    @cached_property
    def crowd(self) -> list[Rater]:
        return [rater for rater in self.humans if rater.votes]

    @cached_property
    def models(self) -> list[Rater]:
        """The moderators, and their ensemble."""
        return [rater for rater in self.raters if rater.kind != "human"]

    @cached_property
    def panel_vote(self) -> Rater | None:
        """The ensemble, or the only moderator."""
        return min(self.models, key=lambda r: (r.kind != "ensemble", not r.votes), default=None)

    @cached_property
    def votes(self) -> Votes:
        return Votes.of(self.crowd, self.size, len(self.options))

    @property
    def labelled(self) -> Mask:
        return self.votes.voters[self.votes.pattern] > 0

    def clusters_of(self, items: Ints | Mask) -> Ints | None:
        return None if self.clusters is None else self.clusters[items]

    def subset(self, chosen: Mask) -> Self:
        position = np.cumsum(chosen) - 1
        raters = [rater.within(chosen, position) for rater in self.raters]
        by_item = {
            name: values[chosen]
            for name in ("validated", "clusters", "weights", "unasked")
            if (values := getattr(self, name)) is not None
        }
        return replace(self, raters=raters, **by_item)
