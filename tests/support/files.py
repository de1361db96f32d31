"""Small files in every format, and reading and importing them in one call."""

import csv
import gzip
import io
import json

from readers.file_choices import FileChoices
from readers.label_columns import read_ratings
from readers.layout import Layout
from readers.table import read_table
from transfer.item_import import import_items
from transfer.label_import import import_labels


def csv_text(grid, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(grid)
    return text.getvalue()


def records(grid):
    return [dict(zip(grid[0], row, strict=True)) for row in grid[1:]]


def json_lines(values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


def xlsx(**sheets):
    import openpyxl

    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, grid in sheets.items():
        sheet = book.create_sheet(title)
        for row in grid:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def parquet(values):
    import pyarrow
    import pyarrow.parquet

    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(values), file)
    return file.getvalue()


FORMATS = {
    "csv": lambda grid: csv_text(grid).encode(),
    "tsv": lambda grid: csv_text(grid, delimiter="\t").encode(),
    "jsonl": lambda grid: json_lines(records(grid)).encode(),
    "json": lambda grid: json.dumps(records(grid), indent=1).encode(),
    "parquet": lambda grid: parquet(records(grid)),
    "xlsx": lambda grid: xlsx(Sheet=grid),
    "csv.gz": lambda grid: gzip.compress(csv_text(grid).encode(), mtime=0),
    "parquet.gz": lambda grid: gzip.compress(parquet(records(grid)), mtime=0),
}


def opened(content, **choices):
    content = content.encode() if isinstance(content, str) else content
    return read_table(io.BytesIO(content), "file", FileChoices(**choices))


def items_in(content, **choices):
    """(id, prompt, response, metadata) of each item."""
    with opened(content, **choices) as table:
        return [tuple(item[:4]) for item in Layout(table).items()]


def notices_of(content, **choices):
    with opened(content, **choices) as table:
        list(Layout(table).items())
        return " ".join(table.notices)


def ratings_in(content, **choices):
    """(item, rater, kind, cell) of each rating."""
    with opened(content, **choices) as table:
        return [tuple(rating[:4]) for rating in read_ratings(table)]


def load_items(study, content, dry_run=False, **choices):
    with opened(content, **choices) as table:
        return import_items(study, table, dry_run=dry_run)


def load_labels(study, content, dry_run=False, **choices):
    with opened(content, **choices) as table:
        return import_labels(study, table, dry_run=dry_run)


def annotation(user, choice=None, **more):
    """One of Label Studio's, from a control called "verdict"."""
    result = {"from_name": "verdict", "to_name": "text", "type": "choices"}
    results = [result | {"value": {"choices": [choice]}}] if choice else []
    return {"completed_by": user, "result": results, "was_cancelled": not choice, **more}
