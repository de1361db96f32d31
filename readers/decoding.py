"""From bytes to text. Bytes that fit no encoding are marked, and matter only in a used column."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager

from common.errors import UserError
from readers.source import Source

# Surrogates in the wrong order, which no real text holds.
UNDECODABLE = "\udfff\udbff"

_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
]
_BLOCK = 1 << 20
_HIGH_RUN = re.compile(rb"[A-Za-z]?[\x80-\xff]+[A-Za-z]?")
# What other encodings look like when read as Windows-1252: whole words of accents, a capital
# after a small letter, and symbols inside a word.
_NOT_WESTERN = re.compile(
    r"[À-ÿ]{4}|[a-z][À-ÖØ-ÞŠŽŒŸ]|[A-Za-z][‚ƒ„ˆ‰¡¢¤¥¦¨¬¯¸¿]|[‡†³¹±¶¼½¾][a-zÀ-ÿ]|[ƒˆ¤¦¨¬¯¸\ufffd]"
)


def _mark(error: UnicodeError) -> tuple[str | bytes, int]:
    assert isinstance(error, UnicodeDecodeError)
    try:
        return codecs.lookup_error("surrogatepass")(error)
    except UnicodeError:
        return UNDECODABLE, error.end


codecs.register_error("juryroom-mark", _mark)


def find_encoding(source: Source) -> str:
    head = source.head(4096)
    if chosen := source.choices.encoding:
        try:
            io.TextIOWrapper(io.BytesIO(head), chosen, "juryroom-mark").read()
        except (LookupError, ValueError) as error:
            raise UserError(
                f'{source.name} cannot be read as "{chosen}". '
                "Give --encoding a name such as utf-8, utf-16-le, windows-1252 or shift-jis."
            ) from error
        return chosen
    if marked := next((name for mark, name in _MARKS if head.startswith(mark)), None):
        return marked
    even, odd = head[:200:2].count(0), head[1:200:2].count(0)
    if max(even, odd) > max(len(head[:200]) // 16, 4 * min(even, odd), 1):
        source.guess("Read as UTF-16. If the text looks wrong, give --encoding.")
        return "utf-16-be" if even > odd else "utf-16-le"
    if _is_windows_1252(source):
        source.guess("Read as Windows-1252, as it is not UTF-8. If that is wrong, give --encoding.")
        return "cp1252"
    return "utf-8"


def _is_windows_1252(source: Source) -> bool:
    """Whether it has bytes that are not UTF-8, hardly any that are, and they look Western."""
    decoder = codecs.getincrementaldecoder("utf-8")("juryroom-mark")
    runs: list[bytes] = []
    source.file.seek(0)
    while block := source.file.read(_BLOCK):
        if block.isascii():
            continue
        if not decoder.decode(block).replace(UNDECODABLE, "").isascii():
            return False
        if len(runs) < 1000:
            runs += _HIGH_RUN.findall(block)
    strange = sum(bool(_NOT_WESTERN.search(run.decode("cp1252", "replace"))) for run in runs)
    return 5 * strange < len(runs)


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
