"""How many items people judge at each stage. A poor choice costs labels, and never the bound."""

import math
from collections.abc import Sequence
from typing import NamedTuple

UNSURE_BATCHES = 5
MANY_ITEMS = 5000
# A fit that is calibrated on its hardest items overstates its risk on the others, and more so
# with each unsure batch.
RISK_AFTER_A_BATCH = 0.8
# The smallest sample for a risk of 5% sits right on that limit. A few more items stay clear of it.
PLANNED_RISK = 0.04
PRIOR_ERRORS = 2  # The model's own word on its error rate weighs as much as so many seen errors.
_QUANTILES = [(n + 0.5) / 15 for n in range(15)]
_MOST_CANDIDATES = 300


class Experience(NamedTuple):
    """On the items that people have judged so far."""

    errors: int = 0
    expected: float = 0  # By the model's own risks.

    @property
    def factor(self) -> float:
        """By how much those risks seem to be too low."""
        return (PRIOR_ERRORS + self.errors) / (PRIOR_ERRORS + self.expected)


class Forecast(NamedTuple):
    sample: int
    kept: int  # By the model, on average.
    fewest_kept: int  # In nine cases of ten.


def batch_size(open_items: int) -> int:
    """For a learned moderator. A batch that gauges another model has twice as many."""
    return min(max(round(1.4 * math.sqrt(open_items)), 15), 400)


def pays_to_gauge(expected: Forecast, open_items: int) -> bool:
    """Whether to learn from a random batch how often each of the model's answers is wrong.

    That costs little if the items are many, or if people will judge a good part of them anyway.
    """
    cheap = open_items >= MANY_ITEMS or expected.kept < 0.6 * open_items
    return cheap and open_items >= 10 * batch_size(open_items)


def forecast(
    risks: Sequence[float], *, population: int, most_wrong: int, seen: Experience
) -> Forecast:
    """The sample that is expected to leave the model most items.

    `risks` has the chance of an error for each item that the model answered, the surest first.
    """
    import numpy as np
    from scipy.special import betaincinv, gammaincinv

    if population <= most_wrong:
        return Forecast(0, len(risks), len(risks))
    errors_before = np.concatenate([[0], np.cumsum(np.maximum(risks, 1e-4))])
    # By how much the model's risks may be too low or too high.
    factors = gammaincinv(PRIOR_ERRORS + seen.errors, _QUANTILES) / (PRIOR_ERRORS + seen.expected)
    found = []
    for size, allowed in _candidates(population, most_wrong):
        # The number of errors, sampled or not, before the one that ends the model's part.
        reach = population * betaincinv(allowed + 1, max(size - allowed, 1), _QUANTILES)
        places = np.interp(reach / factors[:, None], errors_before, np.arange(len(errors_before)))
        kept = places * (1 - size / population)
        found.append(Forecast(size, round(kept.mean()), int(np.quantile(kept, 0.1))))
    # With few open items, it is best to leave the model just those that may all be wrong.
    sure = most_wrong * len(risks) // population
    found.append(Forecast(population - most_wrong, sure, sure))
    return max(found, key=lambda one: (one.kept, -one.sample))


def _candidates(population: int, most_wrong: int) -> list[tuple[int, int]]:
    """For a range of k, the smallest sample that allows so many errors."""
    import numpy as np
    from scipy.stats import hypergeom

    allowed = np.unique(np.geomspace(1, most_wrong + 1, _MOST_CANDIDATES).astype(int)) - 1
    allowed = allowed[most_wrong + 1 + allowed <= population]
    low, high = allowed, np.full(len(allowed), population - most_wrong)
    while (high - low > 1).any():
        middle = (low + high) // 2
        enough = hypergeom.cdf(allowed, population, most_wrong + 1 + allowed, middle) < PLANNED_RISK
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    return list(zip(high.tolist(), allowed.tolist(), strict=True))
