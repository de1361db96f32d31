"""The arithmetic of an audit: its size, its sample, and the bound on a split's wrong answers."""

import hashlib
import heapq
from bisect import bisect_left
from collections.abc import Iterable
from fractions import Fraction
from math import comb

RISK = Fraction(1, 20)


def most_wrong(*, population: int, size: int, errors: int) -> int:
    """The exact 95% upper bound on wrong rows, given `errors` in a random sample of `size`."""
    counts = range(population + 1)
    return bisect_left(counts, True, key=lambda n: _ruled_out(population, n, size, errors)) - 1


def tolerated(population: int, target: float) -> int:
    """How many rows may be wrong. Floats would not do: for them 0.29 * 100 is less than 29."""
    return int(Fraction(str(target)) * population)


def sample_size(*, population: int, target: float, errors: int = 0) -> int | None:
    """The smallest sample that meets the target with this many errors, if any does."""
    limit = tolerated(population, target)
    if errors > limit:
        return None
    sizes = range(population + 1)
    return bisect_left(sizes, True, key=lambda n: _ruled_out(population, limit + 1, n, errors))


def draw(ids: Iterable[str], *, size: int, seed: int) -> list[str]:
    """A simple random sample that anyone can draw again, in any language."""
    return heapq.nsmallest(
        size, ids, key=lambda id: hashlib.sha256(f"{seed}/{id}".encode()).digest()
    )


def _ruled_out(population: int, wrong: int, size: int, errors: int) -> bool:
    """Whether so many wrong rows would show so few errors at most one time in twenty."""
    from scipy.stats import hypergeom

    chance = float(hypergeom.cdf(errors, population, wrong, size)) if size else 1.0
    if abs(chance - RISK) > 1e-9:
        return chance < RISK
    # Round numbers often give exactly 1/20, where rounding must not decide.
    ways = sum(comb(wrong, k) * comb(population - wrong, size - k) for k in range(errors + 1))
    return Fraction(ways, comb(population, size)) <= RISK
