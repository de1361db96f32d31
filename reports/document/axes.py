"""Round ends and ticks for a chart's axis."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from reports.document.blocks import Style
from reports.stats.estimate import Estimate


@dataclass(frozen=True)
class Axis:
    ticks: list[float]
    style: Style

    @classmethod
    def around(cls, estimates: Iterable[Estimate], style: Style = "share") -> Self:
        ends = [x for one in estimates for x in (one.value, one.low, one.high) if x is not None]
        ends += [0] if style == "points" else []
        low, high = min(ends, default=0), max(ends, default=1)
        for step in (0.01, 0.02, 0.05, 0.1, 0.2, 0.25, 0.5, 1, 2, 5, 10, 20):
            first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
            if last - first <= 5:
                break
        if first == last:
            first, last = (first - 1, last) if first else (0, 1)
        return cls([n * step for n in range(first, last + 1)], style)

    def place(self, value: float) -> float:
        """From 0 at the first tick to 1 at the last."""
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])

    def labels(self) -> list[str]:
        times = 1 if self.style == "coefficient" else 100
        unit = "%" if self.style == "share" else ""
        return [f"{round(tick * times, 2):g}{unit}".replace("-", "−") for tick in self.ticks]
