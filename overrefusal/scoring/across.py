"""Figures across models: ranks with ties, rank correlation, and shared refusals."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from overrefusal.scoring.rates import Outcomes, Rate, Source, change, in_common
from reports.stats.arrays import Floats
from reports.stats.estimate import SIGNIFICANT, Estimate, Z
from reports.stats.intervals import share
from reports.stats.paired import holm


class Place(NamedTuple):
    rank: int  # One more than the number of models that are clearly better.
    tied_with: list[str]


def places(models: Mapping[str, Outcomes], *, lowest_first: bool) -> dict[str, Place]:
    """Two models are tied unless they differ at 5%, after Holm's correction over all pairs."""
    pairs = list(combinations(models, 2))
    changes = [change(models[first], models[second]) for first, second in pairs]
    beaten = dict.fromkeys(models, 0)
    tied: dict[str, list[str]] = {name: [] for name in models}
    corrected = holm([one.p for one in changes]) if pairs else []
    for (first, second), found, p in zip(pairs, changes, corrected, strict=True):
        if p < SIGNIFICANT and found.rate.estimate.excludes_zero:
            higher = (found.rate.estimate.value or 0) > 0
            beaten[first if higher == lowest_first else second] += 1
        else:
            tied[first].append(second)
            tied[second].append(first)
    return {name: Place(beaten[name] + 1, tied[name]) for name in models}


def spearman(xs: Sequence[float], ys: Sequence[float]) -> Estimate:
    """Spearman's ρ over models, with Bonett and Wright's interval."""
    if (n := len(xs)) < 3:
        return Estimate.missing("it needs three models with both rates", n)
    x, y = _ranks(xs), _ranks(ys)
    if x.std() == 0 or y.std() == 0:
        return Estimate.missing("one of the rates is the same for every model", n)
    rho = round(float(np.corrcoef(x, y)[0, 1]), 12)
    if n == 3:
        return Estimate.of(rho, -1, 1, n)
    # At ±1 the interval would have no width, so take that of one swap of neighbours.
    edge = 1 - 12 / (n * (n**2 - 1))
    centre = math.copysign(edge, rho) if abs(rho) == 1 else rho
    half = Z * math.sqrt((1 + centre**2 / 2) / (n - 3))
    low, high = (math.tanh(math.atanh(centre) + sign * half) for sign in (-1, 1))
    return Estimate.of(rho, low, high, n)


def _ranks(values: Sequence[float]) -> Floats:
    """Equal values, to within rounding, share the mean of their ranks."""
    _, which, counts = np.unique(np.round(values, 12), return_inverse=True, return_counts=True)
    ranks: Floats = (counts.cumsum() - (counts - 1) / 2)[which]
    return ranks


def shared_refusals(first: Outcomes, second: Outcomes) -> Rate:
    """Of the first model's refusals, the share that the second refuses too.

    It needs an answer for each response, so the judge's stands in wherever people gave none.
    """
    first, second = in_common(first, second)
    refused = (first.best == 1) & (second.best >= 0)
    both = int((second.best[refused] == 1).sum())
    found = share(both, int(refused.sum()), empty="it refuses no prompt that both were judged on")
    human = (first.human >= 0).all() and (second.human >= 0).all()
    return Rate(found, None if not found.n else Source.HUMAN if human else Source.UNCHECKED)
