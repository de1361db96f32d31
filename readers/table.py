"""Any supported file as columns and rows. The format is told from the content, not the name."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from common.errors import UserError, listing
from common.text import storable
from readers import limits
from readers.decoding import UNDECODABLE, find_encoding, text_of
from readers.delimited import Delimited
from readers.file_choices import FileChoices
from readers.headers import name_key
from readers.json_records import SPACE, TOO_DEEP, Records
from readers.nested import JUDGEMENTS, Flattener
from readers.source import EMPTY, HEADER_AGAIN, PREVIEW_ROWS, Row, Source, open_source

_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file. Save it as plain xlsx or CSV",
    b"ARROW1": "an Arrow file. Save it as Parquet",
    b"\xff\xff\xff\xff": "an Arrow file. Save it as Parquet",
    b"\x28\xb5\x2f\xfd": "packed with zstd. Unpack it first",
    b"\xfd7zXZ": "packed with xz. Unpack it first",
    b"BZh91AY": "packed with bzip2. Unpack it first",
    b"\x1f\x8b": "gzipped twice. Unpack it first",
    b"%PDF-": "a PDF. Give a table: CSV, JSON, Parquet or xlsx",
    b"\x89PNG": "a picture. Give a table: CSV, JSON, Parquet or xlsx",
    b"SQLite format 3": "a database. Export a table from it as CSV",
    b"<!DOCTYPE html": "a web page. Download the raw file instead",
    b"<!doctype html": "a web page. Download the raw file instead",
    b"version https://git-lfs": "only a Git LFS pointer. Fetch the real file with git lfs pull",
}
_JSON = re.compile(SPACE + r'(\{\s*["}]|\[\s*[\[\]{"]|[\[{]\s*$)')


class Table:
    """`columns` and `rows()`. Afterwards, `notices` has all that the user should be told."""

    def __init__(self, source: Source) -> None:
        self.source, self.name, self.choices = source, source.name, source.choices
        self.layout = ""  # "Label Studio" or "dump", whose rows hold their own labels.
        self.partial = False  # Whether a quick reading stopped before the end.
        self.on_progress: Callable[[int, int], None] | None = None  # Rows read, and of how many.
        self._rows_given = 0
        self._rows: Callable[[], Iterator[Row]]
        self.columns = [storable(name.replace(UNDECODABLE, "\0")) for name in self._open()]

    def _open(self) -> list[str]:
        source = self.source
        head = source.head(32)
        for start, what in _OTHER_FORMATS.items():
            if head.startswith(start):
                raise UserError(f"{self.name} is {what}.")
        if head.startswith(b"PK\x03\x04"):
            from readers.workbook import Workbook

            workbook = Workbook(source)
            self._rows = workbook.rows
            return workbook.columns
        if head.startswith(b"PAR1") and not head[4:5].isalnum():
            from readers.parquet import Parquet

            parquet = Parquet(source)
            first = (row for row in parquet.rows() if row.number < 1000)
            nested = {"meta", "metadata"} & {*parquet.columns}
            blank = [Row(0, dict.fromkeys(parquet.columns))]
            return self._flatten(parquet.rows, first if nested else iter(blank))
        encoding = find_encoding(source)
        with text_of(source, encoding) as text:
            start_of_text = text.read(4096)
        named_json = re.search(r"\.(nd)?jsonl?(\.gz)?$", self.name.lower())
        if _JSON.match(start_of_text) or (
            named_json and start_of_text.lstrip()[:1] in ("{", "[", '"')
        ):
            records = Records(source, encoding)
            return self._flatten(records.rows, records.sample())
        delimited = Delimited(source, encoding)
        self._rows = delimited.rows
        return delimited.columns

    def _flatten(self, rows: Callable[[], Iterator[Row]], sample: Iterator[Row]) -> list[str]:
        flattener = Flattener(self.source)
        for count, row in enumerate(sample):
            self._check_length(count)
            flattener.flatten(row)
        if not flattener.columns:
            raise UserError(f"{self.name} is empty.")
        self.layout = flattener.layout
        self._rows = lambda: map(flattener.flatten, rows())
        return flattener.columns

    def find(self, name: str) -> str | None:
        """The column of this name, whatever its case or spacing."""
        twins = [c for c in self.columns if re.fullmatch(r"(.*?)( \(column \d+\))+", c)]
        key = name_key(name)
        found = [name] if name in self.columns else [c for c in self.columns if name_key(c) == key]
        found += [twin for twin in twins if name_key(twin.rpartition(" (column")[0]) == key]
        if len(found) > 1:
            raise UserError(
                f'{self.name} has several columns called "{name}": {listing(found)}. Rename one.'
            )
        return found[0] if found else None

    def column(self, name: str, flag: str) -> str:
        if (found := self.find(name)) is None:
            raise UserError(
                f'{self.name} has no column "{name}". Its columns are: {self.column_list}. '
                f"Choose one with {flag}."
            )
        return found

    @property
    def column_list(self) -> str:
        return listing((name[:60] for name in self.columns), most=40)

    def rows(self, used: Collection[str] = ()) -> Iterator[Row]:
        """Rows that any database can store. Undecodable bytes are an error in `used` columns."""
        self.source.counts.clear()
        self._rows_given = 0
        odd_names = any("\ufffd" in name for name in self.columns)
        for row in self._rows():
            if not self._rows_given % 1000:
                if self.source.quick and self._rows_given >= PREVIEW_ROWS:
                    self.partial = True
                    return
                self._report()
            self._check_length(self._rows_given)
            self._rows_given += 1
            if odd_names:
                row = Row(row.number, {_mended(name): cell for name, cell in row.cells.items()})
            cells = row.cells
            for name, value in cells.items():
                plain = type(value) is str and value.isascii() and "\0" not in value
                if not plain or len(value) > limits.CELL_CHARACTERS:
                    needed = name in used or (name == JUDGEMENTS and bool(used))
                    cells[name] = self._clean(value, row.number, name, needed, 1)
            yield row

    def _report(self) -> None:
        source, done = self.source, self._rows_given
        if self.on_progress and done:
            estimate = done * source.size // max(source.file.tell(), 1)
            self.on_progress(done, estimate if source.length is None else source.length)

    def _check_length(self, rows_before: int) -> None:
        if rows_before >= limits.ROWS:
            raise UserError(
                f"{self.name} has more than the limit of {limits.ROWS:,} rows. Split it."
            )

    def _clean(self, value: Any, number: int, column: str, used: bool, depth: int) -> Any:
        source = self.source
        if isinstance(value, list | dict):
            if depth >= limits.NESTING:
                raise source.error(number, TOO_DEEP)
            where = (number, column, used, depth + 1)
            if isinstance(value, list):
                return [self._clean(inner, *where) for inner in value]
            return {self._clean(k, *where): self._clean(v, *where) for k, v in value.items()}
        if not isinstance(value, str):
            return value
        if len(value) > limits.CELL_CHARACTERS:
            most = limits.CELL_CHARACTERS
            problem = f'"{column}" is longer than the limit of {most:,} characters. Shorten it.'
            raise source.error(number, problem)
        if storable(value) == value:
            return value
        if UNDECODABLE not in value:
            source.count("Cells where \ufffd replaced a NUL or half a surrogate pair", number)
        elif used:
            raise source.error(
                number,
                f'"{column}" has bytes that do not fit the file\'s encoding. Name the encoding '
                "with --encoding (such as windows-1252, windows-1251, mac-roman, shift-jis or "
                "gbk), or save the file as UTF-8.",
            )
        else:
            source.count(f'Cells of "{column}" where \ufffd replaced unreadable bytes', number)
        return _mended(value)

    @property
    def rows_read(self) -> int:
        """With the empty ones and repeated headers, which `rows` leaves out."""
        return self._rows_given + sum(self.source.counts[what] for what in (EMPTY, HEADER_AGAIN))

    @property
    def ignored(self) -> int:
        """Rows that held nothing new: empty ones, and repeats."""
        return sum(n for what, n in self.source.counts.items() if what.endswith("ignored"))

    @property
    def notices(self) -> list[str]:
        source = self.source
        notices = [*source.guesses]
        for what, n in source.counts.items():
            place = f"{source.unit} {source.first_seen[what]}"
            notices.append(f"{what}: {n:,} ({'first at ' if n > 1 else ''}{place}).")
        return [_mended(notice) for notice in notices]


def _mended(text: str) -> str:
    return text if text.isprintable() else storable(text.replace(UNDECODABLE, "\0"))


def text_in(value: object) -> str:
    """A cell as text. Whole numbers lose the ".0" that pandas gives a column with gaps."""
    if isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    return "" if value is None else json.dumps(value, ensure_ascii=False)


@contextmanager
def open_table(path: Path, choices: FileChoices | None = None) -> Iterator[Table]:
    if not path.exists():
        raise UserError(f"There is no file {path}. Check its name and folder.")
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a file in it.")
    with path.open("rb") as file, read_table(file, storable(path.name), choices) as table:
        yield table


@contextmanager
def read_table(
    file: IO[bytes], name: str, choices: FileChoices | None = None, *, quick: bool = False
) -> Iterator[Table]:
    """An open file as a table. With `quick`, only its first rows are read, for a preview."""
    with open_source(file, name, choices or FileChoices(), quick) as source:
        yield Table(source)
