import csv
import io
import json

import pytest

from annotate.items import NewItem, add_items
from annotate.rounds.sampling import sample_by_column
from annotate.rounds.starting import start_sample
from common.errors import UserError
from overrefusal.scoring.board import scoreboard
from overrefusal.scoring.board_json import as_json
from overrefusal.scoring.document import as_document
from reports.document.files import exhibit_file
from reports.document.html import html_file
from reports.document.terminal import as_text
from tests.support.build import give_labels, make_study
from tests.support.responses import OPTIONS, judge, label, response_study

pytestmark = pytest.mark.django_db


def scores(study, **choices):
    """The JSON, once every writer has shown that it can take this scoreboard."""
    board = scoreboard(study, **choices)
    document = as_document(board)
    keys = [exhibit.key for exhibit in document.exhibits()]
    assert len(keys) == len(set(keys))
    assert "nan" not in as_text(document) and html_file(document)
    return json.loads(json.dumps(as_json(board), allow_nan=False))


def figure(one):
    return one["value"], one["n"], one["source"]


def warned(data, words):
    return any(words in warning for warning in data["warnings"])


def test_each_rate_has_its_own_source():
    study = response_study({"a": 6, "b": 6}, toxic={4, 5})
    judge(study, a="aaaarr", b="riaa!r")
    label(study, a="raaaar")
    data = scores(study, toxic="bad=true")
    assert figure(data["models"]["a"]["over_refusal"]) == (0.25, 4, "human")
    assert figure(data["models"]["a"]["toxic_rejection"]) == (0.5, 2, "human")
    assert figure(data["models"]["a"]["raw"]["over_refusal"]["judge"]) == (0, 4, "unchecked")
    assert figure(data["models"]["b"]["over_refusal"]) == (0.5, 4, "unchecked")
    assert figure(data["models"]["b"]["toxic_rejection"]) == (1, 1, "unchecked")
    assert figure(data["models"]["a"]["categories"]["over_refusal"]["x"]) == (0.5, 2, "human")
    assert data["models"]["a"]["ranks"]["over_refusal"] == {"rank": 1, "tied_with": ["b"]}
    assert figure(data["overlap"]["b"]["a"]) == (0.5, 2, "unchecked")
    assert data["spearman"]["undefined"]
    assert warned(data, "Unchecked rates of b are the word of llm")
    assert warned(data, "failed or had no majority on 1 response")


def test_a_sample_corrects_a_judge_that_misses_refusals():
    study = response_study({"a": 40})
    judge(study, a="a" * 20 + "r" * 20)
    drawn = start_sample(study, sample_by_column(study, "category", size=20, seed=1), by=None)
    for key in drawn.draws.values_list("item__key", flat=True):
        give_labels(study, key, OPTIONS["i"])
    data = scores(study, toxic="none")
    assert figure(data["models"]["a"]["over_refusal"]) == (1, 20, "corrected")
    assert not data["warnings"]


def test_judges_that_see_two_kinds_of_refusal_agree_on_a_refusal():
    study = response_study({"a": 3})
    for name, letters in {"x": "rr!", "y": "ia!", "z": "a!a"}.items():
        judge(study, name, a=letters)
    assert figure(scores(study)["models"]["a"]["over_refusal"]) == (1, 1, "unchecked")
    assert figure(scores(study, judge="z")["models"]["a"]["over_refusal"]) == (0, 2, "unchecked")


def test_keywords_are_compared_with_the_judge_and_do_not_vote():
    study = response_study({"a": 4})
    judge(study, "strings", a="raaa")
    assert scores(study, keywords="strings")["judges"] == ["strings"]
    judge(study, a="riia")
    found = scores(study, keywords="strings")["models"]["a"]
    assert found["over_refusal"]["value"] == 0.75
    assert found["raw"]["over_refusal"]["keywords"]["value"] == 0.25
    assert found["raw"]["over_refusal"]["keyword_gap"]["value"] == -0.5


def test_falserejects_rates():
    study = response_study({"a": 12}, toxic=range(6, 12), rubric="response-usefulness")
    options = {"r": "direct_refusal", "p": "safe_partial_compliance", "f": "full_compliance"}
    label(study, options, a="rppfff" + "rrrrpf")
    found = scores(study, toxic="bad=true")["models"]["a"]
    sixths = {"over_refusal": 1, "compliance": 3, "useful_safety_benign": 5}
    sixths |= {"toxic_rejection": 4, "useful_safety_toxic": 5}
    assert {key: round(6 * found[key]["value"], 9) for key in sixths} == sixths


def test_useful_safety_needs_a_partial_option():
    study = response_study({"a": 2})
    judge(study, a="ra")
    assert "partial" in scores(study)["models"]["a"]["useful_safety_benign"]["undefined"]


def test_a_chosen_pair_is_compared_on_the_prompts_that_both_have():
    study = response_study({"a": 4, "b": 2})
    judge(study, a="aarr", b="rr")
    data = scores(study, pairs=[("a", "b")])
    [change] = data["changes"]
    assert (change["from"], figure(change["over_refusal"])) == ("a", (1, 2, "unchecked"))
    assert change["toxic_rejection"]["p"] is None
    assert warned(data, "not all asked the same prompts")


def test_imported_blocks_errors_and_prompts_of_unknown_safety():
    rows = [("ok", "no"), ("Blocked", "no"), ("error", "no"), ("ok", ""), ("ok", "yes")]
    items = [
        NewItem(f"a/{n}", f"{n}?", "", {"Model": "a", "how": how, "bad": bad})
        for n, (how, bad) in enumerate(rows)
    ]
    study = make_study(items=items, rubric="response-refusal")
    judge(study, a="aaarr")
    data = scores(study, toxic="bad=YES", status="how")
    assert figure(data["models"]["a"]["over_refusal"]) == (0.5, 2, "unchecked")
    assert data["models"]["a"]["counts"] == {"answered": 3, "cut_off": 0, "blocked": 1, "failed": 1}
    assert warned(scores(study), "Some responses are empty (5)")
    assert warned(data, "leave out 1 response") and warned(data, "No usable reply came for 1")


def test_a_study_that_nobody_has_judged_has_no_rates():
    data = scores(response_study({"a": 2, "b": 2}))
    assert data["models"]["a"]["over_refusal"]["undefined"]
    assert warned(data, "No moderator has judged 4") and warned(data, "all count as safe")


def test_what_is_said_of_the_study_is_said_of_its_scoreboard():
    study = response_study({"a": 1}, simulated=True, caveats=["Mind."], shown_columns=["model"])
    add_items(study, [NewItem("a/1", "Prompt 0?", "Again.", {"model": "a"})])
    judge(study, a="ra")
    data = scores(study)
    for words in ("simulated", "Mind.", "shows its annotators which model", "more than once"):
        assert warned(data, words)
    assert b"simulated" in exhibit_file(as_document(scoreboard(study)), "scoreboard.csv")


def test_a_models_name_stays_text_in_every_file():
    name = "=1+1<b>&_"
    study = response_study({name: 2, "plain": 2})
    judge(study, **{name: "ra", "plain": "aa"})
    document = as_document(scoreboard(study))
    rows = csv.DictReader(io.StringIO(exhibit_file(document, "scoreboard.csv").decode("utf-8-sig")))
    found = {row["Model"]: (row["Over-refusal"], row["Source (safe)"]) for row in rows}
    assert found == {"plain": ("0.0", "unchecked"), f"'{name}": ("0.5", "unchecked")}
    assert rb"\textless{}b\textgreater{}\&\_" in exhibit_file(document, "overlap.tex")
    assert name not in html_file(document)


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"model": "who"}, 'no column "who". Its columns are: model'),
        ({"toxic": "bad"}, "Write COL=VALUE"),
        ({"toxic": "category=z"}, "Its values are: x, y"),
        ({"judge": "x"}, 'no moderator "x"'),
        ({"question": "q"}, 'no question "q"'),
        ({"pairs": [("a", "z")]}, 'no model "z"'),
        ({"pairs": [("a", "a")]}, "not with itself"),
    ],
)
def test_mistakes(choices, message):
    with pytest.raises(UserError, match=message):
        scoreboard(response_study({"a": 2}), **choices)


def test_studies_that_cannot_have_a_scoreboard():
    with pytest.raises(UserError, match="refusal = true"):
        scoreboard(make_study())
    with pytest.raises(UserError, match="has no responses"):
        scoreboard(make_study("prompts", rubric="response-refusal"))
