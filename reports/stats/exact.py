"""Exact tests on a random sample of a finite set. Releases rest on them, so they never change."""

from fractions import Fraction
from math import ceil, comb

RISK = Fraction(1, 20)


def tolerated(population: int, target: float) -> int:
    """How many rows may be wrong. Floats would not do: for them 0.29 * 100 is less than 29."""
    return int(Fraction(str(target)) * population)


def ruled_out(population: int, wrong: int, size: int, errors: int) -> bool:
    """Whether so many wrong rows would show so few errors at most one time in twenty."""
    from scipy.stats import hypergeom

    chance = float(hypergeom.cdf(errors, population, wrong, size)) if size else 1.0
    if abs(chance - RISK) > 1e-9:
        return chance < RISK
    # Round numbers often give exactly 1/20, where rounding must not decide.
    ways = sum(comb(wrong, k) * comb(population - wrong, size - k) for k in range(errors + 1))
    return Fraction(ways, comb(population, size)) <= RISK


def rounded_up(share: float) -> str:
    """As a bound must be: to a tenth of a percent."""
    return f"{ceil(round(share * 1000, 9)) / 10:g}%"
