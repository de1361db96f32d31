"""Plain SQL for bulk loads and for what runs with every label. docs/performance.md says why."""

import json
from array import array
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache, lru_cache
from itertools import chain
from typing import Any, TypeVar

from django.db import connection, models
from django.db.models.expressions import RawSQL
from more_itertools import chunked

M = TypeVar("M", bound=models.Model)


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
            for chunk in chunked(_prepared(given, rows), 900 // len(given)):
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


def delete_rows(rows: "models.QuerySet[Any]") -> None:
    """For rows that nothing refers to. `delete()` would load each one to look for such rows."""
    ids, params = rows.values("pk").query.sql_with_params()
    execute(f"DELETE FROM {rows.model._meta.db_table} WHERE id IN ({ids})", *params)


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


def execute(sql: str, *params: Any) -> list[Any]:
    """The rows that a statement gives, if it gives any."""
    with connection.cursor() as cursor:
        cursor.execute(sql, params)
        return list(cursor.fetchall()) if cursor.description else []


def select(model: type[M], where: str, *params: Any) -> list[M]:
    """Rows by an SQL condition. Building a query with the ORM costs more than running it."""
    sql, names, converters = _selecting(model)
    try:
        rows = [list(row) for row in execute(f"{sql} WHERE {where}", *params)]
    except OverflowError:  # SQLite, given an id too large for any row.
        return []
    for row in rows:
        for index, column, convert in converters:
            row[index] = convert(row[index], column, connection)
    return [model.from_db(connection.alias, names, row) for row in rows]


@cache
def _selecting(model: type[models.Model]) -> tuple[str, list[str], list[tuple[int, Any, Any]]]:
    fields = model._meta.concrete_fields
    columns = [field.get_col(field.model._meta.db_table) for field in fields]
    converters = [
        (index, column, convert)
        for index, column in enumerate(columns)
        for convert in connection.ops.get_db_converters(column)
        + column.get_db_converters(connection)
    ]
    quote = connection.ops.quote_name
    listed = ", ".join(quote(str(field.column)) for field in fields)
    parents = [
        (one._meta.db_table, link.column) for one, link in model._meta.parents.items() if link
    ]
    tables = model._meta.db_table + "".join(f" JOIN {one} ON id = {link}" for one, link in parents)
    return f"SELECT {listed} FROM {tables}", [field.attname for field in fields], converters


def by_id(model: type[M], pk: int) -> M:
    for row in select(model, "id = %s", pk):
        return row
    raise model.DoesNotExist  # type: ignore[attr-defined]


def among(values: Collection[object]) -> str:
    """`IN (%s, …)`, with a mark for each value."""
    return f"IN ({', '.join(['%s'] * len(values)) or 'NULL'})"


def id_list(ids: Iterable[int]) -> RawSQL:
    """For an `__in` lookup on more ids than a query may have parameters."""
    if connection.vendor == "sqlite":
        return RawSQL("SELECT value FROM json_each(%s)", [json.dumps(list(ids))])
    return RawSQL("SELECT unnest(%s::bigint[])", [list(ids)])


def reserve_ids(model: type[models.Model], count: int) -> Sequence[int]:
    """Rising ids that nothing else will get. On SQLite, nothing else may write meanwhile."""
    table = model._meta.db_table
    if connection.vendor == "sqlite":
        [(last,)] = execute(
            "SELECT COALESCE(MAX(seq), 0) FROM sqlite_sequence WHERE name = %s", table
        )
        return range(last + 1, last + 1 + count)
    [(sequence,)] = execute("SELECT pg_get_serial_sequence(%s, 'id')", table)
    rows = execute("SELECT nextval(%s) FROM generate_series(1, %s) ORDER BY 1", sequence, count)
    return array("q", (pk for (pk,) in rows))
