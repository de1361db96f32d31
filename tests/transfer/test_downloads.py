import csv
import io
import json
from itertools import count

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from annotate.items import NewItem
from annotate.queue import serving
from annotate.queue.labels import submit_label
from common.text import storable
from releases.archive import write_folder
from releases.format2.options import Options
from releases.freezing import freeze
from tests.support.build import make_study, person
from tests.support.files import csv_text, load_items, load_labels, parquet
from transfer.downloads import download_lines

pytestmark = pytest.mark.django_db

NAMES = (f"study-{n}" for n in count())
WIDE = "id,x,y,bot,final\n1,safe,toxic,Sorry.,safe\n2,safe,safe,toxic,\n"
RATERS = {"human": ["x", "y"], "moderator": ["bot"], "ruling": "final"}


def download(study, name):
    return "".join(download_lines(study, name))


def table(study, name):
    return list(csv.DictReader(io.StringIO(download(study, name)[1:], newline="")))


def test_the_long_table_imports_again():
    study, copy = make_study(items=2, k=2), make_study("copy", items=2, k=2)
    load_labels(study, WIDE, **RATERS)
    assert [(row["rater"], row["kind"], row["safety"]) for row in table(study, "long.csv")][:4] == [
        ("x", "human", "safe"),
        ("y", "human", "toxic"),
        ("bot", "moderator", "(unparsed)"),
        ("ruling", "ruling", "safe"),
    ]
    load_labels(copy, download(study, "long.csv"), rater="rater", answer="safety", kind="kind")
    assert download(copy, "dump.jsonl") == download(study, "dump.jsonl")


def test_the_wide_table():
    study = make_study(items=3, k=2, simulated=True)
    load_labels(study, WIDE, **RATERS)
    first, second, third = table(study, "wide.csv")
    assert {name: cell for name, cell in second.items() if cell} == {
        "id": "2",
        "prompt": "Prompt number 2?",
        "topic": "cooking",
        "human.x.safety": "safe",
        "human.y.safety": "safe",
        "moderator.bot.safety": "toxic",
        "validated.safety": "safe",
        "weight": "1.5",
        "stratum": "0",
        "simulated": "true",
    }
    assert (first["ruling.safety"], third["validated.safety"]) == ("safe", "")


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)"])
def test_formulas_are_inert_in_csv_and_exact_in_json_lines(text):
    study = make_study(items=[NewItem(text, text, meta={f"{text}!": text})])
    load_labels(study, csv_text([["id", text], [text, "safe"]]), human=[text])
    [wide], [long] = table(study, "wide.csv"), table(study, "long.csv")
    assert {wide["id"], wide["prompt"], wide[f"'{text}!"], long["rater"]} == {f"'{text}"}
    assert json.loads(download(study, "wide.jsonl"))["prompt"] == text


WRITERS = [
    lambda row: json.dumps(row),
    lambda row: csv_text([list(row), row.values()], quoting=1).encode(errors="surrogatepass"),
    lambda row: parquet([{name: storable(text) for name, text in row.items()}]),
]
TEXT = st.text(st.characters(codec=None, exclude_categories=()) | st.sampled_from('\0\r\n",;\t\\='))


@settings(max_examples=30)
@given(prompt=TEXT.filter(str.strip), other=TEXT, write=st.sampled_from(WRITERS))
@example(prompt=" a\r\nb\u2028\\u0000\0\ud800 ", other="\ufeff=x", write=WRITERS[1])
def test_any_text_survives_import_labelling_export_and_import(
    tmp_path_factory, prompt, other, write
):
    # Two halves of a pair that happen to meet are one character in JSON.
    prompt, other = (json.loads(json.dumps(text)) for text in (prompt, other))
    study = make_study(next(NAMES), items=0, k=1)
    load_items(study, write({"id": "1", "prompt": prompt, "response": other, "note": other}))
    member = person(study, "a")
    offer = serving.next_item(member)
    submit_label(member, offer.assignment_id, answers={"safety": "safe"})
    folder = tmp_path_factory.mktemp("release") / "out"
    write_folder(freeze(study, Options(), by=None), folder)
    for content in (download(study, "dump.jsonl"), (folder / "data/test.jsonl").read_bytes()):
        copy = make_study(next(NAMES), items=0)
        load_items(copy, content)
        item = copy.items().get()
        assert (item.key, item.prompt) == ("1", storable(prompt))
        assert item.response == item.meta["note"] == storable(other)
