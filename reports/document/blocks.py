"""The parts of a document. All their strings are plain text, which each writer escapes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from reports.stats.estimate import Estimate

# 0.123 is "12.3%" as a share, "0.123" as a coefficient and "+12.3" as points of difference.
Style = Literal["share", "coefficient", "points"]

_NUMBER = re.compile(r"[-−+<\d][-\d.,e% ]*( \(.*\))?|–|")


def number(value: float, style: Style = "share") -> str:
    forms = {"share": f"{value:z.1%}", "coefficient": f"{value:z.3f}"}
    return forms.get(style, f"{100 * value:+z.1f}").replace("-", "−")


def p_value(p: float) -> str:
    return f"{p:.3f}" if p >= 0.001 else f"{p:.1e}" if p > 1e-99 else "< 1e-99"


@dataclass(frozen=True)
class Figure:
    estimate: Estimate
    style: Style = "share"

    @property
    def value(self) -> str:
        value = self.estimate.value
        return "undefined" if value is None else number(value, self.style)

    @property
    def interval(self) -> str:
        low, high = self.estimate.low, self.estimate.high
        if low is None or high is None:
            return ""
        if low == high:
            return "exact"
        return f"{number(low, self.style).removesuffix('%')} to {number(high, self.style)}"

    def __str__(self) -> str:
        if self.estimate.value is None:
            return f"undefined, because {self.estimate.undefined}"
        return f"{self.value} ({self.interval})" if self.interval else self.value


Cell = str | int | Figure


@dataclass(frozen=True)
class Table:
    key: str  # Unique in the document, and fit for a file's name.
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]  # The first cell names the row.
    note: str = ""

    def table(self) -> "Table":
        return self

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds numbers, and so is aligned to the right."""
        return [
            n > 0 and all(not isinstance(c, str) or bool(_NUMBER.fullmatch(c)) for c in cells)
            for n in range(len(self.columns))
            for cells in [[row[n] for row in self.rows]]
        ]

    def reasons(self) -> list[str]:
        """Why some figures are undefined. The writers make footnotes of these."""
        figures = (cell for row in self.rows for cell in row if isinstance(cell, Figure))
        return list(dict.fromkeys(filter(None, (one.estimate.undefined for one in figures))))


class Bar(NamedTuple):
    label: str
    estimate: Estimate
    group: str = ""  # A heading over the bars that follow each other with it.
    hollow: bool = False  # For a figure that is there for comparison.
    expected: float | None = None  # A value that the estimate is held against, drawn as a tick.


@dataclass(frozen=True)
class Intervals:
    """Estimates drawn on one axis."""

    key: str
    title: str
    bars: Sequence[Bar]
    style: Style = "share"
    note: str = ""
    headings: tuple[str, str] | None = None  # Over the labels, and over the estimates.

    @property
    def drawn(self) -> list[Estimate]:
        """All that the axis must hold."""
        ticks = [Estimate(x, x, x, 0) for bar in self.bars if (x := bar.expected) is not None]
        return [*(bar.estimate for bar in self.bars), *ticks]

    def table(self) -> Table:
        rows: list[list[Cell]] = [
            [": ".join(filter(None, [bar.group, bar.label])), Figure(bar.estimate, self.style)]
            for bar in self.bars
        ]
        return Table(self.key, self.title, self.headings or ["", "Estimate"], rows, self.note)


class Tile(NamedTuple):
    value: Cell
    shade: float  # From 0 to 1.
    detail: str = ""  # In small print under the value.
    link: str = ""


@dataclass(frozen=True)
class HeatMap:
    key: str
    title: str
    row_axis: str
    column_axis: str
    rows: Sequence[str]
    columns: Sequence[str]
    tiles: Sequence[Sequence[Tile]]
    note: str = ""

    def table(self) -> Table:
        corner = f"{self.row_axis} ↓ / {self.column_axis} →"
        rows = [
            [name, *(tile.value for tile in tiles)]
            for name, tiles in zip(self.rows, self.tiles, strict=True)
        ]
        return Table(self.key, self.title, [corner, *self.columns], rows, self.note)


class Point(NamedTuple):
    label: str
    x: Estimate
    y: Estimate


class Arrow(NamedTuple):
    """From one point to another, by their places in the list, with the change along each axis."""

    start: int
    end: int
    x: Estimate
    y: Estimate

    @property
    def lines(self) -> list[str]:
        across, up = (Figure(change, "points") for change in (self.x, self.y))
        return [f"→ {across} from no. {self.start + 1}", f"↑ {up}"]


@dataclass(frozen=True)
class Scatter:
    """One share against another, each with its interval."""

    key: str
    title: str
    x_axis: str
    y_axis: str
    points: Sequence[Point]
    note: str = ""
    arrows: Sequence[Arrow] = ()

    def table(self) -> Table:
        rows: list[list[Cell]] = [[p.label, Figure(p.x), Figure(p.y)] for p in self.points]
        return Table(self.key, self.title, ["", self.x_axis, self.y_axis], rows, self.note)


@dataclass(frozen=True)
class Radars:
    """Small charts with the same spokes and scale. Each has one outline, or two, of shares."""

    key: str
    title: str
    headings: tuple[str, str]  # What the charts are of, and what the spokes are.
    spokes: Sequence[str]
    outlines: Sequence[str]
    charts: Mapping[str, Sequence[Sequence[Estimate]]]  # By outline, and then by spoke.
    note: str = ""

    @property
    def drawn(self) -> list[Estimate]:
        """All that the scale must hold."""
        values = [x.value or 0 for its in self.charts.values() for line in its for x in line]
        return [Estimate(x, x, x, 0) for x in (0, *values)]

    def table(self) -> Table:
        rows: list[list[Cell]] = [
            [name, spoke, *map(Figure, figures)]
            for name, outlines in self.charts.items()
            for spoke, *figures in zip(self.spokes, *outlines, strict=True)
        ]
        return Table(self.key, self.title, [*self.headings, *self.outlines], rows, self.note)


Chart = Intervals | HeatMap | Scatter | Radars
Exhibit = Table | Chart


@dataclass(frozen=True)
class Group:
    """Blocks side by side where there is room, or with `folded` behind their title."""

    blocks: Sequence["Block"]
    title: str = ""
    folded: bool = False


Block = str | Exhibit | Group  # A string is a paragraph.


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    blocks: Sequence[Block]


class SamplePlan(NamedTuple):
    """A sample that would settle what a finding leaves open. The site has a button for it."""

    size: int
    labels: int
    where: tuple[str, ...] = ()  # Conditions beside those of the document's own selection.
    by_verdict: bool = False  # With as many items of each verdict.


class Finding(NamedTuple):
    headline: str
    detail: str = ""
    sample: SamplePlan | None = None

    def __str__(self) -> str:
        return f"{self.headline} {self.detail}".strip()


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    findings: Sequence[Finding]
    sections: Sequence[Section]
    warnings: Sequence[str] = ()
    overview: Sequence[Block] = ()  # Shown beside the findings.
    stamp: str = ""  # A few words that every table and chart carries when it leaves the document.
    conditions: str = ""  # What was scored, and how. Every table and chart carries that too.
    variant: str = ""  # Tells its files and labels from those of other choices. Fit for a name.

    def exhibits(self) -> Iterator[Exhibit]:
        for blocks in (self.overview, *(section.blocks for section in self.sections)):
            yield from _exhibits(blocks)


def _exhibits(blocks: Sequence[Block]) -> Iterator[Exhibit]:
    for block in blocks:
        if isinstance(block, Group):
            yield from _exhibits(block.blocks)
        elif not isinstance(block, str):
            yield block
