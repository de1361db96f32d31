"""Tables as CSV."""

import csv
import io
from collections.abc import Mapping
from dataclasses import replace

from common.text import inert
from reports.document.blocks import Cell, Figure, Table

_PARTS = ["", " low", " high", " n"]


def as_csv(table: Table, more: Mapping[str, str]) -> str:
    """Figures are unrounded, in four columns each. An undefined one gives its reason.

    `more` has further columns, each with one text for every row. An empty one is left out.
    """
    more = {name: text for name, text in more.items() if text}
    rows = [[*row, *more.values()] for row in table.rows]
    table = replace(table, columns=[*table.columns, *more], rows=rows)
    figures = [
        any(isinstance(row[n], Figure) for row in table.rows) for n in range(len(table.columns))
    ]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(
        inert(name + part)
        for name, wide in zip(table.columns, figures, strict=True)
        for part in (_PARTS if wide else [""])
    )
    for row in table.rows:
        writer.writerow(x for one in zip(row, figures, strict=True) for x in _fields(*one))
    return text.getvalue()


def _fields(cell: Cell, wide: bool) -> list[object]:
    if isinstance(cell, Figure):
        one = cell.estimate
        return [str(cell) if one.value is None else one.value, one.low, one.high, one.n]
    return [inert(cell) if isinstance(cell, str) else cell, *([None] * 3 if wide else [])]
