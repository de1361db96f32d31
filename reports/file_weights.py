"""A design from a file's column of weights, and perhaps its column of strata."""

import math
from collections.abc import Sequence

import numpy as np

from common.errors import UserError
from common.text import as_number
from reports.stats.arrays import Mask
from reports.stats.design import UNCOVERED, Design

HEAVIEST = 1e9


def weight_in(text: str, where: str) -> float:
    """An empty cell is a weight of 0."""
    weight = as_number(text) if text else 0.0
    if weight is None or not math.isfinite(weight) or not 0 <= weight <= HEAVIEST:
        raise UserError(
            f'{where} has the weight "{text[:40]}". A weight is a number from 0 to a billion, '
            "with a point for decimals: how many items the answer stands for."
        )
    return weight


def file_design(
    weights: Sequence[float], strata: Sequence[str], answered: Mask
) -> tuple[Design, list[str]]:
    """With the sentences that say how the weights were read. `strata` may be empty."""
    weight = np.array(weights, float)
    stratum = np.zeros(len(weight), np.int64)
    if strata:
        stratum = np.unique(strata, return_inverse=True)[1]
        stratum[(np.array(strata) == "") & (weight == 0)] = UNCOVERED
    if not (weight * answered).any():
        raise UserError("No item with a human answer has a weight above 0. Check the column.")
    if weight[~answered].all():  # The column gives every item the weight that it would have.
        weight *= answered
    items, total, least = int((stratum != UNCOVERED).sum()), weight.sum(), weight[weight > 0].min()
    if least >= 1 - 1e-9 and total >= items - 0.5:
        unlisted = total - items if total > items + 0.5 else 0
        said = f"Each weight is taken for a number of items, so the whole set has {total:,.0f}."
        return Design.of(weight, stratum, unlisted=unlisted), [said] * bool(unlisted)
    if rest := items - int((weight > 0).sum()):
        scaled = weight * items / total
        if scaled[weight > 0].min() < 1:  # No answer stands for less than its own item.
            scaled = (weight > 0) * (1 + weight * rest / total)
        said = f"The weights are scaled to add up to the file's {items:,} items."
        return Design.of(scaled, stratum), [said]
    weight /= least
    said = (
        "The weights are only relative. The smallest is taken for one item, so read the class "
        "rates under “Items like these”."
    )
    return Design.of(weight, stratum, unlisted=weight.sum() - items), [said]
