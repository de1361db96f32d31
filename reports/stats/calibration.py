"""Whether a moderator is right as often as it says, and how right it is where it is surest."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from reports.stats.arrays import Floats, Ints, Mask
from reports.stats.design import Design
from reports.stats.estimate import Estimate
from reports.stats.intervals import share_of, widened
from reports.stats.ratings import ABSENT, Rater
from reports.stats.references import Reference

MOST_BANDS = 5
FEWEST_IN_A_BAND = 20
SHARES_KEPT = (1.0, 0.9, 0.75, 0.5, 0.25)


class Band(NamedTuple):
    """The verdicts with a confidence from `low` to `high`."""

    low: float
    high: float
    share: float  # Of all the items that its verdicts stand for, labelled or not.
    confidence: float | None  # The mean on the scored items.
    accuracy: Estimate


@dataclass(frozen=True, eq=False)
class Calibration:
    rater: Rater
    reference: Reference
    confidence: Floats  # For each item. It is NaN where the verdict has none.

    @cached_property
    def overall(self) -> Band:
        return self._band(0, 1)

    @cached_property
    def bands(self) -> list[Band]:
        """Of about equal size. Equal confidences stay together."""
        values = np.sort(self.confidence[self._stated & self.reference.used])
        parts = np.array_split(values, np.clip(len(values) // FEWEST_IN_A_BAND, 1, MOST_BANDS))
        starts = sorted({0, *(float(part[0]) for part in parts[1:] if part[0] > values[0])})
        ends = [*np.nextafter(starts[1:], 0), 1]
        return [self._band(low, high) for low, high in zip(starts, ends, strict=True)]

    @cached_property
    def kept(self) -> list[Band]:
        """Its surest verdicts, for a falling share. The thresholds owe nothing to any label."""
        stated = self._stated & (self._stands_for > 0)
        order = self.confidence[stated].argsort()
        values, weights = self.confidence[stated][order], self._stands_for[stated][order]
        from_here_up = weights[::-1].cumsum()[::-1] / weights.sum()
        thresholds = values[[(from_here_up > share - 1e-9).sum() - 1 for share in SHARES_KEPT]]
        return [self._band(low, 1) for low in sorted({*thresholds.tolist()})]

    @cached_property
    def _design(self) -> Design:
        return self.reference.design_for(self.rater)

    @cached_property
    def _stands_for(self) -> Floats:
        """How many items each verdict counts for, in a share of items."""
        if self.reference.follows_the_sample(self.rater):
            return self._design.weight
        return np.ones(len(self.confidence))

    @cached_property
    def _given(self) -> Ints:
        return self.rater.scored(self.reference.ratings.size)

    @cached_property
    def _stated(self) -> Mask:
        stated: Mask = (self._given >= 0) & ~np.isnan(self.confidence)
        return stated

    def _band(self, low: float, high: float) -> Band:
        reference, given = self.reference, self._given
        design, nothing = self._design, np.full(len(given), ABSENT)
        inside = self._stated & (self.confidence >= low) & (self.confidence <= high)
        if inside.any():
            low, high = self.confidence[inside].min(), self.confidence[inside].max()
        share = float(self._stands_for @ inside / max(self._stands_for @ (given != ABSENT), 1))
        if not (used := inside & reference.used).any():
            return Band(float(low), float(high), share, None, Estimate.missing("none is labelled"))

        def accuracy(truth: Ints) -> Estimate:
            known = inside & (truth >= 0) & design.sampled
            step = 0 if design.is_even else design.step(inside)
            clusters = reference.ratings.clusters_of(known)
            return share_of((given == truth)[known], design.weight[known], clusters, step=step)

        ends = (
            reference.settled_for(given, against=nothing),
            reference.settled_for(nothing, against=given),
        )
        found = widened(accuracy(reference.answers), map(accuracy, ends))
        mean = float(np.average(self.confidence[used], weights=design.weight[used]))
        return Band(float(low), float(high), share, mean, found)
