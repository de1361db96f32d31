"""A document as HTML: for a page of the site, or as one file that needs nothing else."""

from collections.abc import Callable
from importlib.resources import files

from markupsafe import Markup

from common.build import STAMP
from common.version import VERSION
from reports.document import html_charts
from reports.document.blocks import (
    Block,
    Cell,
    Document,
    Exhibit,
    Group,
    HeatMap,
    Intervals,
    Radars,
    SamplePlan,
    Table,
)
from reports.document.files import formats_of
from reports.document.markup import tag

Download = Callable[[str], str]  # From a file's name, such as "agreement.csv", to its address.
Button = Callable[[SamplePlan], Markup]  # What draws that sample.

_FORMAT_NAMES = {"tex": "LaTeX"}


def html_file(document: Document) -> str:
    sheets = (files("reports") / n for n in ("document/page.css", "static/reports/report.css"))
    styles = "".join(sheet.read_text(encoding="utf-8") for sheet in sheets)
    head = [
        Markup('<meta charset="utf-8">'),
        Markup('<meta name="viewport" content="width=device-width, initial-scale=1">'),
        tag("title", document.title),
        tag("style", Markup(styles)),
    ]
    main = tag(
        "main.report-file",
        tag("h1", document.title),
        tag("p.muted", document.subtitle),
        html_body(document),
        tag("p.small.muted", f"Made with Juryroom {VERSION}."),
    )
    page = tag("html", tag("head", head), tag("body", main), lang="en")
    return f"<!doctype html>\n{page}\n{STAMP}"


def html_body(
    document: Document, download: Download | None = None, button: Button | None = None
) -> Markup:
    """All but the title. A page that shows it needs `reports/report.css`."""
    findings = (
        tag("li", tag("strong", one.headline), " ", one.detail, action)
        for one in document.findings
        for action in [button(one.sample) if button and one.sample else None]
    )
    conditions = tag("p.conditions", document.conditions) if document.conditions else None
    overview = [_block(block, download) for block in document.overview]
    sections = document.sections
    return tag(
        "div.report",
        tag("ul.notice.warning", (tag("li", one) for one in document.warnings))
        if document.warnings
        else None,
        tag(
            "div.opening",
            tag("section.card", tag("h2", "Findings"), tag("ul.findings", findings), conditions),
            tag("div", overview) if overview else None,
        ),
        tag(
            "nav.tabs",
            (tag("a", s.title, href=f"#{s.key}") for s in sections),
            aria_label="Sections",
        )
        if len(sections) > 1
        else None,
        (
            tag("section", tag("h2", s.title, id=s.key), (_block(b, download) for b in s.blocks))
            for s in sections
        ),
    )


def _block(block: Block, download: Download | None) -> Markup:
    if isinstance(block, str):
        return tag("p.prose", block)
    if not isinstance(block, Group):
        return _exhibit(block, download)
    inner = [_block(one, download) for one in block.blocks]
    if block.folded:
        return tag("details", tag("summary", block.title), inner)
    return (tag("h3", block.title) if block.title else Markup()) + tag("div.beside", inner)


def _exhibit(exhibit: Exhibit, download: Download | None) -> Markup:
    if isinstance(exhibit, Table):
        kind, body = "figure.tabular", _table(exhibit)
    elif isinstance(exhibit, Intervals):
        kind, body = "figure", html_charts.intervals(exhibit)
    elif isinstance(exhibit, HeatMap):
        kind = "figure.full" if len(exhibit.columns) > html_charts.DENSE else "figure"
        body = html_charts.heat_map(exhibit)
    elif isinstance(exhibit, Radars):
        kind, body = "figure", html_charts.radars(exhibit)
    else:
        kind, body = "figure", html_charts.scatter(exhibit)
    notes = [tag("p", exhibit.note)] if exhibit.note else []
    if not isinstance(exhibit, Intervals):
        notes += [
            tag(
                "p",
                tag("sup", str(n)) if exhibit.table() is exhibit else "–",
                f" undefined, because {why}",
            )
            for n, why in enumerate(exhibit.table().reasons(), 1)
        ]
    links = download and [
        tag(
            "a",
            name,
            href=download(f"{exhibit.key}.{ending}"),
            aria_label=f"{name}: {exhibit.title}",
        )
        for ending in formats_of(exhibit)
        for name in [_FORMAT_NAMES.get(ending, ending.upper())]
    ]
    caption = tag(
        "figcaption", tag("span", exhibit.title), tag("span.files", links) if links else None
    )
    return tag(kind, caption, body, tag("div.notes", notes) if notes else None, id=exhibit.key)


def _table(table: Table) -> Markup:
    reasons = table.reasons()
    numeric = table.numeric
    head = (
        tag("th.number" if right else "th", name, scope="col") if name else tag("td")
        for name, right in zip(table.columns, numeric, strict=True)
    )
    rows = (
        tag(
            "tr",
            tag("th", str(row[0]), scope="row"),
            (_cell(*one, reasons) for one in zip(row[1:], numeric[1:], strict=True)),
        )
        for row in table.rows
    )
    whole = tag("table", tag("thead", tag("tr", head)), tag("tbody", rows))
    return tag("div.table.long" if len(table.rows) > 20 else "div.table", whole, tabindex=0)


def _cell(cell: Cell, right: bool, reasons: list[str]) -> Markup:
    if isinstance(cell, int):
        return tag("td.number", f"{cell:,}")
    if isinstance(cell, str):
        return tag("td.number" if right else "td.wide" if len(cell) > 40 else "td", cell)
    if why := cell.estimate.undefined:
        mark = tag("sup", str(reasons.index(why) + 1))
        return tag("td.number.muted", cell.value, mark, title=cell)
    interval = tag("small", cell.interval)
    return tag("td.number", cell.value, " ", interval, title=f"n = {cell.estimate.n:,}")
