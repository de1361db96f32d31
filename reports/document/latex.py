"""Tables as LaTeX that fits the page of `article`, and needs no package but booktabs.

A table is set on one line a row if there is room. Otherwise intervals go under their figures and
text is wrapped. What is still too wide or too long is continued in further floats.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from common.text import printable
from reports.document.blocks import Cell, Figure, Table

# In points, a little less than the page's 345 by 550.
WIDTH, HEIGHT = 340, 500
GAP, LINE = 8, 11
MOST_FLOATS = 8  # Then a new page is forced, as LaTeX holds only so many floats back.
NARROWEST_TEXT, LONGEST_WORD = 60, 14
_RAGGED = r"\rightskip=0pt plus 1fil\relax "
_SCRIPT = 0.87  # The width of \scriptsize beside \small.
# Points at \small. Others are taken to be as wide as the widest.
_WIDTHS = {
    **dict.fromkeys(".,:;!il'’[]", 2.6),
    **dict.fromkeys(" -fjIrst()", 3.7),
    **dict.fromkeys("0123456789acegoz/*?$_“”–", 4.7),
    **dict.fromkeys("bdhknpquvxyJS", 5.2),
    **dict.fromkeys("ABCDEFGHKLNOPQRTUVXYZw+−<>=&", 7.3),
    **dict.fromkeys("m%#", 7.8),
}
_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # After \\ these would be its arguments.
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "α": r"$\alpha$",
    "ε": r"$\varepsilon$",
    "κ": r"$\kappa$",
    "ρ": r"$\rho$",
    "−": "$-$",
    "×": r"$\times$",
    "±": r"$\pm$",
    "≥": r"$\geq$",
    "→": r"$\rightarrow$",
    "↓": r"$\downarrow$",
}


class _Column(NamedTuple):
    at: int  # Its place in the table.
    width: float
    right: bool


def as_latex(table: Table, *, label: str = "", conditions: str = "") -> str:
    reasons = [f"Undefined, because {why}." for why in table.reasons()]
    title = table.title + "." * (not table.title.endswith("?"))
    caption = " ".join(filter(None, [title, table.note, *reasons, conditions]))
    cells = [[row[n] for row in table.rows] for n in range(len(table.columns))]
    natural = [
        max(map(_width, [name, *its])) for name, its in zip(table.columns, cells, strict=True)
    ]
    roomy = sum(natural) + GAP * len(natural) <= WIDTH
    columns = [
        _Column(n, natural[n] if roomy else _least(table.columns[n], cells[n]), right)
        for n, right in enumerate(table.numeric)
    ]
    lines = [r"% Needs \usepackage{booktabs}"]
    for panel in _panels(columns):
        panel = _stretched(panel, natural)
        for rows in _pages(table, panel, roomy, _lines(caption, WIDTH / 1.15) + 3):
            first = not (floats := lines.count(r"\end{table}"))
            lines += [r"\begin{table}[htbp]", r"\centering\small"]
            lines += [] if first else [r"\addtocounter{table}{-1}"]
            said = caption if first else f"{title} Continued. {conditions}"
            # Ragged, since a justified line that holds long names may stick out.
            lines.append(rf"\caption[{{{_escaped(table.title)}}}]{{{_RAGGED}{_escaped(said)}}}")
            lines += [rf"\label{{tab:{label or table.key}}}"] if first else []
            lines += [*_tabular(table, panel, rows, roomy), r"\end{table}"]
            if floats % MOST_FLOATS == MOST_FLOATS - 1:
                lines.append(r"\clearpage")
    return "\n".join(lines) + "\n"


def _width(cell: Cell, stacked: bool = False) -> float:
    if not isinstance(cell, Figure):
        text = f"{cell:,}" if isinstance(cell, int) else cell
        return sum(_WIDTHS.get(sign, 10) for sign in text)
    parts = [_width(cell.value), _SCRIPT * _width(f" ({cell.interval})") if cell.interval else 0]
    return max(parts) if stacked else sum(parts)


def _least(name: str, cells: Sequence[Cell]) -> float:
    """The width that a column needs if its text is wrapped."""
    texts = [cell for cell in cells if isinstance(cell, str)]
    pieces = [piece for text in (name, *texts) for word in text.split() for piece in _pieces(word)]
    others = [cell for cell in cells if not isinstance(cell, str)]
    unbroken = max((_width(one, stacked=True) for one in (*pieces, *others)), default=0)
    return max(unbroken, min(max(map(_width, texts), default=0), NARROWEST_TEXT))


def _pieces(word: str) -> list[str]:
    """The parts of a word, between which a line may break. A short word is one part."""
    if _width(word) <= NARROWEST_TEXT:
        return [word]
    return re.findall(rf"[^_/]{{0,{LONGEST_WORD - 1}}}(?:.|$)", word)[:-1] or [word]


def _panels(columns: list[_Column]) -> Iterator[list[_Column]]:
    """As many columns at a time as fit, each time after those that name the rows."""
    named = max(len(list(takewhile(lambda column: not column.right, columns[:3]))), 1)
    while named > 1 and sum(one.width + GAP for one in columns[:named]) > 0.6 * WIDTH:
        named -= 1
    panel = columns[:named]
    for column in columns[named:]:
        if sum(one.width + GAP for one in (*panel, column)) > WIDTH and panel[named:]:
            yield panel
            panel = columns[:named]
        panel = [*panel, column]
    yield panel


def _stretched(panel: list[_Column], natural: list[float]) -> list[_Column]:
    """With the spare width shared among the columns that would be wrapped."""
    spare = WIDTH - sum(column.width + GAP for column in panel)
    wishes = [(natural[c.at] - c.width) * (0.25 if c.right else 1) for c in panel]
    share = min(spare / sum(wishes), 1) if sum(wishes) > 0 else 0
    return [c._replace(width=c.width + share * x) for c, x in zip(panel, wishes, strict=True)]


def _lines(cell: Cell, width: float) -> int:
    if not isinstance(cell, str):
        return 2 if isinstance(cell, Figure) else 1
    lines, used = 1, 0.0
    for piece in (piece for word in cell.split() for piece in _pieces(word)):
        if used and used + _width(piece) > width:
            lines, used = lines + 1, 0
        used += _width(f"{piece} ")
    return lines


def _pages(
    table: Table, panel: list[_Column], roomy: bool, above: int
) -> Iterator[list[Sequence[Cell]]]:
    def height(row: Sequence[Cell]) -> int:
        return 1 if roomy else max(_lines(row[column.at], column.width) for column in panel)

    room = HEIGHT / LINE - 1.1 * above - height(table.columns)
    page: list[Sequence[Cell]] = []
    used = 0
    for row in table.rows:
        if page and used + height(row) > room:
            yield page
            page, used = [], 0
        page.append(row)
        used += height(row)
    yield page


def _tabular(
    table: Table, panel: list[_Column], rows: list[Sequence[Cell]], roomy: bool
) -> list[str]:
    def line(row: Sequence[Cell], place: str) -> str:
        cells = (_cell(row[c.at], None if roomy else c, place) for c in panel)
        return " & ".join(cells) + r" \\"

    aligned = "".join("r" if column.right else "l" for column in panel)
    return [
        rf"\setlength{{\tabcolsep}}{{{GAP // 2}pt}}",
        rf"\begin{{tabular}}{{{aligned}}}",
        *(r"\toprule", line(table.columns, "b"), r"\midrule"),
        *(line(row, "t") for row in rows),
        *(r"\bottomrule", r"\end{tabular}"),
    ]


def _cell(cell: Cell, narrow: _Column | None, place: str) -> str:
    if isinstance(cell, int):
        return f"{cell:,}"
    if isinstance(cell, str):
        if narrow is None or _width(cell) <= narrow.width:
            return _escaped(cell)
        side = r"\raggedleft" if narrow.right else r"\raggedright"
        return rf"\parbox[{place}]{{{narrow.width:.1f}pt}}{{{side}\strut {_escaped(cell)}\strut}}"
    if not cell.interval:
        return _escaped(cell.value)
    parts = [_escaped(cell.value), rf"{{\scriptsize({_escaped(cell.interval)})}}"]
    if narrow is None:
        return " ".join(parts)
    return r"\begin{tabular}[t]{@{}r@{}}" + r"\\".join(parts) + r"\end{tabular}"


def _escaped(text: str) -> str:
    """A long word may break after an underscore or a slash, or anywhere if it has none."""
    words = []
    for word in printable(" ".join(text.split())).split(" "):
        escaped = ("".join(_LATEX.get(sign, sign) for sign in piece) for piece in _pieces(word))
        words.append(r"\allowbreak{}".join(escaped))
    return " ".join(words)
