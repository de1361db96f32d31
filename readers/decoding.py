"""From bytes to text. Bytes that fit no encoding are marked, and matter only in a used column."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager

from common.decoding import encoding_of
from common.errors import UserError
from readers.source import Source

# Surrogates in the wrong order, which no real text holds.
UNDECODABLE = "\udfff\udbff"


def _mark(error: UnicodeError) -> tuple[str | bytes, int]:
    assert isinstance(error, UnicodeDecodeError)
    try:
        return codecs.lookup_error("surrogatepass")(error)
    except UnicodeError:
        return UNDECODABLE, error.end


codecs.register_error("juryroom-mark", _mark)


def find_encoding(source: Source) -> str:
    if not (chosen := source.choices.encoding):
        if (found := encoding_of(source.file)).lower() not in ("utf-8", "utf-8-sig"):
            source.guess(f"Read as {found}. If the text looks wrong, give --encoding.")
        return found
    try:
        io.TextIOWrapper(io.BytesIO(source.head(4096)), chosen, "juryroom-mark").read()
    except (LookupError, ValueError) as error:
        raise UserError(
            f'{source.name} cannot be read as "{chosen}". '
            "Give --encoding a name such as utf-8, utf-16-le, windows-1252 or shift-jis."
        ) from error
    return chosen


@contextmanager
def text_of(source: Source, encoding: str) -> Iterator[io.TextIOWrapper]:
    """The file from its start, without a byte-order mark and with its line ends as they are."""
    source.file.seek(0)
    if codecs.lookup(encoding).name == "utf-8":
        encoding = "utf-8-sig"
    text = io.TextIOWrapper(source.file, encoding, "juryroom-mark", newline="")
    try:
        yield text
    finally:
        if not source.file.closed:
            text.detach()
