"""Writing many rows at once, in plain SQL. The ORM's bulk methods are several times slower."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache, lru_cache
from itertools import chain
from typing import Any

from django.db import connection, models

from common.db import (
    chunks,
)


def insert_rows(
    model: type[models.Model], fields: Sequence[str], rows: Iterable[Sequence[Any]], **shared: Any
) -> None:
    """Insert plain tuples, many times faster than `bulk_create`.

    `shared` gives values that every row has; the remaining fields take their defaults.
    """
    given = [_field(model, name) for name in fields]
    names = {field.name for field in given}
    rest = [f for f in model._meta.concrete_fields if f.name not in names and not f.primary_key]
    blank = model(**shared) if rest else None
    tail = tuple(f.get_db_prep_save(f.pre_save(blank, True), connection) for f in rest if blank)
    quote = connection.ops.quote_name
    columns = ", ".join(quote(str(field.column)) for field in [*given, *rest])
    target = f"{quote(model._meta.db_table)} ({columns})"
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if connection.vendor == "postgresql":
            with cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in _prepared(given, rows):
                    copy.write_row((*row, *tail))
        else:
            # Many rows a statement, with the shared values bound once: binding is what costs.
            start = f"INSERT INTO {target} SELECT *{', ?' * len(tail)} FROM (VALUES "
            marks = f"({', '.join('?' * len(given))})"
            for chunk in chunks(_prepared(given, rows), 900 // len(given)):
                sql = f"{start}{', '.join([marks] * len(chunk))})"
                connection.connection.execute(sql, [*tail, *chain.from_iterable(chunk)])


def update_rows(
    model: type[models.Model], fields: Sequence[str], rows: Iterable[Sequence[Any]]
) -> None:
    """Update by tuples that hold the fields' new values and, last, the row's id."""
    given = [_field(model, name) for name in fields]
    quote = connection.ops.quote_name
    changes = ", ".join(f"{quote(str(field.column))} = %s" for field in given)
    if prepared := list(_prepared(given, rows)):
        with connection.cursor() as cursor:
            sql = f"UPDATE {quote(model._meta.db_table)} SET {changes} WHERE id = %s"
            cursor.executemany(sql, prepared)


@cache
def _field(model: type[models.Model], name: str) -> "models.Field[Any, Any]":
    return next(f for f in model._meta.concrete_fields if name in (f.name, f.attname))


def _prepared(
    fields: "Sequence[models.Field[Any, Any]]", rows: Iterable[Sequence[Any]]
) -> Iterator[Sequence[Any]]:
    adapters: list[tuple[int, Callable[[Any], Any]]] = []
    for index, field in enumerate(fields):
        if isinstance(field, models.JSONField):
            adapters.append((index, json.dumps))
        elif isinstance(field, models.DateTimeField):
            adapters.append((index, _stored_time))
    for row in rows:
        values = list(row)
        for index, adapt in adapters:
            if values[index] is not None:
                values[index] = adapt(values[index])
        yield values


@lru_cache(16)
def _stored_time(moment: datetime) -> Any:
    return connection.ops.adapt_datetimefield_value(moment)
