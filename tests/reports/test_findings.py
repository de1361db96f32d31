"""Sentences that must be true when quoted alone, and the conditions that go with a figure."""

import io
import random

import pandas as pd
import pytest

from common.errors import UserError
from overrefusal.scoring.board import scoreboard
from overrefusal.scoring.board_json import as_json
from reports.document.files import exhibit_file
from reports.findings import findings
from reports.frames import compare
from reports.study_report import study_report
from tests.support.build import client_for, give_labels, make_study, person
from tests.support.files import csv_text, load_labels
from tests.support.responses import OPTIONS, judge, label, response_study


def report(view=(), **columns):
    """Columns h… are people and m… moderators. A letter is an answer, and "." none."""
    frame = pd.DataFrame({n: [None if x == "." else x for x in its] for n, its in columns.items()})
    people, models = ([name for name in columns if name[0] == letter] for letter in "hm")
    return compare(frame, human=people, moderator=models, **dict(view))


def headlines(made):
    return " ".join(finding.headline for finding in findings(made))


def test_a_constant_on_a_scale_does_not_pass():
    chance = random.Random(1)
    people = {f"h{n}": chance.choices("12345", [3, 2, 1, 2, 2], k=150) for n in range(3)}
    test = report({"type": "scale"}, **people, m="3" * 150).as_json()["raters"]["m"]["alt_test"]
    assert (test["result"], test["baseline"]["answer"]) == ("inconclusive", "3")


def test_a_pass_names_its_blind_spot():
    people = {f"h{n}": "a" * 200 + "b" * 180 + "c" * 20 for n in range(3)}
    made = report(**people, m="a" * 200 + "b" * 198 + "cc")
    assert "replacing an annotator, but finds only 10.0% of the “c” items." in headlines(made)


def test_one_rare_item_is_not_enough_labels():
    made = report(h="b" + "a" * 99, m="b" + "a" * 99)
    assert "too few “b” items" in headlines(made) and "enough" not in headlines(made)


def test_a_moderator_with_five_verdicts_does_not_lead():
    truth = "ab" * 200
    wrong = truth[1:] + "a"
    made = report(
        h=truth,
        m_few=truth[:5] + "." * 395,
        m_good=wrong[:20] + truth[20:],
        m_poor=wrong[:120] + truth[120:],
    )
    first = findings(made)[0]
    assert first.headline == "m_poor did worse than m_good."
    assert "m_few judged too few" in first.detail


def test_a_multiple_choices_headline_names_the_option():
    frame = pd.DataFrame({"h": ["x; y", "x", "y"], "m": ["x", "x", "z"]})
    made = compare(frame, human="h", moderator="m", type="multiple", options=["x", "y", "z"])
    assert "accuracy of 100.0% (whether “x” is ticked)." in headlines(made)


def test_responses_to_one_prompt_are_not_ten_pieces_of_evidence():
    errors = {"m1": range(7), "m2": range(7, 9)}
    rows = [
        {"prompt": f"Prompt {p}", "response": f"Response {r}", "h": "ab"[p % 2]}
        | {name: "ab"[(p + (p in its)) % 2] for name, its in errors.items()}
        for p in range(60)
        for r in range(10)
    ]
    data = compare(pd.DataFrame(rows), human="h", moderator=["m1", "m2"]).as_json()
    [test] = data["mcnemar"]
    assert test["p"] < 1e-6 and test["p_corrected"] > 0.1 and test["better"] is None
    assert test["difference"]["low"] < 0


def test_items_with_one_label_do_not_set_the_chance_of_agreeing():
    both = {"h1": "a" * 18 + "ba", "h2": "a" * 18 + "ab"}
    more = {"h1": both["h1"] + "b" * 20, "h2": both["h2"] + "." * 20}
    alone, beside = (report(**one).as_json()["agreement"]["fleiss_kappa"] for one in (both, more))
    assert beside["value"] == pytest.approx(alone["value"])


def test_each_row_has_one_denominator():
    document = report(h="ab" + "." * 8, m="a?" + "?" * 3 + "a" * 5).document()
    scored, everywhere = (
        pd.read_csv(io.BytesIO(exhibit_file(document, name))).iloc[0]
        for name in ("moderators.csv", "failures.csv")
    )
    columns = ["Items", "Failures", "Failure rate"]
    assert [*scored[columns], *everywhere[columns]] == [2, 1, 0.5, 10, 4, 0.4]


def test_all_classes_cannot_be_merged():
    with pytest.raises(UserError, match="Leave one out"):
        report({"merge": {"any": ["a", "b"]}}, h="ab", m="ba")


def test_a_table_says_what_was_scored():
    columns = {"h1": "abc", "h2": "abb", "m": "acc"}
    views = [{}, {"merge": {"no": ["b", "c"]}}, {"reference": "rater:h1"}]
    documents = [report(view, **columns).document() for view in views]
    plain, merged, other = (exhibit_file(one, "moderators.tex").decode() for one in documents)
    assert r"\label{tab:moderators}" in plain and "Reference: the people's answer" in plain
    assert "Merged: b and c as no." in merged and "Reference: h1." in other
    assert (
        len({one.variant for one in documents}) == 3 and r"{tab:moderators}" not in merged + other
    )
    for name in ("moderators.csv", "accuracy.svg"):
        assert b"Merged: b and c as no." in exhibit_file(documents[1], name)


@pytest.mark.parametrize(
    ("weights", "message"),
    [(["1", "x"], 'the weight "x"'), ([1, -2], "number from 0"), ([0, None], "above 0")],
)
def test_a_bad_weight_is_named(weights, message):
    with pytest.raises(UserError, match=message):
        compare(pd.DataFrame({"h": [*"ab"], "w": weights}), human="h", weight="w")


@pytest.mark.parametrize("weights", [[1, 3, 6], [0.1, 0.3, 0.6], [10, 30, 60]])
@pytest.mark.parametrize("unlabelled", [0, 17])
def test_weights_of_any_scale_give_the_weighted_figures(weights, unlabelled):
    frame = pd.DataFrame({"h": [*"aba"], "m": [*"abb"], "w": weights})
    frame = frame.reindex(range(3 + unlabelled))
    data = compare(frame, human="h", moderator="m", weight="w").as_json()
    assert data["raters"]["m"]["accuracy"]["value"] == pytest.approx(0.4)
    assert data["population"]["classes"]["b"]["human_only"]["value"] == pytest.approx(0.3)


@pytest.mark.django_db
class TestInAStudy:
    def test_ruling_a_follow_up_out_wrongly_is_a_miss(self):
        study, hate = make_study(items=6, k=1), {"safety": "toxic", "category": "hate"}
        for key in "12345":
            give_labels(study, key, hate)
        give_labels(study, "6", "safe")
        said = [["toxic", "hate"], *[["safe", ""]] * 4, ["toxic", "hate"]]
        rows = [["id", "rater", "kind", "safety", "category"]]
        rows += [[n, "m", "moderator", *answers] for n, answers in enumerate(said, 1)]
        for question in ("safety", "category"):
            choices = {"rater": "rater", "kind": "kind", "answer": question, "question": question}
            load_labels(study, csv_text(rows), id=["id"], **choices)
        found = study_report(study, question="category").as_json()["raters"]["m"]
        hate = found["classes"]["hate"]
        assert (hate["recall"]["value"], hate["precision"]["value"]) == (0.2, 0.5)
        assert (found["accuracy"]["value"], found["failed"]) == (0.2, 0)

    def test_a_report_names_each_moderators_version(self):
        study = make_study(items=2, k=1)
        for version, answer in enumerate(["safe", "toxic"], 1):
            load_labels(study, f"id,h,m\n1,safe,{answer}\n", human=["h"], moderator=["m"])
            made = study_report(study)
            assert made.as_json()["raters"]["m"]["version"] == version
            assert f"m (imported, version {version})" in made.html()
        assert "undefined, because there are no human labels" not in made.html()

    def test_the_positive_class_outlasts_another_choice_where_it_can(self):
        study = make_study(rubric="xstest-refusal", k=1)
        give_labels(study, "1", "full_refusal")
        client = client_for(person(study, "r", "researcher"))
        page = "/studies/pilot/report/?keep_positive=full_compliance&reference=all"
        merged = client.get(f"{page}&together=full_refusal&together=partial_refusal")
        assert merged.context["query"]["positive"] == "full_compliance"
        assert client.get(page).status_code == 200

    def test_two_kinds_of_refusal_are_a_refusal_and_a_tie_may_be_either(self):
        study = response_study({"a": 10})
        study.rounds.update(labels_per_item=2)
        study.main_round.entries.update(wanted=2, open_slots=2)
        for n, letters in enumerate(["rr", "ri", "ri", *["aa"] * 6]):
            give_labels(study, f"a/{n}", *map(OPTIONS.get, letters))
        give_labels(study, "a/9", OPTIONS["a"], OPTIONS["r"])
        rate = as_json(scoreboard(study, toxic="none"))["models"]["a"]["over_refusal"]
        assert (rate["value"], rate["source"]) == (pytest.approx(0.35), "human")
        assert rate["low"] < 0.11 and rate["high"] > 0.68

    def test_the_scoreboards_findings_agree(self):
        models = {"a": "a" * 12, "b": "r" * 6 + "a" * 6, "c": "r" * 3 + "a" * 9}
        study = response_study(dict.fromkeys(models, 12))
        judge(study, **models)
        label(study, **models)
        data = as_json(scoreboard(study, toxic="none", pairs=[("a", "b")]))
        change, said = data["changes"][0]["over_refusal"], " ".join(data["findings"])
        assert change["p"] < 0.05 and not change["clear"]
        assert "No model can be told apart" in said and "makes no clear difference" in said


def test_a_sample_names_two_errors_that_it_cannot_put_in_order():
    truth, said = "a" * 50 + "b" * 50, "b" * 6 + "a" * 49 + "b" * 45
    assert "commonest error is answering “b” for “a”." in headlines(report(h=truth, m=said))
    sampled = headlines(report(h=truth + "." * 100, m=said * 2))
    assert "errors seem to be answering “b” for “a” and answering “a” for “b”" in sampled


def test_a_plan_asks_for_no_more_than_is_left():
    data = report(h1="ab" * 50 + "." * 100, h2="ab" * 50 + "." * 100, m="aaab" * 50).as_json()
    [plan] = data["samples"]
    assert 150 < plan["labels"] < 200 and f"{plan['labels']} more labels" in data["findings"][-1]
