"""Cohen's κ between two raters."""

from typing import NamedTuple

import numpy as np

from reports.stats.arrays import Floats, Ints
from reports.stats.estimate import Estimate, Z


class Weighted(NamedTuple):
    """What is needed beside a table whose cells are sums of unequal weights."""

    n: int
    squares: Floats  # The same table, of squared weights.
    steps: Floats  # For each column, what one more item in it would weigh.


def cross_table(rows: Ints, columns: Ints, classes: int) -> Ints:
    """Classes × (classes + 1) counts, the last column for FAILED. Other pairs are left out."""
    kept = (rows >= 0) & (columns >= -1)
    cells = rows[kept] * (classes + 1) + columns[kept] % (classes + 1)
    return np.bincount(cells, minlength=classes * (classes + 1)).reshape(classes, classes + 1)


def cohen_kappa(
    table: Ints | Floats,
    *,
    scale: Floats | None = None,
    effect: float = 1,
    empty: str = "they answered no item in common",
    weighted: Weighted | None = None,
) -> Estimate:
    """κ of a square table; with `scale`, linearly weighted over all the scale's points.

    The interval is the large-sample one of the table with two pseudo-items, one agreeing and one
    not. The table's own interval has no width when the raters never differ.
    """
    if not (n := weighted.n if weighted else int(table.sum())):
        return Estimate.missing(empty)
    used = (table.sum(axis=0) + table.sum(axis=1)) > 0
    if used.sum() < 2:
        return Estimate.missing("both sides gave one and the same answer throughout", n)
    same = np.eye(len(table))
    credit = same if scale is None else 1 - np.abs(scale[:, None] - scale) / np.ptp(scale)
    agreeing, differing = same * used, np.outer(used, used) * (1 - same)
    pseudo = effect * (agreeing / agreeing.sum() + differing / differing.sum())
    if weighted:  # A heavy stratum's errors may all be missing, so each column gets its own.
        pseudo = effect * 2 * (agreeing + differing / (used.sum() - 1)) / used.sum()
    squares, steps = (weighted.squares, weighted.steps) if weighted else (table, 1)
    centre, error = kappa_and_error(table + pseudo * steps, credit, squares + pseudo * steps**2)
    error *= effect**0.5
    value, _ = kappa_and_error(table.astype(float), credit)
    if weighted:  # Those pseudo-items may outweigh the light ones, and so must only widen it.
        _, own = kappa_and_error(table.astype(float), credit, weighted.squares)
        low = min(centre - Z * error, value - Z * own * effect**0.5)
        high = max(centre + Z * error, value + Z * own * effect**0.5)
        return Estimate.of(value, max(low, -1), min(high, 1), n)
    return Estimate.of(value, max(centre - Z * error, -1), min(centre + Z * error, 1), n)


def kappa_and_error(
    table: Floats, credit: Floats, squares: Floats | None = None
) -> tuple[float, float]:
    """Weighted κ, and its standard error after Fleiss, Cohen and Everitt.

    If the cells are sums of items' weights, `squares` has the sums of their squares.
    """
    n = table.sum()
    rows, columns = table.sum(axis=1) / n, table.sum(axis=0) / n
    chance = rows @ credit @ columns
    kappa = ((table * credit).sum() / n - chance) / (1 - chance)
    influence = credit - ((credit @ columns)[:, None] + rows @ credit) * (1 - kappa)
    influence -= kappa - chance * (1 - kappa)
    variance = ((table if squares is None else squares) * influence**2).sum()
    return float(kappa), float(np.sqrt(variance) / n / (1 - chance))
