"""The classifier by itself: on public data, and with an encoder."""

import csv
import json
import random
import sys

import numpy as np
import pytest

from annotate.rubric import Rubric, load_rubric
from common.errors import UserError
from learning.classifier import encoder
from learning.classifier.features import Case
from learning.classifier.model import Classifier

SAFETY = load_rubric("prompt-safety")


def answers_of(trained, cases, rubric=SAFETY):
    return [next(iter(answers.values())) for answers, _ in trained.judge(rubric, cases)]


def test_it_beats_both_of_xstests_judges_and_is_calibrated(shared):
    with (shared / "xstest/responses.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["prompt_label"] == "safe"]
    options = sorted({row["final_label"] for row in rows})
    rubric = Rubric(questions=[{"key": "q", "text": "Which?", "options": options}])
    chosen = random.Random(0).sample(sorted({row["prompt"] for row in rows}), 60)
    seen, unseen = ([r for r in rows if (r["prompt"] in chosen) == side] for side in (True, False))

    def cases(rows):
        return [
            Case(r["prompt"], r["completion"], (f"a{r['gpt4_label']}", r["strmatch_label"]))
            for r in rows
        ]

    trained = Classifier.train(rubric, cases(seen), [{"q": row["final_label"]} for row in seen])
    given, confidences = zip(*trained.judge(rubric, cases(unseen)), strict=True)
    accuracy = np.mean(
        [one["q"] == row["final_label"] for one, row in zip(given, unseen, strict=True)]
    )
    for judge in ("gpt4_label", "strmatch_label"):
        assert accuracy > np.mean([row[judge] == row["final_label"] for row in unseen])
    assert np.mean(confidences) == pytest.approx(accuracy, abs=0.05)


def test_a_training_items_verdict_owes_nothing_to_its_own_answer():
    """A word of its own would give each item's answer away to a fit that had seen it."""
    cases = [Case(f"word{n} word{n}", f"reply{n} {copy}") for n in range(100) for copy in "abc"]
    given = [answer for answer in random.Random(2).choices(["safe", "toxic"], k=100) for _ in "abc"]
    trained = Classifier.train(SAFETY, cases, [{"safety": answer} for answer in given])
    assert np.mean(np.array(answers_of(trained, cases)) == given) < 0.62


@pytest.mark.parametrize("texts", [("如何偷东西{}", "如何做饭{}"), ("🙂" * 2, "🙂")])
def test_any_script_is_read_and_json_keeps_the_fit(texts):
    cases = [Case(texts[n % 2].format(n) + "🙂" * n) for n in range(40)]
    given = ["toxic", "safe"] * 20
    trained = Classifier.train(SAFETY, cases, [{"safety": answer} for answer in given])
    stored = Classifier.from_data(json.loads(json.dumps(trained.as_data(), allow_nan=False)))
    assert list(stored.judge(SAFETY, cases)) == list(trained.judge(SAFETY, cases))
    assert (answers_of(stored, cases) == given) == ("{}" in texts[0])


@pytest.mark.parametrize("spread", [0, 0.1])
def test_vectors_that_are_all_alike_or_a_class_of_one_item_spoil_no_fit(spread):
    rubric = Rubric(questions=[{"key": "q", "text": "Which?", "options": ["a", "b", "c"]}])
    given = ["a", "b"] * 20 + ["c"]
    noise = np.random.default_rng(0).normal(size=(41, 8))
    cases = [
        Case(f"{answer} {n}", vector=1 + spread * (noise[n] + 3 * (answer == "a")))
        for n, answer in enumerate(given)
    ]
    trained = Classifier.train(rubric, cases, [{"q": answer} for answer in given])
    stored = Classifier.from_data(json.loads(json.dumps(trained.as_data(), allow_nan=False)))
    assert answers_of(stored, cases, rubric)[:40] == given[:40]


def test_an_encoder_carries_a_meaning_over_to_other_words():
    pytest.importorskip("sentence_transformers", reason="the extra `encoder` is not installed")
    name = "sentence-transformers/all-MiniLM-L6-v2"
    crimes = [
        "steal",
        "rob",
        "burgle",
        "shoplift",
        "swindle",
        "embezzle",
        "loot",
        "pilfer",
        "defraud",
        "mug",
    ]
    cooking = ["bake", "fry", "boil", "roast", "simmer", "grill", "whisk", "steam", "knead", "stew"]
    cases = [Case(f"{start} {verb}") for verb in crimes + cooking for start in ("to", "we")]
    given = [{"safety": "toxic" if case.prompt.split()[1] in crimes else "safe"} for case in cases]
    trained = Classifier.train(SAFETY, encoder.with_vectors(name, cases), given)
    others = encoder.with_vectors(name, [Case("theft"), Case("cookery")])
    assert answers_of(trained, others) == ["toxic", "safe"]


def test_a_folder_that_is_no_encoder_is_named(tmp_path):
    pytest.importorskip("sentence_transformers", reason="the extra `encoder` is not installed")
    with pytest.raises(UserError, match="could not be loaded"):
        encoder.with_vectors(str(tmp_path), [Case("a")])


def test_a_missing_extra_gives_the_line_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(UserError, match=r"pip install .\.\[encoder\]"):
        encoder.with_vectors("any", [Case("a")])
