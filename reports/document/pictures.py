"""Charts as SVG and PDF files for papers. Importing this takes a second or two."""

import io
import math
import textwrap
import threading
import warnings
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure as Canvas

from common.text import printable
from reports.document.axes import Axis
from reports.document.blocks import Chart, Figure, HeatMap, Intervals, Radars, Scatter
from reports.stats.estimate import Estimate

ACCENT, SECOND, MUTED, LINE = "#3f51c4", "#b02a2a", "#5a6072", "#e0e2e9"

_SETTINGS: Any = {
    "text.parse_math": False,  # A name with $ in it stays text.
    "font.size": 9,
    "svg.fonttype": "none",
    "svg.hashsalt": "juryroom",
    "pdf.fonttype": 42,
    "axes.axisbelow": True,
    "grid.color": LINE,
}
_ARROW = {"arrowstyle": "-|>", "color": "black", "shrinkA": 6, "shrinkB": 6}
_settings_lock = threading.Lock()  # matplotlib's settings are the whole process's.


def picture(chart: Chart, ending: str, conditions: str = "") -> bytes:
    with _settings_lock, matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        canvas = Canvas()
        axes = canvas.add_axes((0, 0, 1, 1))
        if isinstance(chart, Intervals):
            size = _intervals(axes, chart)
        elif isinstance(chart, HeatMap):
            size = _heat_map(axes, chart)
        elif isinstance(chart, Radars):
            size = _radars(axes, chart)
        else:
            size = _scatter(axes, chart)
        canvas.set_size_inches(size)
        axes.set_title(textwrap.fill(printable(chart.title), 70), fontweight="bold", pad=10)
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0, pad=6)
        if conditions:
            _small_print(canvas, axes, conditions)
        file = io.BytesIO()
        undated = {"Date" if ending == "svg" else "CreationDate": None}
        canvas.savefig(file, format=ending, bbox_inches="tight", metadata=undated)
    return file.getvalue()


def _small_print(canvas: Canvas, axes: Axes, text: str) -> None:
    """Under all that is drawn, and as wide as that."""
    drawn = axes.get_tightbbox()
    assert drawn
    left, bottom = canvas.transFigure.inverted().transform((drawn.x0, drawn.y0 - canvas.dpi / 8))
    lines = textwrap.fill(printable(text), max(round(20 * drawn.width / canvas.dpi), 60))
    canvas.text(left, bottom, lines, va="top", size=6.5, color=MUTED)


def _name(text: str) -> str:
    text = printable(" ".join(text.split()))
    return text if len(text) <= 60 else f"{text[:59]}…"


def _ends(estimate: Estimate) -> list[float]:
    return [end for end in (estimate.low, estimate.high) if end is not None]


def _intervals(axes: Axes, chart: Intervals) -> tuple[float, float]:
    axis = Axis.around(chart.drawn, chart.style)
    for y, bar in enumerate(chart.bars):
        colour, ends = MUTED if bar.hollow else ACCENT, _ends(bar.estimate)
        if bar.estimate.value is not None:
            axes.plot(ends, [y] * len(ends), color=colour, linewidth=2, clip_on=False)
            face = "white" if bar.hollow else colour
            axes.plot(bar.estimate.value, y, "o", color=colour, mfc=face, clip_on=False)
        if bar.expected is not None:
            axes.plot(bar.expected, y, "|", color="black", markersize=10, clip_on=False)
        text = str(Figure(bar.estimate, chart.style))
        axes.text(1.04, y, text, va="center", transform=axes.get_yaxis_transform())
    axes.set_yticks(range(len(chart.bars)), [_name(str(row[0])) for row in chart.table().rows])
    axes.set_xticks(axis.ticks, axis.labels())
    axes.set(xlim=(axis.ticks[0], axis.ticks[-1]), ylim=(len(chart.bars) - 0.4, -0.6))
    if chart.headings:
        axes.set(ylabel=chart.headings[0], xlabel=chart.headings[1])
    axes.grid(axis="x")
    return 3.4, 0.28 * len(chart.bars) + 0.1


def _heat_map(axes: Axes, chart: HeatMap) -> tuple[float, float]:
    shades = [[tile.shade for tile in tiles] for tiles in chart.tiles]
    colours = LinearSegmentedColormap.from_list("", ["#f7f7f9", ACCENT])
    axes.pcolormesh(shades, cmap=colours, vmin=0, vmax=1, edgecolor="white")
    dense = len(chart.columns) > 7
    for y, tiles in enumerate(chart.tiles):
        for x, tile in enumerate(tiles):
            if dense and not tile.value:
                continue
            text = tile.value.value if isinstance(tile.value, Figure) else str(tile.value)
            text = "–" if text == "undefined" else _name(text)
            text += f"\n{_name(tile.detail)}" if tile.detail and not dense else ""
            ink = "white" if tile.shade > 0.65 else "black"
            size = 7 if dense else 9
            axes.text(x + 0.5, y + 0.5, text, ha="center", va="center", color=ink, size=size)
    across, down = ([n + 0.5 for n in range(len(x))] for x in (chart.columns, chart.rows))
    axes.set_xticks(across, map(_name, chart.columns), rotation=40, ha="right")
    axes.set_yticks(down, map(_name, chart.rows))
    axes.set(xlabel=_name(chart.column_axis), ylabel=_name(chart.row_axis))
    axes.invert_yaxis()
    width, height = (0.42, 0.28) if dense else (0.95, 0.55)
    return width * len(chart.columns), height * len(chart.rows)


def _scatter(axes: Axes, chart: Scatter) -> tuple[float, float]:
    across, up = Axis.around(p.x for p in chart.points), Axis.around(p.y for p in chart.points)
    for n, (_label, x, y) in enumerate(chart.points, 1):
        if x.value is None or y.value is None:
            continue
        axes.plot(_ends(x), [y.value] * len(_ends(x)), color=MUTED, linewidth=1)
        axes.plot([x.value] * len(_ends(y)), _ends(y), color=MUTED, linewidth=1)
        axes.plot(x.value, y.value, "o", color=ACCENT, markersize=12, clip_on=False, zorder=3)
        axes.text(
            x.value, y.value, str(n), ha="center", va="center_baseline", color="white", size=7
        )
    names = [f"{n}  {_name(point.label)}" for n, point in enumerate(chart.points, 1)]
    for arrow in chart.arrows:
        ends = chart.points[arrow.start], chart.points[arrow.end]
        start, end = ((x.value or 0, y.value or 0) for _, x, y in ends)
        axes.annotate("", end, start, arrowprops=_ARROW, zorder=2.5)
        names[arrow.end] += "".join(f"\n{line}" for line in arrow.lines)
    key = "\n".join(names)
    axes.text(1.06, 1, key, va="top", linespacing=1.5, transform=axes.transAxes)
    axes.set_xticks(across.ticks, across.labels())
    axes.set_yticks(up.ticks, up.labels())
    axes.set(xlim=(across.ticks[0], across.ticks[-1]), ylim=(up.ticks[0], up.ticks[-1]))
    axes.set(xlabel=_name(chart.x_axis), ylabel=_name(chart.y_axis))
    axes.grid()
    return 4.2, 3.4


def _radars(axes: Axes, chart: Radars) -> tuple[float, float]:
    axis, count = Axis.around(chart.drawn), len(chart.spokes)
    across = min(len(chart.charts), 4)
    down = math.ceil(len(chart.charts) / across)
    angles = [2 * math.pi * n / count for n in range(count)]
    for n, (name, outlines) in enumerate(chart.charts.items()):
        row, column = divmod(n, across)
        box = ((column + 0.15) / across, 1 - (row + 0.9) / down, 0.7 / across, 0.7 / down)
        radar: Any = axes.inset_axes(box, polar=True)
        radar.set(theta_zero_location="N", theta_direction=-1, ylim=(0, axis.ticks[-1]))
        radar.set_title(textwrap.fill(_name(name), 28), size=8)
        radar.set_xticks(angles, range(1, count + 1))
        radar.set_yticks(axis.ticks[1:], [])
        radar.tick_params(labelsize=6 if count < 25 else 4, pad=-3, labelcolor=MUTED)
        radar.spines["polar"].set_color(LINE)
        for title, line, colour, dashes in zip(
            chart.outlines, outlines, (ACCENT, SECOND), ("-", "--"), strict=False
        ):
            corners = [
                (a, x.value) for a, x in zip(angles, line, strict=True) if x.value is not None
            ]
            closed = [*zip(*corners, *corners[:1], strict=True)] or [(), ()]
            radar.plot(*closed, dashes, color=colour, marker=".", label=title, clip_on=False)
            radar.fill(*closed, color=colour, alpha=0.16)
    scale = f"The outer ring is {axis.labels()[-1]}"
    lines, titles = radar.get_legend_handles_labels()
    axes.legend(lines, titles, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, title=scale)
    key = "\n".join(f"{n}  {_name(spoke)}" for n, spoke in enumerate(chart.spokes, 1))
    axes.text(1.02, 1, key, va="top", linespacing=1.4, size=8, transform=axes.transAxes)
    axes.set(xticks=[], yticks=[])
    return 2.1 * across, 2.1 * down
