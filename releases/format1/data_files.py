"""A split's rows as JSON Lines, Parquet and CSV, with one name and one type for each column."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from annotate.rubric import Rubric
from common.text import cell_text, inert
from releases.format1.manifest import Column, ColumnType

FORMATS = ("jsonl", "parquet", "csv")
Row = dict[str, Any]


def json_line(value: Any) -> str:
    """One line even for readers that also break lines at U+0085, U+2028 and U+2029."""
    text = to_json(value).decode()
    if not text.isascii():
        for mark in "\x85\u2028\u2029":
            text = text.replace(mark, f"\\u{ord(mark):04x}")
    return text + "\n"


def type_of(value: object) -> ColumnType:
    if isinstance(value, bool):
        return "bool"
    if isinstance(value, int) and abs(value) < 2**63:
        return "int64"
    if isinstance(value, float):
        return "float64"
    if isinstance(value, list) and all(isinstance(one, str) for one in value):
        return "list"
    return "string"


def plan_columns(
    rubric: Rubric, *, meta: Mapping[str, set[ColumnType]], responses: bool, turns: bool
) -> list[Column]:
    """`meta` gives the types that occur in each metadata column. A mixed one becomes text."""
    fixed = ["id", "prompt", *["response"] * responses, *["turns"] * turns]
    taken = {*fixed, "response", "label_source"}

    def free(name: str, prefix: str, others: Iterable[str]) -> str:
        if name in taken or not name:
            while (name := prefix + name) in taken or name in others:
                pass
        taken.add(name)
        return name

    keys = [question.key for question in rubric.with_options]
    answers = [
        Column(
            name=free(question.key, "answer_", keys),
            holds="answer",
            key=question.key,
            type="string" if question.picks_one else "list",
        )
        for question in rubric.with_options
    ]
    metadata = [
        Column(
            name=free(key, "meta_", meta),
            holds="meta",
            key=key,
            type=next(iter(types)) if len(types) == 1 else "string",
        )
        for key, types in meta.items()
    ]
    own = [Column(name=name, holds="item", key=name, type="string") for name in fixed]
    source = Column(name="label_source", holds="item", key="label_source", type="string")
    return [*own, *metadata, *answers, source]


def make_row(columns: Sequence[Column], **parts: Mapping[str, Any]) -> Row:
    """A row from its `item`, `meta` and `answer` parts."""
    row = {}
    for column in columns:
        value = parts[column.holds].get(column.key)
        if column.type == "string" and not (value is None or isinstance(value, str)):
            value = cell_text(value)
        row[column.name] = value
    return row


def csv_cells(values: Iterable[Any]) -> list[str]:
    return [inert(value) if isinstance(value, str) else cell_text(value) for value in values]


def arrow_schema(columns: Sequence[Column]) -> Any:
    import pyarrow

    return pyarrow.schema(
        (c.name, pyarrow.list_(pyarrow.string()) if c.type == "list" else c.type) for c in columns
    )


class SplitWriter(ExitStack):
    """Writes `data/SPLIT.*` a batch at a time."""

    def __init__(self, folder: Path, split: str, columns: Sequence[Column]) -> None:
        from pyarrow.parquet import ParquetWriter

        super().__init__()
        lines, table, sheet = (folder / "data" / f"{split}.{ending}" for ending in FORMATS)
        self._schema = arrow_schema(columns)
        self._lines = self.enter_context(lines.open("wb"))
        self._table = self.enter_context(
            ParquetWriter(self.enter_context(table.open("wb")), self._schema)
        )
        self._sheet = csv.writer(self.enter_context(sheet.open("w", encoding="utf-8", newline="")))
        self._sheet.writerow(csv_cells(column.name for column in columns))

    def write(self, rows: Sequence[Row]) -> None:
        from pyarrow.json import ParseOptions, ReadOptions, read_json

        self._lines.write(lines := "".join(map(json_line, rows)).encode())
        # From the JSON, because Arrow imports pandas to convert any Python object.
        whole = ReadOptions(use_threads=False, block_size=len(lines))
        self._table.write_table(read_json(BytesIO(lines), whole, ParseOptions(self._schema)))
        self._sheet.writerows(csv_cells(row.values()) for row in rows)
