"""Bad files and the limits: always our own error, with the place and the fix."""

import gzip
import json
import random
from contextlib import suppress

import pytest

from common.errors import UserError
from readers import limits
from tests.support.files import FORMATS, annotation, items_in, opened, ratings_in

GRID = [["id", "prompt", "first"], ["1", 'A "café",\nplease?', "safe"], ["2", "Why?", "toxic"]]


@pytest.mark.parametrize(
    ("content", "choices", "message"),
    [
        ("", {}, "is empty"),
        ("[]", {}, "is empty"),
        ("a,b\n1,2\n", {}, 'no column "prompt". Its columns are: a, b. Choose one with --prompt'),
        ("id,prompt\n1,Why?\n", {"prompt": "text"}, 'no column "text"'),
        ("id,prompt\n1,Why?\n2,This, or that?\n", {}, "row 3: it has 3 cells"),
        ('id,prompt\n1,"Why?\n2,How?\n', {}, "row 2: a cell opens with a quotation mark"),
        ("id,prompt\n1,Why?\n2, \n", {}, 'row 3: "prompt" is empty.*--skip-empty'),
        ("id,prompt\n,Why?\n", {}, 'row 2: "id" is empty'),
        ("prompt,prompt\na,b\n", {}, 'several columns called "prompt"'),
        (f"id,prompt\n{'9' * 501},Why?\n", {}, "limit of 500 characters"),
        ('{"prompt": "a"}\n{"prompt": "b"\n{"prompt": "c"}\n', {}, "line [23]: this is not valid"),
        ('{"prompt": "a"}\n{"prompt": "b', {}, "line 2: this is not valid JSON"),
        ('[{"prompt": "a"}, {"prompt": "b"}', {}, "never closed"),
        ('{"prompt": "a", "prompt": "b"}', {}, '"prompt" is given twice'),
        ('{"prompt": "a"}\n7\n', {}, "line 2: each record must be an object"),
        ('{"prompt": {"a": 1}, "id": 1}', {}, "neither text nor a list of messages"),
        ('{"prompt": "a", "x": ' + "[" * 60 + "]" * 60 + "}", {}, "50 levels deep"),
        ("[" * 100_000, {}, "50 levels deep"),
        ("prompt" + ",x" * 2000, {}, "limit of 2,000 columns"),
        (json.dumps([{f"c{n}": 1} for n in range(2001)]), {}, "limit of 2,000 columns"),
        ("prompt\n" + "x" * 5_000_001, {}, "limit of 5,000,000 characters"),
        (json.dumps({"prompt": "x" * 5_000_001}), {}, "limit of 5,000,000 characters"),
        (FORMATS["csv.gz"](GRID)[:-9], {}, "cut-off gzip"),
        (FORMATS["parquet"](GRID)[:-9], {}, "cut-off Parquet"),
        (FORMATS["xlsx"](GRID)[:-90], {}, "cut-off workbook"),
        (b"\xd0\xcf\x11\xe0....", {}, "old or password-protected Excel"),
        ("version https://git-lfs.github.com/spec/v1\n", {}, "git lfs pull"),
        ("prompt\na\n", {"encoding": "klingon"}, "Give --encoding a name"),
        ("prompt\na\n", {"encoding": "base64"}, "Give --encoding a name"),
        ("prompt\na\n", {"delimiter": "::"}, "one character"),
        ("prompt\na\n", {"header_row": 9}, "no header in row 9"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_refused(content, choices, message):
    with pytest.raises(UserError, match=message):
        items_in(content, **choices)


def test_the_flags_that_messages_offer_work():
    assert len(items_in("id,prompt\n1,Why?\n2,\n", skip_empty=True)) == 1
    assert items_in('id,prompt\n1,"Why" not?\n', no_quotes=True)[0][1] == '"Why" not?'
    assert items_in("id,prompt\n,Why?\n", no_id=True)[0][3] == {"id": ""}
    assert items_in("id:prompt\n1:Why?\n", delimiter=":") == [("1", "Why?", None, {})]
    assert items_in("id,prompt\nid,text\n1,Why?\n", header_row=2) == [("1", "Why?", None, {})]


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(("limit", "value"), [("ROWS", 1), ("FILE_BYTES", 20), ("COLUMNS", 2)])
def test_limits_hold_in_every_format(monkeypatch, name, limit, value):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(UserError, match="the limit of"):
        items_in(FORMATS[name](GRID))


def test_a_bomb_is_refused_before_it_is_unpacked():
    bomb = gzip.compress(b"a" * 2**24) * 1000  # 16 GB.
    with pytest.raises(UserError, match="unpacks to more than"):
        items_in(bomb[: len(bomb) // 50])


TASKS = [
    {"id": 1, "data": {"text": "Why?"}, "annotations": [annotation(1, "Safe"), annotation(2)]},
    {"id": 2, "data": {"text": "How?"}, "predictions": [3, annotation(None, "Safe")]},
]
CHAT = [{"messages": [{"role": "user", "content": [{"type": "text", "text": "Why?"}]}]}]
PIECES = [
    *(bytes([n]) for n in b'\0\n\r\t",;[]{}:\\\xff\xe9'),
    b"null",
    b"\\ud800",
    b"1e999",
    b"[]",
]


@pytest.mark.parametrize("name", [*FORMATS, "tasks", "chat", "utf-16"])
def test_damaged_files_give_rows_or_our_own_error(name):
    clean = {
        "tasks": json.dumps(TASKS).encode(),
        "chat": json.dumps(CHAT).encode(),
        "utf-16": FORMATS["csv"](GRID).decode().encode("utf-16"),
    }.get(name) or FORMATS[name](GRID)
    chance, read = random.Random(name), 0
    for _ in range(100 if name == "xlsx" else 400):
        content = bytearray(clean)
        for _ in range(chance.randint(0, 3)):
            at = chance.randrange(len(content) + 1)
            piece = chance.choice([*PIECES, chance.randbytes(2), b""])
            content[at : at + chance.choice([0, 1, len(piece), 6])] = piece
        with suppress(UserError):
            ratings_in(bytes(content), **({} if name == "tasks" else {"human": ["first"]}))
        with suppress(UserError):
            found = items_in(bytes(content))
            text = json.dumps(found, ensure_ascii=False, allow_nan=False)
            assert text.encode()
            assert all("\0" not in item[1] for item in found)
            read += 1
    assert read


def test_json_of_any_shape_gives_rows_or_our_own_error():
    chance = random.Random(1)
    keys = "id prompt data annotations predictions result value choices role content messages meta"
    keys = [*keys.split(), "labels", "verdicts", "ruling", "response", "columns", "completed_by"]

    def value(depth):
        kind = chance.randrange(6 if depth else 2)
        if kind < 2:
            return chance.choice([None, 1, 2.5, True, "", "user", "Why?"])
        if kind == 2:
            return [value(depth - 1) for _ in range(chance.randrange(3))]
        return {key: value(depth - 1) for key in chance.sample(keys, chance.randrange(9))}

    read = 0
    for _ in range(600):
        content = json.dumps(value(4))
        with suppress(UserError):
            ratings_in(content)
        with suppress(UserError), opened(content) as table:
            read += len(list(table.rows())) + len(items_in(content))
    assert read > 20
