"""Writing everything in a study as one stream of lines."""

import base64
import hashlib
import json
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from datetime import date
from pathlib import PurePosixPath
from typing import Any

from django.db.models import FileField, Model

from annotate.models import Study
from common.errors import UserError
from common.version import VERSION
from transfer.moving.tables import (
    DERIVED,
    FORMAT,
    fields_of,
    moved,
    renumberer,
    rows_of,
    table_name,
)

_PIECE = 3 << 18


def full_dump(study: Study) -> Iterator[str]:
    """The lines of `dump --full`. Read them inside `snapshot()`."""
    checksum = hashlib.sha256()
    encoder = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=_spelled)
    for record in _records(study):
        line = encoder.encode(record)
        checksum.update(line.encode())
        yield line + "\n"
    yield json.dumps({"sha256": checksum.hexdigest()}) + "\n"


def _spelled(value: object) -> str:
    return value.isoformat() if isinstance(value, date) else str(value)


def _records(study: Study) -> Iterator[Any]:
    study.refresh_from_db()
    tables = {model: rows_of(model, path, study) for model, path in moved().items()}
    ids = {
        model: array("q", rows.values_list("pk", flat=True).iterator(10_000))
        for model, rows in tables.items()
    }

    def position(model: type[Model], pk: int) -> int:
        at = bisect_left(ids[model], pk)
        if at == len(ids[model]) or ids[model][at] != pk:
            raise UserError(f"{study.slug} refers to a {model._meta.label} that is not its own.")
        return at + 1

    counts = {table_name(model): len(ids[model]) for model in tables if ids[model]}
    yield {"format": FORMAT, "juryroom": VERSION, "study": study.slug, "tables": counts}
    for model, rows in tables.items():
        if not ids[model]:
            continue
        fields = fields_of(model)
        changes = [
            (at, f) for at, one in enumerate(fields) if (f := renumberer(model, one, position))
        ]
        files = [(at, field) for at, field in enumerate(fields) if isinstance(field, FileField)]
        derived = [
            (at, f) for at, one in enumerate(fields) if (f := DERIVED.get((model, one.name)))
        ]
        yield {"table": table_name(model), "fields": [field.name for field in fields]}
        for stored in rows.values_list(*(field.attname for field in fields)).iterator(1000):
            row = list(stored)
            for at, derive in derived:
                row[at] = derive(stored[0])
            for at, change in changes:
                if row[at] is not None:
                    row[at] = change(row[at])
            for at, field in files:
                if row[at]:
                    yield from _pieces(field, row[at])
                    row[at] = PurePosixPath(row[at]).name
            yield row


def _pieces(field: FileField, name: str) -> Iterator[dict[str, str]]:
    if not field.storage.exists(name):
        raise UserError(f"The stored file {name} is missing. Put it back from a backup.")
    with field.storage.open(name) as file:
        while True:
            piece = file.read(_PIECE)
            yield {"file": field.name, "data": base64.b64encode(piece).decode()}
            if not piece:
                return
