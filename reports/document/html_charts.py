"""Charts as HTML and unstyled SVG, so that they follow the page's width, font and colours."""

import math
from collections.abc import Iterator

from markupsafe import Markup

from reports.document.axes import Axis
from reports.document.blocks import Bar, Figure, HeatMap, Intervals, Radars, Scatter, Tile
from reports.document.markup import tag

DENSE = 7  # With more columns than this, a heat map has small tiles and upright headings.


def intervals(chart: Intervals) -> Markup:
    axis = Axis.around(chart.drawn, chart.style)
    rows, group = [], ""
    if chart.headings:
        rows.append(tag("div.bar.headings", (tag("small", one) for one in chart.headings)))
    for bar in chart.bars:
        if bar.group != group:
            rows.append(tag("div.eyebrow", group := bar.group))
        rows.append(_bar(bar, axis))
    labels = zip(axis.ticks, axis.labels(), strict=True)
    ticks = [tag("text", label, x=_at(axis.place(tick)), y=14) for tick, label in labels]
    scale = tag("div.bar.axis", tag("div.ticks", tag("svg", ticks)), aria_hidden="true")
    return tag("div.intervals", rows, scale)


def _bar(bar: Bar, axis: Axis) -> Markup:
    figure, estimate = Figure(bar.estimate, axis.style), bar.estimate
    name = tag("span.name", bar.label)
    if estimate.value is None:
        return tag("div.bar", name, tag("span.why", str(figure)))
    marks = [
        tag("line.zero" if tick == 0 else "line.grid", x1=x, x2=x, y1=0, y2="100%")
        for tick in axis.ticks
        for x in [_at(axis.place(tick))]
    ]
    if estimate.low is not None and estimate.high is not None:
        low, high = _at(axis.place(estimate.low)), _at(axis.place(estimate.high))
        marks.append(tag("line.span", x1=low, x2=high, y1="50%", y2="50%"))
    if bar.expected is not None:
        x = _at(axis.place(bar.expected))
        marks.append(tag("line.expected", x1=x, x2=x, y1="20%", y2="80%"))
    marks.append(tag("circle", cx=_at(axis.place(estimate.value)), cy="50%", r=3.5))
    return tag(
        "div.bar.hollow" if bar.hollow else "div.bar",
        name,
        tag("svg", marks, aria_hidden="true"),
        tag("span.value", tag("b", figure.value), " ", tag("small", figure.interval)),
        title=f"n = {estimate.n:,}",
    )


def heat_map(chart: HeatMap) -> Markup:
    head = [
        tag("tr", tag("td"), tag("th.axis", chart.column_axis, colspan=len(chart.columns))),
        tag(
            "tr",
            tag("th.axis", chart.row_axis, scope="col"),
            (tag("th.column", tag("span", _words(name)), scope="col") for name in chart.columns),
        ),
    ]
    rows = (
        tag(
            "tr",
            tag("th", _words(name), scope="row"),
            map(_tile, tiles, (name == c for c in chart.columns)),
        )
        for name, tiles in zip(chart.rows, chart.tiles, strict=True)
    )
    kind = "table.heat.dense" if len(chart.columns) > DENSE else "table.heat"
    return tag("div.scroll", tag(kind, tag("thead", head), tag("tbody", rows)), tabindex=0)


def _words(name: str) -> list[str]:
    """A key that may break after each underscore."""
    *parts, last = name.split("_")
    return [*(text for part in parts for text in (f"{part}_", Markup("<wbr>"))), last]


def _tile(tile: Tile, same: bool) -> Markup:
    value, title = tile.value, None
    if isinstance(value, Figure):
        title = f"{value}, n = {value.estimate.n:,}"
        text = "–" if value.estimate.value is None else value.value
    else:
        text = f"{value:,}" if isinstance(value, int) else value
    content = [text, tag("small", tile.detail) if tile.detail else None]
    shade = min(max(math.ceil(tile.shade * 10), 0), 10)
    return tag(
        f"td.s{shade}" + (".same" if same and tile.value != "" else ""),
        tag("a", content, href=tile.link) if tile.link else content,
        title=title,
    )


def scatter(chart: Scatter) -> Markup:
    """Points are numbered, and named in a key: names beside close points would overlap."""
    across, up = Axis.around(p.x for p in chart.points), Axis.around(p.y for p in chart.points)
    marks, key = [], []
    for tick, label in zip(across.ticks, across.labels(), strict=True):
        x = _at(across.place(tick))
        marks.append(tag("line.grid", x1=x, x2=x, y1=0, y2="100%"))
        marks.append(tag("text", label, x=x, y="100%", dy=24))
    for tick, label in zip(up.ticks, up.labels(), strict=True):
        y = _at(1 - up.place(tick))
        marks.append(tag("line.grid", x1=0, x2="100%", y1=y, y2=y))
        marks.append(tag("text.left", label, x=-12, y=y, dy=4))
    dots = []
    for n, point in enumerate(chart.points, 1):
        rates = tag("small", f"{Figure(point.x).value}, {Figure(point.y).value}")
        lines = (line for one in chart.arrows if one.end == n - 1 for line in one.lines)
        changes = [tag("small.change", line) for line in lines]
        key.append(tag("li", point.label, " ", rates, changes))
        if point.x.value is None or point.y.value is None:
            continue
        x, y = _at(across.place(point.x.value)), _at(1 - up.place(point.y.value))
        for end in (point.x.low, point.x.high):
            if end is not None:
                marks.append(tag("line.span", x1=x, x2=_at(across.place(end)), y1=y, y2=y))
        for end in (point.y.low, point.y.high):
            if end is not None:
                marks.append(tag("line.span", x1=x, x2=x, y1=y, y2=_at(1 - up.place(end))))
        dots.append(tag("circle", tag("title", point.label), cx=x, cy=y, r=9))
        dots.append(tag("text.mark", str(n), x=x, y=y, dy=4))
    plot = [
        tag("div.axis", f"↑ {chart.y_axis}"),
        tag("div.plot", tag("svg", marks, _arrows(chart, across, up), dots, aria_hidden="true")),
        tag("div.axis.across", f"{chart.x_axis} →"),
    ]
    return tag("div.scatter", tag("div", plot), tag("ol", key))


def _arrows(chart: Scatter, across: Axis, up: Axis) -> Iterator[Markup]:
    places = [
        (_at(across.place(x.value or 0)), _at(1 - up.place(y.value or 0)))
        for _, x, y in chart.points
    ]
    if chart.arrows:  # The head stops at the edge of the point's circle.
        size = {"markerWidth": 10, "markerHeight": 10, "markerUnits": "userSpaceOnUse"}
        head = tag("path", d="M0 0 10 5 0 10z")
        yield tag("marker", head, id=f"{chart.key}-head", refX=19, refY=5, orient="auto", **size)
    for arrow in chart.arrows:
        if (start := places[arrow.start]) != (end := places[arrow.end]):
            ends = dict(zip(("x1", "y1", "x2", "y2"), (*start, *end), strict=True))
            yield tag("line.arrow", **ends, marker_end=f"url(#{chart.key}-head)")


def radars(chart: Radars) -> Markup:
    """Spokes are numbered clockwise, and named once in a key."""
    axis, count = Axis.around(chart.drawn), len(chart.spokes)

    def at(spoke: int, length: float) -> tuple[float, float]:
        angle = 2 * math.pi * spoke / count
        return round(80 * length * math.sin(angle), 1), round(-80 * length * math.cos(angle), 1)

    web = [tag("circle.grid", r=round(80 * axis.place(tick), 1)) for tick in axis.ticks[1:]]
    for n in range(count):
        web.append(tag("line.grid", x2=at(n, 1)[0], y2=at(n, 1)[1]))
        if n % math.ceil(count / 25) == 0:
            web.append(tag("text", str(n + 1), x=at(n, 1.14)[0], y=at(n, 1.14)[1], dy=4))
    charts = []
    for name, outlines in chart.charts.items():
        marks = []
        for style, (title, line) in enumerate(zip(chart.outlines, outlines, strict=True)):
            places = {
                n: at(n, axis.place(one.value))
                for n, one in enumerate(line)
                if one.value is not None
            }
            corners = " ".join(f"{x},{y}" for x, y in places.values())
            dots = [
                tag("circle", tag("title", about), cx=x, cy=y, r=1.5)
                for n, (x, y) in places.items()
                for about in [f"{title}, {chart.spokes[n]}: {Figure(line[n])}"]
            ]
            marks.append(tag(f"g.outline{style}", tag("polygon", points=corners), dots))
        drawing = tag("svg", web, marks, viewBox="-102 -102 204 204", aria_hidden="true")
        charts.append(tag("div", tag("b", name), drawing))
    legend = [tag(f"span.outline{n}", title) for n, title in enumerate(chart.outlines)]
    scale = tag("small", f"From 0 at the centre to {axis.labels()[-1]} at the outer ring")
    key = tag("ol", (tag("li", _words(spoke)) for spoke in chart.spokes))
    return tag("div.radars", tag("p", legend, scale), tag("div.charts", charts), key)


def _at(place: float) -> str:
    return f"{100 * place:z.2f}%"
