"""The arithmetic of an audit: its size, its sample, and the bound on a split's wrong answers."""

import hashlib
import heapq
from bisect import bisect_left
from collections.abc import Iterable

from reports.stats.exact import ruled_out, tolerated


def most_wrong(*, population: int, size: int, errors: int) -> int:
    """The exact 95% upper bound on wrong rows, given `errors` in a random sample of `size`."""
    counts = range(population + 1)
    return bisect_left(counts, True, key=lambda n: ruled_out(population, n, size, errors)) - 1


def sample_size(*, population: int, target: float, errors: int = 0) -> int | None:
    """The smallest sample that meets the target with this many errors, if any does."""
    limit = tolerated(population, target)
    if errors > limit:
        return None
    sizes = range(population + 1)
    return bisect_left(sizes, True, key=lambda n: ruled_out(population, limit + 1, n, errors))


def draw(ids: Iterable[str], *, size: int, seed: int) -> list[str]:
    """A simple random sample that anyone can draw again, in any language."""
    return heapq.nsmallest(
        size, ids, key=lambda id: hashlib.sha256(f"{seed}/{id}".encode()).digest()
    )
