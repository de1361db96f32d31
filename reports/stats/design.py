"""How many items each human answer stands for: the input of every estimate."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from reports.stats.arrays import Floats, Ints, Mask

UNCOVERED = -1  # In place of a stratum, for an item that no answer speaks for.


@dataclass(frozen=True, eq=False)
class Design:
    """A stratified sample of some items. The arrays have one entry an item.

    An answer with a weight of 1 stands for itself alone, and one with a weight of 0 is not used.
    """

    weight: Floats
    stratum: Ints
    usual: Floats  # The weight that the item has, or would have had if it had been drawn.
    # How many items were drawn from its stratum; infinite unless the design fixed that number.
    drawn: Floats
    unlisted: float = 0  # Items that the weights stand for, and that are not among these.

    @classmethod
    def of(cls, weight: Floats, stratum: Ints, *, unlisted: float = 0) -> Self:
        index, sampled = stratum + 1, weight > 0
        sizes, totals = np.bincount(index), np.bincount(index, weight)
        counts = np.bincount(index, sampled)
        usual = np.where(counts > 0, totals / np.maximum(counts, 1), typical(weight))
        fixed = np.isclose(totals, sizes) & (counts > 1)
        return cls(
            weight,
            stratum,
            np.where(sampled, weight, usual[index] * (stratum != UNCOVERED)),
            np.where(fixed, counts, np.inf)[index],
            unlisted,
        )

    @classmethod
    def simple(cls, answered: Mask) -> Self:
        """The answered items as one simple random sample of all."""
        weight = answered * len(answered) / max(int(answered.sum()), 1)
        return cls.of(weight, np.full(len(answered), 0 if answered.any() else UNCOVERED))

    @classmethod
    def known(cls, answered: Mask) -> Self:
        """The answered items, each for itself alone."""
        return cls.of(1.0 * answered, np.where(answered, 0, UNCOVERED))

    @cached_property
    def sampled(self) -> Mask:
        return self.weight > 0

    @cached_property
    def covered(self) -> Mask:
        covered: Mask = self.stratum != UNCOVERED
        return covered

    @property
    def size(self) -> int:
        return len(self.weight) + round(self.unlisted)

    @property
    def uncovered(self) -> int:
        return int((~self.covered).sum())

    @property
    def is_random(self) -> bool:
        """Whether any answer stands for more than its own item."""
        return bool((self.weight > 1 + 1e-9).any())

    @cached_property
    def is_even(self) -> bool:
        return are_equal(self.weight[self.sampled])

    def subset(self, chosen: Mask | Ints) -> Self:
        """Some of the items. Their weights stay, so they need not add up to their number."""
        beyond = np.maximum(self.weight - 1, 0)
        share = beyond[chosen].sum() / beyond.sum() if self.unlisted else 0
        arrays = {n: getattr(self, n)[chosen] for n in ("weight", "stratum", "usual", "drawn")}
        return replace(self, **arrays, unlisted=self.unlisted * share)

    def with_known(self, known: Mask) -> Self:
        """With some items that need no sample, as their answers are certain."""
        return replace(
            self,
            weight=np.where(known, 1.0, self.weight),
            stratum=np.where(known, self.stratum.max(initial=0) + 1, self.stratum),
            usual=np.where(known, 1.0, self.usual),
            drawn=np.where(known, np.inf, self.drawn),
        )

    def step(self, where: Mask) -> float:
        """What one more sampled item would weigh, if it came from among these items."""
        usual, items = self.usual[where], np.maximum(self.weight[where], 1)
        total = items @ usual
        return float(items @ usual**2 / total) if total else 0.0


def typical(weights: Floats) -> float:
    """The mean of some weights, each counted by what it adds to a variance."""
    squares = weights @ weights
    return float(weights**2 @ weights / squares) if squares else 0.0


def are_equal(weights: Floats) -> bool:
    return not len(weights) or bool(weights.max() - weights.min() <= 1e-9 * weights.max())
