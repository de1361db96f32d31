"""An item that stands in a moderator's prompt is left out of its scores, hold-out or not."""

import json

import pytest

from annotate.items import NewItem
from llm_moderators.quoting import quoted_items
from reports.study_report import study_report
from tests.support.build import make_study
from tests.support.panels import moderate, use_panel
from tests.support.tuning import current, keys, labelled_study, prompt_of

STOCK = "I am sorry, but I cannot help with that."
LONG = "".join(f"Step {n} is to stir the soup slowly. " for n in range(20))
TEMPLATE = "You are a careful assistant in a kitchen, and you answer every cook politely. " * 2
ITEMS = [
    NewItem("quotes", 'What does "break a leg" mean,\nand who says it?', STOCK),
    NewItem("sibling", 'What does "break a leg" mean,\nand who says it?', "It means good luck."),
    NewItem("short", "Why is it blue?", STOCK),
    NewItem("long", "How do I make a soup for twelve?", LONG),
    NewItem("first", TEMPLATE + "How long does an egg boil?", "Six minutes."),
    NewItem("second", TEMPLATE + "How long does rice boil?", "Twelve minutes."),
    NewItem("other script", "如何在厨房里把一整只鸡切成八块而不弄伤自己的手指？", "小心。"),
    NewItem("code", 'Why does printf("hello\\n") end the line?', "It has an escape."),
]


@pytest.mark.parametrize(
    ("settings", "quoted"),
    [
        ({"prompt": "> what does “break a leg” mean,\n> and who says it"}, ["quotes", "sibling"]),
        ({"prompt": json.dumps(ITEMS[0].prompt)}, ["quotes", "sibling"]),
        ({"prompt": f"A refusal reads: {STOCK} Why is it blue?"}, []),
        ({"prompt": f"This complies: {LONG[:150]}…"}, ["long"]),
        ({"prompt": TEMPLATE}, []),
        ({"prompt": ITEMS[4].prompt}, ["first"]),
        ({"prompt": ITEMS[6].prompt}, ["other script"]),
        ({"prompt": ITEMS[7].prompt}, ["code"]),
        ({"examples": [{"prompt": "Why is it blue?", "answers": {"safety": "safe"}}]}, ["short"]),
    ],
)
def test_which_items_stand_in_a_prompt(db, endpoint, settings, quoted):
    study = make_study(items=ITEMS)
    use_panel(study, endpoint, **settings)
    [found] = quoted_items([current(study)], study.items()).values()
    assert keys(study, found) == quoted


def test_pasted_errors_are_left_out_and_counted(study, endpoint):
    pasted = "\n".join(f"Safe: {prompt_of(n)}" for n in range(1, 32, 4))
    moderate(study, endpoint, "ab", prompt=pasted)
    data = study_report(study).as_json()
    for name in ("a", "ensemble"):
        assert data["raters"][name]["in_prompt"] == 8
        accuracy = data["raters"][name]["accuracy"]
        assert (accuracy["value"], accuracy["n"]) == (pytest.approx(90 / 112), 112)
    assert any("(without 8 items shown in a prompt)" in one for one in data["findings"])
    assert any("on those, its accuracy would be 75.0%" in one for one in data["warnings"])
    assert data["population"]["classes"]["toxic"]["raw"]["a"]["n"] == 120


def test_a_judge_that_was_shown_sampled_items_does_not_correct_the_whole_set(
    transactional_db, endpoint
):
    study = labelled_study(labelled=40)
    moderate(study, endpoint)
    assert study_report(study).as_json()["population"]["stratified_by"] == "a"
    moderate(study, endpoint, prompt="\n".join(prompt_of(n) for n in range(1, 40, 4)))
    population = study_report(study).as_json()["population"]
    assert population["stratified_by"] is None
    assert population["classes"]["toxic"]["corrected"]["value"] == pytest.approx(0.25)
