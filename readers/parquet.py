"""Parquet, a batch at a time."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, time
from typing import Any

import pyarrow
import pyarrow.parquet

from common.errors import UserError
from readers import limits
from readers.source import EMPTY, Row, Source


class Parquet:
    def __init__(self, source: Source) -> None:
        self.source = source
        source.format = "Parquet"
        with self._reading():
            self.file = pyarrow.parquet.ParquetFile(source.file)
            facts = self.file.metadata
            names = self.file.schema_arrow.names
            groups = [facts.row_group(n) for n in range(facts.num_row_groups)]
            source.check_unpacked(sum(group.total_byte_size for group in groups))
        source.check_width(len(names))
        if facts.num_rows > limits.ROWS:
            raise UserError(f"{source.name} has more than the limit of {limits.ROWS:,} rows.")
        if len(set(names)) < len(names):
            raise UserError(f"{source.name} has two columns of the same name. Rename one.")
        source.length = facts.num_rows
        self.columns = [name for name in names if not name.startswith("__index_level_")]

    def rows(self) -> Iterator[Row]:
        number = unpacked = 0
        with self._reading():
            for batch in self.file.iter_batches(256, columns=self.columns, use_threads=False):
                # A repeated value is stored once, so the file's own figure can be far too low.
                unpacked += batch.nbytes
                if unpacked > limits.FILE_BYTES:
                    self.source.check_unpacked(unpacked)
                for cells in batch.to_pylist():
                    number += 1
                    if any(value is not None for value in cells.values()):
                        yield Row(number, _plain(cells))
                    else:
                        self.source.count(EMPTY, number)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError, KeyError) as error:
            name = self.source.name
            raise UserError(
                f"{name} is a damaged or cut-off Parquet file. Get it again."
            ) from error


def _plain(value: Any) -> Any:
    """The value in JSON's types."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(inner) for inner in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else str(value)
    if isinstance(value, bytes):
        return value.decode("utf-8", "juryroom-mark")
    return value.isoformat() if isinstance(value, date | time) else str(value)
