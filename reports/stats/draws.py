"""From a study's history of random draws to one weight for each answer.

Three rules keep the estimates unbiased, whatever the history:

- An answer from before any draw could reach its item is known, and stands for itself alone.
- Otherwise an answer enters only if a draw picked its item, with 1 / the chance that one would.
- A draw whose items were chosen in view of earlier labels speaks only for items that no earlier
  draw speaks for.

These hold from whichever draw one starts, taking all answers before it as known. So the start
that promises the narrowest intervals is taken. That choice never looks at what the answers are.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reports.stats.arrays import Floats, Ints, Mask
from reports.stats.design import UNCOVERED, Design
from reports.stats.estimate import Z

MOST_STARTS = 8
FEWEST_EXPECTED = 5  # With fewer drawn items to expect, a cell may get none, and is pooled.


class RandomDraw(NamedTuple):
    """The arrays have one entry an item."""

    at: float
    stratum: Ints  # From 0, or -1 if the draw could not have picked the item.
    picked: Mask  # Only as far as people have got: a random part of each stratum.
    blind: bool = True  # Whether its items and strata were chosen without regard to labels.
    note: str = ""  # What must be assumed to use it.
    drawn: Mask | None = None  # All that a sample asked for, finished or not.


class _Chances(NamedTuple):
    chance: Floats
    sampled: Mask
    cell: Ints  # Equal for items that every draw treated alike.
    used: list[RandomDraw]


def weigh(draws: Sequence[RandomDraw], answered_at: Floats) -> tuple[Design, list[RandomDraw]]:
    """The design, and the draws that it rests on. `answered_at` is infinite for no answer."""
    draws = sorted(draws, key=lambda draw: draw.at)
    best = _chances(draws, answered_at, -np.inf)
    if (np.isfinite(answered_at) & ~best.sampled).any():
        starts = [*sorted({draw.at for draw in draws})[1:][-MOST_STARTS:], np.inf]
        for start in starts:
            best = min(best, _chances(draws, answered_at, start), key=_width)
    return _design(best), best.used


def _chances(draws: Sequence[RandomDraw], answered_at: Floats, start: float) -> _Chances:
    size = len(answered_at)
    chance, sampled, cell = np.zeros(size), np.zeros(size, bool), np.zeros(size, np.int64)
    used = []

    def take_as_known(before: float) -> None:
        known = (answered_at < before) & (chance == 0)
        chance[known], sampled[known] = 1, True

    take_as_known(start)
    for draw in (one for one in draws if one.at >= start):
        take_as_known(draw.at)
        if not draw.blind and (draw.stratum[~sampled] == 0).all():
            # A simple sample of all that are left is as good as one of all items.
            draw = draw._replace(stratum=np.zeros(size, np.int64), blind=True)
        frame = (draw.stratum >= 0) & (chance < 1 if draw.blind else chance == 0)
        if not frame.any():
            continue
        # Even before it has answers, a sample keeps its items from the main round.
        cell *= draw.stratum.max() + 2
        cell[frame] += draw.stratum[frame] + 1
        cell = np.unique(cell, return_inverse=True)[1]
        if (new := draw.picked & frame & ~sampled).any():
            chance[frame] = 1 - (1 - chance[frame]) * (1 - _shares(draw, frame, ~sampled))
            sampled |= new
            used.append(draw)
    take_as_known(np.inf)
    return _Chances(chance, sampled, cell, used)


def _shares(draw: RandomDraw, frame: Mask, fresh: Mask) -> Floats:
    """For each item of the frame, the share of its stratum's fresh items that the draw picked."""
    stratum, fresh = draw.stratum[frame], fresh[frame]
    picked = np.bincount(stratum, draw.picked[frame] & fresh)
    if draw.drawn is not None:
        drawn = np.bincount(stratum, draw.drawn[frame] & fresh)
        if ((picked == 0) & (drawn > 0)).any():  # People have not come to some strata yet.
            picked = drawn * picked.sum() / drawn.sum()
    shares: Floats = (picked / np.maximum(np.bincount(stratum, fresh), 1))[stratum]
    return shares


def _width(found: _Chances) -> float:
    """In items, about how wide the interval of a rate near a half would be."""
    covered = found.chance[found.chance > 0]
    variance = (1 / covered - 1).sum()
    effective = len(covered) ** 2 / variance if variance else np.inf
    unjudged = len(covered) - found.sampled.sum()
    # Items that nothing speaks for count double, as they narrow every claim besides.
    return float(2 * (len(found.chance) - len(covered)) + unjudged * Z / np.sqrt(effective + Z**2))


def _design(found: _Chances) -> Design:
    """Within a cell the drawn items are a simple random sample, whichever draws picked them."""
    chance, sampled = found.chance, found.sampled
    cell = np.where(chance == 1, 0, found.cell + 1)
    covered = chance > 0
    sizes, counts, expected = (np.bincount(cell, x) for x in (covered, sampled, chance))
    whole = (counts > 0) & ((expected >= FEWEST_EXPECTED) | np.isclose(expected, counts))
    weight = sampled * (sizes / np.maximum(counts, 1))[cell]
    covered &= (whole | (expected < FEWEST_EXPECTED))[cell]
    pooled = covered & ~whole[cell]
    beyond = np.where(pooled & sampled, 1 / np.where(covered, chance, 1) - 1, 0)
    if beyond.any():
        scaled = 1 + beyond * (pooled & ~sampled).sum() / beyond.sum()
        weight[pooled] = (sampled * scaled)[pooled]
    else:
        covered &= ~pooled
    stratum = np.full(len(cell), UNCOVERED)
    stratum[covered] = np.unique(cell[covered], return_inverse=True)[1]
    return Design.of(weight, stratum)
