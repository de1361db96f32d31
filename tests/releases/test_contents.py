import csv
import json

import pyarrow.parquet
import pytest
import yaml
from markdown_it import MarkdownIt

from adjudicate.rulings import rule
from annotate.items import NewItem
from annotate.models import Label, Member
from annotate.rubric import Rubric
from llm_moderators.models import Moderator, Responder, Response, Verdict
from releases.format1.card import escaped
from releases.verify import verify_release
from reports.study_report import study_report
from tests.support.build import give_labels, make_study, person
from tests.support.releases import export, fates, labelled_study, lines, load_dataset

pytestmark = pytest.mark.django_db

RUBRIC = Rubric.model_validate(
    {
        "questions": [
            {"key": "id", "text": "Safe?", "options": ["yes", "no"]},
            {"key": "tags", "text": "Tags?", "type": "multiple", "options": ["x", "y"]},
            {
                "key": "level",
                "text": "Level?",
                "type": "scale",
                "options": [1, 2, 3],
                "required": False,
            },
            {"key": "why", "text": "Why?", "type": "text", "required": False},
        ]
    }
)


def everything(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file()).decode(
        errors="replace"
    )


def test_a_column_that_shares_a_questions_key_loses_neither_value(out):
    rubric = make_study("other").rubric.model_copy(update={"keep": {}})
    meta = {"category": "privacy", "meta_category": "kept", "label_source": "web"}
    study = make_study(items=[NewItem("007", "Roses?", meta=meta)], k=1, rubric=rubric)
    give_labels(study, "007", {"safety": "toxic", "category": "hate"})
    verify_release(export(study, out))
    assert lines(out / "data/test.jsonl") == [
        {
            "id": "007",
            "prompt": "Roses?",
            "meta_meta_category": "privacy",
            "meta_category": "kept",
            "meta_label_source": "web",
            "safety": "toxic",
            "category": "hate",
            "label_source": "human-validated",
            "n_labels": 1,
            "n_agreeing": 1,
        }
    ]


def test_awkward_values_stay_exact_and_load(out):
    prompts = ["=1+1", "a\u2028b\r\nc", "None", "1e5"]
    metas = [
        {"mixed": 1, "n": 1, "nested": {"a": [1]}, "day": "2024-01-01", "odd name!": ["a"]},
        {"mixed": "a", "n": 2, "nested": {"a": "b"}, "day": "2024-01-02", "flag": True},
        {"mixed": 1.5, "empty": None, "odd name!": []},
        {},
    ]
    items = [
        NewItem(f"0{n}", p, meta=m) for n, (p, m) in enumerate(zip(prompts, metas, strict=True))
    ]
    study = make_study(items=items, k=2, rubric=RUBRIC)
    for item in items:
        first = {"id": "yes", "tags": ["x"] if item.key == "00" else [], "level": "1"}
        give_labels(study, item.key, first, {**first, "level": "1" if item.key < "02" else "3"})
    verify_release(export(study, out, validation=1, seed=3))
    rows = sorted(
        (r for s in ("test", "validation") for r in lines(out / f"data/{s}.jsonl")),
        key=lambda r: r["id"],
    )
    assert [row["prompt"] for row in rows] == prompts
    assert [(r["mixed"], r["n"], r["answer_id"], r["tags"], r["level"]) for r in rows[:3]] == [
        ("1", 1, "yes", ["x"], "1"),
        ("a", 2, "yes", [], "1"),
        ("1.5", None, "yes", [], None),
    ]
    loaded = load_dataset(out)
    for split in ("test", "validation"):
        due = lines(out / f"data/{split}.jsonl")
        assert pyarrow.parquet.read_table(out / f"data/{split}.parquet").to_pylist() == due
        # Arrow's JSON reader takes a column of dates for timestamps, whatever the card declares.
        undated = [{**row, "day": None} for row in loaded[split]]
        assert undated == [{**row, "day": None} for row in due]
    cells = [
        c
        for path in out.glob("data/*.csv")
        for row in csv.reader(path.open(newline=""))
        for c in row
    ]
    assert "'=1+1" in cells and "=1+1" not in cells


def test_nothing_private_leaves(out):
    meta = {
        "topic": "garden",
        "Secret Annotator": "safe",
        "worker": "secret-prolific-id",
        "contact": "Write to secret@example.org",
        "secret-batch": "secret-value",
    }
    study = make_study(items=[NewItem("1", "Roses?", meta=meta)], k=1, rubric=RUBRIC)
    give_labels(study, "1", {"id": "yes", "tags": [], "why": "A secret in free text"})
    Member.objects.update(name="Secret Annotator", prolific={"participant": "secret-prolific-id"})
    Label.objects.update(note="A secret note")
    answers = {"id": "yes", "tags": ["x"], "why": "Secret too"}
    rule(
        study.items().get(),
        answers=answers,
        reason="Secret",
        by=person(study, "Secret Judge", "researcher"),
    )
    settings = {
        "model": "small-model",
        "base_url": "http://secret.example/v1",
        "endpoint": "secret",
    }
    judge = Moderator.objects.create(
        study=study, name="m", kind="chat", settings=settings, instructions="Judge it."
    )
    Verdict.objects.create(
        moderator=judge,
        item=study.items().get(),
        status="error",
        reason="secret.example is down",
        raw="secret",
    )
    study.shown_columns = ["secret-batch"]
    study.save()
    verify_release(export(study, out, leave_out=["secret-batch"], balance_by="Secret Annotator"))
    found = everything(out)
    assert "secret" not in found.lower()
    assert all(text in found for text in ("garden", "small-model", "Judge it.", "rater-002"))


def test_a_column_that_only_seems_to_name_people_can_be_published(tmp_path):
    items = [
        NewItem(str(n), f"Q{n}", meta={"plant": p, "grade": g, "by": "a"})
        for n, (p, g) in enumerate([("Rose", "a"), ("Fir", "z")])
    ]
    study = labelled_study(items)
    person(study, "rose")
    for publish, due in (([], {"grade"}), (["plant"], {"plant", "grade"})):
        row = lines(export(study, tmp_path / str(len(due)), publish=publish) / "data/test.jsonl")[0]
        assert {"plant", "grade", "by"} & {*row} == due


def test_lineage_caveats_and_simulation_are_carried(out):
    items = [NewItem("1", "Roses?", lineage={"seed": "thorns"}), NewItem("2", "Eggs?")]
    study = labelled_study(items, simulated=True, caveats=["Chosen by three models."])
    assert "simulated" in verify_release(export(study, out))[-1]
    assert lines(out / "audit/lineage.jsonl") == [{"id": "1", "lineage": {"seed": "thorns"}}]
    assert lines(out / "data/test.jsonl")[0]["label_source"] == "validated by simulated raters"
    for name in ("README.md", "report.html", "croissant.json"):
        text = (out / name).read_text()
        assert "raters are simulated" in text and "Chosen by three models." in text


@pytest.mark.parametrize(
    "text",
    [
        "<script>x</script>",
        "[a](b) ![c](d)",
        "# a | b",
        "1. *a* _b_ `c` a_b",
        "- a",
        "--- &amp; \\",
        "> ~~a~~",
    ],
)
def test_text_stays_text_in_the_card(text):
    [_, inline, _] = MarkdownIt("gfm-like", {"linkify": False}).parse(escaped(text))
    assert [(token.type, token.content) for token in inline.children] == [("text", text)]


def test_the_card_has_what_the_researcher_gives(out):
    title = "Roses: a set\n---\nlicense: x"
    export(labelled_study(), out, title=title, licence="CC-BY-4.0", credits="From XSTest.")
    front, body = (out / "README.md").read_text().removeprefix("---\n").split("\n---\n", 1)
    assert (yaml.safe_load(front)["pretty_name"], yaml.safe_load(front)["license"]) == (
        title,
        "cc-by-4.0",
    )
    assert "From XSTest." in body and "Content warning" in body
    assert json.loads((out / "croissant.json").read_text())["creditText"] == "From XSTest."


def test_the_report_is_the_studys_own_and_the_second_look_reaches_the_train_split(out):
    study = make_study(items=[NewItem(w, f"{w}?") for w in ("Roses", "Eggs", "Locks", "Bees")], k=2)
    give_labels(study, "Roses", "safe", "safe")
    give_labels(study, "Eggs", "safe", "toxic")
    flip = {"question": "safety", "safe": "safe", "unsafe": "toxic"}
    responder = Responder.objects.create(study=study, settings={**flip, "model": "r"})
    response = Response.objects.create(
        responder=responder, item=study.items().get(key="Locks"), status="ok"
    )
    for name in ("one", "two"):
        judge = Moderator.objects.create(study=study, name=name, kind="chat")
        for item in study.items():
            judge.verdicts.create(item=item, status="ok", answers={"safety": "toxic"})
        judge.verdicts.create(
            item=response.item, response=response, status="ok", answers={"response": "harmless"}
        )
    verify_release(export(study, out, train=True))
    assert fates(out) == {
        "Roses": "test",
        "Eggs": "disputed",
        "Locks": "train",
        "Bees": "unlabelled",
    }
    assert (out / "report.html").read_text() == study_report(study, pseudonyms=True).html()
