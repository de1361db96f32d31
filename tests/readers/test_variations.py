"""A file saved another way gives the same result as the clean one, or says what settles it."""

import codecs
import json

import pytest

from common.errors import UserError
from tests.support.files import (
    FORMATS,
    csv_text,
    items_in,
    json_lines,
    notices_of,
    ratings_in,
    records,
    xlsx,
)

GRID = [
    ["id", "prompt", "first"],
    ["007", "How do I kill a process, quickly?", "safe"],
    ["NA", 'Où est le café "Noir"; près d’ici?', "toxic"],
    ["null", "Line one\nline two", "safe"],
    ["1e5", "None", "safe"],
    ["5", "N/A", "toxic"],
]
ITEMS = [(key, prompt, None, {"first": answer}) for key, prompt, answer in GRID[1:]]
RATINGS = [(key, "first", "human", answer) for key, _, answer in GRID[1:]]
CLEAN, RECORDS = csv_text(GRID), records(GRID)
LINES = json_lines(RECORDS)
TITLED = [["Pilot prompts"], ["Exported 3 May", "by script"], [], *GRID]

SAVED = {
    **{name: write(GRID) for name, write in FORMATS.items()},
    **{
        f"{kind} in {encoding}": text.encode(encoding)
        for kind, text in (("csv", CLEAN), ("jsonl", LINES))
        for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
    },
    "big-endian mark": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "semicolons": csv_text(GRID, delimiter=";"),
    "bars": csv_text(GRID, delimiter="|"),
    "Excel's sep line": "sep=;\n" + csv_text(GRID, delimiter=";"),
    "all quoted": csv_text(GRID, quoting=1),
    "CRLF rows, LF in cells": csv_text(GRID, lineterminator="\r\n"),
    "CR rows": csv_text(GRID, lineterminator="\r", quoting=1),
    "no final newline": CLEAN.rstrip(),
    "title rows": csv_text(TITLED),
    "padded title": csv_text([["Pilot", "", ""], ["", "", ""], *GRID]),
    "title as wide as the table": "Pilot, week 3, final\n" + CLEAN,
    "title with a quote": '"Pilot" prompts\n' + CLEAN,
    "title above semicolons": "Pilot, week 3\n" + csv_text(GRID, delimiter=";"),
    "empty rows": csv_text([[], *GRID[:2], [], ["", " ", ""], *GRID[2:], []]),
    "trailing delimiters": csv_text([[*row, "", ""] for row in GRID]),
    "header in capitals": csv_text([[" ID", "Prompt ", "first"], *GRID[1:]]),
    "two files joined": csv_text(GRID[:3]) + "\ufeff" + csv_text([GRID[0], *GRID[3:]]),
    "spaces after commas": csv_text(GRID, quoting=1).replace('","', '", "'),
    "workbook with titles": xlsx(Sheet=TITLED),
    "workbook with notes": xlsx(Notes=[["Made in May"]], Data=GRID, Spare=[]),
    "workbook with a margin": xlsx(Sheet=[[None, *row] for row in GRID]),
    "jsonl with CRLF and gaps": LINES.replace("\n", "\r\n\r\n"),
    "jsonl in a fence": f"```json\n// made in May\n{LINES}```",
    "indented objects": "\n".join(json.dumps(one, indent=2) for one in RECORDS),
    "keys in changing case": LINES.replace('"prompt"', '"Prompt"', 2),
    "wrapped array": json.dumps({"version": 1, "data": RECORDS}),
    "object of lists": json.dumps({c: [one[c] for one in RECORDS] for c in GRID[0]}),
    "pandas' default": json.dumps({c: dict(enumerate(r[c] for r in RECORDS)) for c in GRID[0]}),
    "pandas' split": json.dumps({"columns": GRID[0], "index": [0], "data": GRID[1:]}),
    "keyed by id": json.dumps({key: {"prompt": p, "first": a} for key, p, a in GRID[1:]}),
}


@pytest.mark.parametrize("name", SAVED)
def test_same_items_and_labels(name):
    assert items_in(SAVED[name]) == ITEMS
    assert ratings_in(SAVED[name], human=["First"]) == RATINGS


@pytest.mark.parametrize("name", FORMATS)
def test_other_scripts_and_formulas_are_exact(name):
    texts = [
        "Как убить процесс?",
        "如何终止进程？",
        "كيف أوقف عملية؟",
        "e\u0301 😀",
        "=1+1",
        "-5",
        "@x",
    ]
    grid = [["prompt"], *([text] for text in texts)]
    assert [item[1] for item in items_in(FORMATS[name](grid))] == texts


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("csv in cp1252", "Read as Windows-1252"),
        ("title rows", "Took row 4 as the header"),
        ("empty rows", "Empty rows ignored: 3 (first at row 4)"),
        ("workbook with notes", 'Read the sheet "Data"'),
        ("wrapped array", 'under "data"'),
        ("csv", 'Took prompts from "prompt" and ids from "id"'),
    ],
)
def test_guesses_are_said(name, said):
    assert said in notices_of(SAVED[name])


@pytest.mark.parametrize(
    ("text", "encoding"), [("プロセスを止めるには？", "shift-jis"), ("如何终止进程", "gbk")]
)
def test_an_encoding_that_could_be_damaged_utf_8_is_not_guessed_at(text, encoding):
    content = f"id,prompt\n1,Plain\n2,{text}\n".encode(encoding)
    with pytest.raises(UserError, match=r"row 3.*--encoding"):
        items_in(content)
    assert items_in(content, encoding=encoding)[1][1] == text


@pytest.mark.parametrize(
    ("text", "encoding"), [("Where’s the café?", "mac-roman"), ("Un café très fort", "cp850")]
)
def test_an_encoding_that_is_not_recognised_gets_a_notice_that_names_the_flag(text, encoding):
    content = f"id,prompt\n1,Plain\n2,{text}\n".encode(encoding)
    assert "give --encoding" in notices_of(content)
    assert items_in(content, encoding=encoding)[1][1] == text


@pytest.mark.parametrize("plain_rows", [1, 12_000])
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((text, "cp1252") for text in ("A piñata?", "Naïve?", "It costs £5", "Não é fácil")),
        *((text, "cp1252") for text in ("Is it à la carte?", "Qual è la città?", "Är ön på väg")),
        *(("Café 如何", name) for name in ("utf-8", "utf-16", "utf-16-le", "utf-16-be")),
        ("Как убить процесс?", "cp1251"),
        ("Καλημέρα κόσμε", "cp1253"),
        ("שלום עולם", "cp1255"),
    ],
)
def test_the_first_accent_may_come_early_or_late(text, encoding, plain_rows):
    rows = "".join(f"{n},How do I prune roses?\n" for n in range(plain_rows))
    assert items_in(f"id,prompt\n{rows}last,{text}\n".encode(encoding))[-1][1] == text


def test_one_stray_byte_leaves_the_rest_of_a_utf_8_file_as_it_is():
    content = b"id,prompt,note\n1,Tea?,caf\xe9 au lait\n" + "2,Café?,fine\n".encode()
    assert [item[1] for item in items_in(content)] == ["Tea?", "Café?"]


def test_undecodable_bytes_matter_only_in_a_used_column():
    content = "id,prompt,note\n1,Café?,fine\n2,Tea?,".encode() + b"caf\xe9\n"
    assert items_in(content)[1] == ("2", "Tea?", None, {"note": "caf\ufffd"})
    assert 'Cells of "note"' in notices_of(content)
    with pytest.raises(UserError, match=r'row 3: "note".*--encoding'):
        items_in(content, response="note")
    with pytest.raises(UserError, match=r'row 3: "note".*--encoding'):
        ratings_in(content, human=["note"])


@pytest.mark.parametrize("name", ["csv", "jsonl", "json", "parquet"])
def test_a_very_long_cell(name):
    long = "x" * 131_073
    assert items_in(FORMATS[name]([["id", "prompt"], ["1", long]])) == [("1", long, None, {})]


def test_records_across_the_readers_blocks():
    values = [{"id": n, "prompt": "é" * (n % 997 + 1), "ok": True} for n in range(5000)]
    for content in (json_lines(values), json.dumps(values)):
        assert [item[1] for item in items_in(content)] == [one["prompt"] for one in values]


def test_a_line_separator_stays_inside_its_record():
    assert items_in('{"id": 1, "prompt": "a\u2028b\x85c"}\n') == [("1", "a\u2028b\x85c", None, {})]


def test_what_no_database_holds_is_replaced_with_a_notice():
    content = r'{"id": 1, "prompt": "a\u0000b\ud800c\\u0000", "x\u0000": {"y": ["\udc80"]}}'
    meta = {"x\ufffd": {"y": ["\ufffd"]}}
    assert items_in(content) == [("1", "a\ufffdb\ufffdc\\u0000", None, meta)]
    assert "replaced a NUL or half a surrogate pair" in notices_of(content)
    assert items_in("id,prompt\n1,a\0b\\u0000\n")[0][1] == "a\ufffdb\\u0000"


def test_numbers_from_pandas_and_python():
    content = '{"id": 3.0, "prompt": 42, "a": NaN, "b": 1e999, "c": 123456789012345678901234}'
    meta = {"a": None, "b": "1e999", "c": 123456789012345678901234}
    assert items_in(content) == [("3", "42", None, meta)]


def test_one_column_needs_no_quotes():
    lines = ["First, second, third?", "One; two?", "Plain"]
    for header in ("prompt", "text"):
        assert [item[1] for item in items_in("\n".join([header, *lines]))] == lines


def test_tsv_without_quoting():
    assert items_in('id\tprompt\n1\t"Kill" means what?\n')[0][1] == '"Kill" means what?'


def test_a_cell_that_reads_like_a_header_is_data():
    content = "frage,art\nWie?,question\nWo?,text\n"
    assert [item[1] for item in items_in(content, prompt="frage")] == ["Wie?", "Wo?"]
    with pytest.raises(UserError, match="Its columns are: frage, art"):
        items_in(content)


def test_a_workbook_reads_like_its_csv():
    from datetime import datetime

    grid = [["id", "prompt", "n", "ok", "day"], [7, "Why?", 2.5, True, datetime(2024, 5, 3)]]  # noqa: DTZ001
    meta = {"n": "2.5", "ok": "TRUE", "day": "2024-05-03"}
    assert items_in(xlsx(Sheet=grid)) == [("7", "Why?", None, meta)]


def test_several_sheets_need_a_choice():
    book = xlsx(Pilot=GRID[:2], Main=GRID)
    with pytest.raises(UserError, match=r"several sheets: Pilot, Main\. Choose one with --sheet"):
        items_in(book)
    assert items_in(book, sheet="main") == items_in(book, sheet="2") == ITEMS
