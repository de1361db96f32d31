"""Intervals for shares, among items like those that were judged."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from reports.stats.arrays import Floats, Ints, Mask
from reports.stats.design import typical
from reports.stats.estimate import Estimate, Z


def wilson(hits: ArrayLike, n: ArrayLike) -> tuple[Floats, Floats]:
    """Wilson's limits, which are 0 and 1 where n is 0. The counts need not be whole."""
    hits, n = np.asarray(hits, float), np.asarray(n, float)
    spread = np.maximum(hits * (n - hits), 0) / np.where(n > 0, n, 1)
    centre, half = hits + Z**2 / 2, Z * np.sqrt(spread + Z**2 / 4)
    return np.clip((centre - half) / (n + Z**2), 0, 1), np.clip((centre + half) / (n + Z**2), 0, 1)


def share(hits: int, n: int, *, empty: str = "there are no items", effect: float = 1) -> Estimate:
    """hits / n, with Wilson's interval. `effect` is the design effect, and `empty` the reason."""
    if not n:
        return Estimate.missing(empty)
    low, high = wilson(hits / effect, n / effect)
    return Estimate.of(hits / n, float(low), float(high), n)


class Sums(NamedTuple):
    """Of some items' weights."""

    n: int
    total: float
    squares: float
    cubes: float

    @classmethod
    def of(cls, weights: Floats) -> Self:
        return cls(len(weights), *(float((weights**power).sum()) for power in (1, 2, 3)))

    @property
    def typical(self) -> float:
        return self.cubes / self.squares if self.n else 0


def weighted_share(
    hits: Sums, misses: Sums, *, steps: tuple[float, float], effect: float = 1
) -> Estimate:
    """The hits' share of all the weight. With equal weights, the interval is Wilson's.

    As in his, each limit takes the variance that there would be if it were the truth. `steps` has
    what a further hit and a further miss would weigh. So where heavy items could be misses, the
    lower limit allows for that even if the sample has none.
    """
    total = hits.total + misses.total
    p = hits.total / total

    def reach(p: float, falling: Sums, rising: Sums, step: float) -> float:
        """How far the share `p` of the falling side may be too high."""
        variance = falling.squares * (1 - p) ** 2 + rising.squares * p**2
        slope = step * p**2 - falling.typical * (1 - p) ** 2
        curve = (step * p + falling.typical * (1 - p)) / total
        return float(distance(effect * variance, effect * slope, effect * curve)) / total

    below, above = reach(p, hits, misses, steps[1]), reach(1 - p, misses, hits, steps[0])
    return Estimate.of(p, max(p - below, 0), min(p + above, 1), hits.n + misses.n)


def share_of(hits: Mask, weights: Floats, clusters: Ints | None, *, step: float = 0) -> Estimate:
    """`weighted_share` of some items, of which any could have been a hit or a miss."""
    step = max(step, typical(weights))
    effect = design_effect(hits, clusters, weights)
    sums = Sums.of(weights[hits]), Sums.of(weights[~hits])
    return weighted_share(*sums, steps=(step, step), effect=effect)


def distance(variance: ArrayLike, slope: ArrayLike, curve: ArrayLike) -> Floats:
    """The d that is Z standard errors, if the variance at d is variance + slope·d − curve·d²."""
    half, bend = Z**2 * np.asarray(slope) / 2, 1 + Z**2 * np.asarray(curve)
    found: Floats = (half + np.sqrt(half**2 + bend * Z**2 * np.asarray(variance))) / bend
    return found


def design_effect(
    values: Mask | Floats, clusters: Ints | None, weights: Floats | None = None
) -> float:
    """How many items are worth one independent item, when those of a cluster go together.

    A sample with few misses says little of whether they come in clusters. So it is given one more,
    of a kind that does. With few clusters, the excess is widened by about Student's t / z.
    """
    if clusters is None or not len(values):
        return 1.0
    sizes = np.bincount(clusters)
    if sizes.max() == 1:
        return 1.0
    weights = np.ones(len(values)) if weights is None else weights / typical(weights)
    residuals = weights * (values - weights @ values / weights.sum())
    together = (np.bincount(clusters, residuals) ** 2).sum() + sizes @ sizes / len(values)
    effect = together / (residuals @ residuals + 1)
    freedom = max(int(np.count_nonzero(sizes)) - 1, 1)
    return max(1.0, 1 + float(effect - 1) * (1 + (Z**2 + 1) / (2 * freedom)))


def widened(estimate: Estimate, others: Iterable[Estimate]) -> Estimate:
    """With an interval that holds those of the others too."""
    if estimate.value is None:
        return estimate
    ends = [x for one in (estimate, *others) for x in (one.low, one.high) if x is not None]
    return Estimate.of(estimate.value, min(ends), max(ends), estimate.n)


def weighted_sum(weights: Floats, rates: Floats, low: Floats, high: Floats, n: int) -> Estimate:
    """Σ weight × rate, with an interval put together from the limits of independent rates."""
    total = float(np.clip(weights @ rates, 0, 1))
    below = float(np.linalg.norm(weights * (rates - low)))
    above = float(np.linalg.norm(weights * (high - rates)))
    return Estimate.of(total, max(total - below, 0), min(total + above, 1), n)
