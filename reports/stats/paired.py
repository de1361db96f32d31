"""Is one rater right more often than another, on the same items?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reports.stats.arrays import Floats, Ints, Mask
from reports.stats.design import typical
from reports.stats.estimate import Estimate, Z
from reports.stats.intervals import design_effect


@dataclass(frozen=True)
class Paired:
    only_first: int
    only_second: int
    difference: Estimate  # The first's share less the second's.
    p: float  # Of the exact McNemar test, which takes the items as independent.
    strict_p: float  # Allowing for items that share a prompt. This is the one to decide by.


def mcnemar(only_first: float, only_second: float) -> float:
    """The exact two-sided p, from the counts of items on which just one of the two holds.

    The counts need not be whole.
    """
    from scipy.special import betainc

    fewer, more = sorted((only_first, only_second))
    return min(1.0, 2 * float(betainc(more, fewer + 1, 0.5))) if more else 1.0


def paired(
    first: Mask,
    second: Mask,
    weights: Floats | None = None,
    clusters: Ints | None = None,
    *,
    step: float = 0,
) -> Paired:
    """Compare two outcomes of each item. The interval is Bonett and Price's.

    Weights and clusters enter as effective counts. `step` is what one more item on which the two
    differ would weigh.
    """
    if not len(first):
        return Paired(0, 0, Estimate.missing("they have no item in common"), 1.0, 1.0)
    weights = np.ones(len(first)) if weights is None else weights
    won, lost = weights[first & ~second], weights[second & ~first]
    unit = max(step, typical(won), typical(lost)) or typical(weights)
    effect = design_effect(1.0 * first - second, clusters, weights)
    counts = np.array([won.sum(), lost.sum(), weights.sum()]) / unit
    wins, losses, n = counts / effect
    up, down = (wins + 1) / (n + 2), (losses + 1) / (n + 2)
    half = Z * np.sqrt((up + down - (up - down) ** 2) / (n + 2))
    low, high = max(up - down - half, -1), min(up - down + half, 1)
    difference = Estimate.of((wins - losses) / n, low, high, len(first))
    return Paired(len(won), len(lost), difference, mcnemar(*counts[:2]), mcnemar(wins, losses))


def holm(p_values: Sequence[float]) -> list[float]:
    """p-values corrected so that the chance of any false finding among them stays at the level."""
    order = np.argsort(p_values)
    raised = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return [min(float(p), 1.0) for p in raised[np.argsort(order)]]


def benjamini_yekutieli(p_values: Sequence[float]) -> list[float]:
    """p-values corrected for the false discovery rate, under any dependence."""
    order, ranks = np.argsort(p_values), np.arange(1, len(p_values) + 1)
    raised = np.take(p_values, order) * len(ranks) / ranks * (1 / ranks).sum()
    return [
        min(float(p), 1.0) for p in np.minimum.accumulate(raised[::-1])[::-1][np.argsort(order)]
    ]
