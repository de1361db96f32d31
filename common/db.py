"""Write transactions that behave alike on SQLite and PostgreSQL, and fast reads and writes."""

import threading
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from django.db import connection, models, transaction
from django.db.models.functions import Cast

from common.locks import file_lock

T = TypeVar("T")
M = TypeVar("M", bound=models.Model)

REST_FOR_WORK = 5
LONGEST_REST_SECONDS = 0.5

_thread_lock = threading.Lock()


@contextmanager
def writing(lock: int | None = None) -> Iterator[None]:
    """A transaction. Those that give the same `lock` (a study's id) run one after another.

    SQLite has one writer anyway. On PostgreSQL an advisory lock gives the same order, so code
    that reads and then writes under a study's lock has no races on either database.
    """
    if connection.vendor == "sqlite":
        if connection.in_atomic_block:
            with transaction.atomic():
                yield
        else:
            # Wait in the kernel: SQLite's busy handler polls, so a busy writer starves the rest.
            lock_file = f"{connection.settings_dict['NAME']}-lock"
            with _thread_lock, file_lock(lock_file), transaction.atomic():
                yield
        return
    with transaction.atomic():
        if lock is not None:
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_xact_lock(%s)", [lock])
        yield


@contextmanager
def snapshot() -> Iterator[None]:
    """Read one consistent state over several queries, without holding up writers. No writes."""
    connection.ensure_connection()
    sqlite = connection.vendor == "sqlite"
    if connection.in_atomic_block or (sqlite and connection.connection.in_transaction):
        yield
        return
    if sqlite:
        with connection.cursor() as cursor:
            cursor.execute("BEGIN DEFERRED")
        try:
            yield
        finally:
            connection.connection.rollback()
        return
    with transaction.atomic():
        with connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        yield


def chunks(values: Iterable[T], size: int = 500) -> Iterator[list[T]]:
    iterator = iter(values)
    while chunk := list(islice(iterator, size)):
        yield chunk


def paced(values: Iterable[T], size: int = 500) -> Iterator[list[T]]:
    """Chunks for long background writes, with rests that leave the write lock to people."""
    rest = 0.0
    for chunk in chunks(values, size):
        if not connection.in_atomic_block:
            time.sleep(min(rest, LONGEST_REST_SECONDS))
        began = time.monotonic()
        yield chunk
        rest = REST_FOR_WORK * (time.monotonic() - began)


def select(model: type[M], where: str, *params: Any) -> list[M]:
    """Rows by an SQL condition, for what runs with every label or verdict. The ORM is slower."""
    sql, names, converters = _selecting(model)
    with connection.cursor() as cursor:
        try:
            cursor.execute(f"{sql} WHERE {where}", params)
        except OverflowError:  # SQLite, given an id too large for any row.
            return []
        rows = [list(row) for row in cursor.fetchall()]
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
    tables = model._meta.db_table + "".join(
        f" JOIN {parent._meta.db_table} ON id = {link.column}"
        for parent, link in model._meta.parents.items()
        if link
    )
    return f"SELECT {listed} FROM {tables}", [field.attname for field in fields], converters


def by_id(model: type[M], pk: int) -> M:
    for row in select(model, "id = %s", pk):
        return row
    raise model.DoesNotExist  # type: ignore[attr-defined]


def among(values: Collection[object]) -> str:
    """`IN (%s, …)`, with a mark for each value."""
    return f"IN ({', '.join(['%s'] * len(values)) or 'NULL'})"


def as_text(field: str) -> Cast:
    """A JSON column undecoded, for `decoded`."""
    return Cast(field, models.TextField())
