"""A figure with its interval and its n, or the reason why there is none."""

from dataclasses import dataclass
from typing import Any, Self

Z = 1.959963984540054  # Every interval is a two-sided 95% one.
SIGNIFICANT = 0.05


@dataclass(frozen=True)
class Estimate:
    value: float | None
    low: float | None
    high: float | None
    n: int
    undefined: str | None = None  # Completes "undefined, because…".

    @classmethod
    def of(cls, value: float, low: float, high: float, n: int) -> Self:
        """From numpy's numbers. The interval always holds the value."""
        return cls(float(value), float(min(low, value)), float(max(high, value)), int(n))

    @classmethod
    def missing(cls, reason: str, n: int = 0) -> Self:
        return cls(None, None, None, int(n), reason)

    @property
    def margin(self) -> float:
        """Half the interval's width."""
        return ((self.high or 0) - (self.low or 0)) / 2

    @property
    def excludes_zero(self) -> bool:
        return (self.low or 0) > 0 or (self.high or 0) < 0

    def as_json(self) -> dict[str, Any]:
        return dict(vars(self))
