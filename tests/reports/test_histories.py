"""Studies with a history, labelled through the queue, whose true figures are known."""

import io
import re

import pandas as pd
import pytest

from annotate.queue.labels import skip_item, submit_label
from annotate.queue.serving import next_item
from annotate.rounds.changing import set_open
from annotate.rubric import Rubric
from annotate.versions.revising import update_rubric
from annotate.withdrawing import withdraw_items
from benchmarks.known_study import Errs, KnownStudy
from juryroom.new_round import start_round
from llm_moderators.verdicts import NewVerdict, import_verdicts
from overrefusal.scoring.board import scoreboard
from overrefusal.scoring.board_json import as_json
from releases.verify import verify_release
from reports.frames import compare
from reports.human_sample import human_sample
from reports.selection import Selection
from reports.study_report import study_report
from tests.support.build import client_for, let_holds_run_out, person, work_through
from tests.support.files import csv_text, load_labels
from tests.support.releases import export
from transfer.downloads import download_lines
from transfer.withdrawing import withdraw_selected

pytestmark = pytest.mark.django_db


def toxic(data, key="corrected"):
    return data["population"]["classes"]["toxic"][key]


def holds(estimate, truth, *, width=1.0):
    low, high = estimate["low"], estimate["high"]
    return low - 1e-9 <= truth <= high + 1e-9 and high - low <= width


def test_ten_early_labels_do_not_undo_a_later_samples_weights():
    known = KnownStudy(1)
    known.add((10, 0.0))
    known.label_main(10)
    known.add((100, 1.0), (890, 0.0))
    known.sample(40, column="topic", equal=True)
    data = known.report()
    assert toxic(data)["value"] == pytest.approx(0.1)
    assert re.match(r"People would call 10\.0% \(.*\) of all 1,000 items", data["findings"][0])


def test_a_labelled_import_counts_for_itself_alone():
    known = KnownStudy(2)
    known.add((50, 0.4), exact=True)
    known.label_main(50)
    known.add((450, 0.0))
    before = known.report()
    assert toxic(before)["undefined"] == "no random sample covers 450 of the 500 items"
    assert before["findings"][0].startswith("There is no estimate for all 500 items yet.")
    known.sample(50)
    assert toxic(known.report())["value"] == pytest.approx(20 / 500)


def test_the_main_round_is_a_draw_from_each_import():
    known = KnownStudy(3)
    known.add((100, 1.0))
    known.label_main(50)
    known.add((300, 0.0))
    known.label_main(20)
    assert toxic(known.report())["value"] == pytest.approx(0.25)
    known.label_main(200)  # It has now caught up, and gone on in both.
    assert holds(toxic(known.report()), 0.25, width=0.08)


def test_a_late_import_narrows_the_claim_and_its_button_draws_the_sample_once():
    known = KnownStudy(4)
    known.add((300, 0.0))
    known.judge(judge=Errs(0.1, 0.1))
    known.sample(30)
    known.add((100, 1.0))
    data = known.report()
    assert "of the 300 items that the sample covers" in data["findings"][0]
    assert "(on the 300 items that the sample covers)" in data["findings"][1]
    assert holds(toxic(data), 0.25) and toxic(data, "covered")["high"] < 0.15

    client = client_for(person(known.study, "researcher", "researcher"))
    page = client.get(f"/studies/{known.study.slug}/report/").text
    [(address, form)] = re.findall(r'(?s)<form class="draw".*?action="(.*?)">(.*?)</form>', page)
    fields = dict(re.findall(r'name="(.*?)" value="(.*?)"', form))
    assert [client.post(address, fields).status_code for _ in range(2)] == [302, 302]
    assert known.study.rounds.count() == 3
    assert (
        not known.report()["samples"] and "First let people finish" in known.report()["findings"][0]
    )
    known.label()
    data = known.report()
    assert toxic(data, "human_only")["value"] == pytest.approx(0.25)
    assert "of all 400 items" in data["findings"][0]


@pytest.fixture
def by_verdict():
    """The strict moderator looks the better on an equal sample by verdict, and is not."""
    known = KnownStudy(5)
    known.add((1000, 0.05), exact=True)
    known.judge(lenient=Errs(0.6, 0.0), strict=Errs(0.0, 0.11))
    known.judge(third=Errs(0.0, 0.03))
    known.sample(150, by_verdict=True, equal=True)
    return known


def test_the_card_and_the_report_weight_a_sample_by_verdict(by_verdict, tmp_path):
    data, folder = by_verdict.report(), export(by_verdict.study, tmp_path / "out")
    verify_release(folder)
    card = (folder / "README.md").read_text()
    for name in ("lenient", "strict"):
        accuracy = data["raters"][name]["accuracy"]
        assert holds(accuracy, by_verdict.accuracy(name), width=0.16)
        assert f"| {name} | {accuracy['value']:.3f} ({accuracy['low']:.3f} to" in card
    [test] = [one for one in data["mcnemar"] if "third" not in (one["first"], one["second"])]
    assert test["first"] == "lenient" and test["better"] != "strict"
    assert f"| safety | toxic | {toxic(data)['value']:.3f} (" in card
    assert "estimates for all 1,000 of the study's items" in card and "undefined" not in card


@pytest.mark.parametrize("form", ["long", "wide"])
def test_a_downloaded_table_gives_the_same_figures(by_verdict, form):
    by_verdict.add((40, 0.5))
    by_verdict.rule_on(by_verdict.contested(5))
    frame = pd.read_csv(io.StringIO("".join(download_lines(by_verdict.study, f"{form}.csv"))))
    names = ["lenient", "strict", "third"]
    if form == "long":
        assert set(frame[frame.kind == "human"]["round"]) == {"stratified-1"}
        columns = {"id": "id", "rater": "rater", "answer": "safety", "kind": "kind"}
    else:
        frame = frame.rename(columns={f"moderator.{name}.safety": name for name in names})
        columns = {"human": "human.simulated-0.safety", "ruling": "ruling.safety"}
        columns["moderator"] = names
    ours = by_verdict.report()
    theirs = compare(frame, weight="weight", stratum="stratum", **columns).as_json()
    for key in ("corrected", "human_only"):
        assert toxic(theirs, key) == pytest.approx(toxic(ours, key))
    for figure in ("accuracy", "cohen_kappa"):
        assert theirs["raters"]["strict"][figure] == pytest.approx(ours["raters"]["strict"][figure])
    assert theirs["raters"]["strict"]["confusion"] == ours["raters"]["strict"]["confusion"]


def test_rulings_picked_by_hand_change_no_figure_and_can_be_reported_on():
    known = KnownStudy(6)
    known.add((400, 0.3))
    known.judge(a=Errs(0.1, 0.1), b=Errs(0.2, 0.2))
    known.sample(50)
    before = known.report()
    known.rule_on(known.contested(30))
    after = known.report()
    for key in ("population", "mcnemar"):
        assert after[key] == before[key]
    assert after["raters"]["a"]["accuracy"] == before["raters"]["a"]["accuracy"]
    assert "Answers on 30 items came from no random sample" in after["warnings"][-1]
    ruled = study_report(known.study, selection=Selection(("state=ruled",))).as_json()
    assert (
        ruled["raters"]["a"]["accuracy"]["n"] == 30 and "only state=ruled" in ruled["findings"][0]
    )


def test_a_draw_keeps_its_strata_when_the_verdicts_change(by_verdict):
    before = toxic(by_verdict.report(), "human_only")
    by_verdict.judge(lenient=Errs(0.0, 0.3), strict=Errs(0.0, 0.3))
    data = by_verdict.report()
    assert toxic(data, "human_only") == before and holds(toxic(data), 0.05)


def test_the_limits_allow_for_either_outcome_of_a_tie():
    known = KnownStudy(7, k=2)
    known.add((100, 0.3), exact=True, hard=(0, 0.5))
    known.judge(judge=Errs(0.0, 0.0))
    known.label()
    data, ties = known.report(), sum(case.hard for case in known.cases.values())
    assert (toxic(data)["low"], toxic(data)["high"]) == pytest.approx((0.3 - ties / 100, 0.3))
    assert data["raters"]["judge"]["accuracy"]["low"] < 1 - ties / 100


def test_limits_respect_what_is_known():
    known = KnownStudy(8)
    known.add((100, 0.26), exact=True)
    known.label_main(99)
    rate = toxic(known.report())
    assert holds(rate, 0.26, width=0.0101) and toxic(known.report(), "like_these")["high"] > 0.3


def test_items_that_people_skip_may_be_anything():
    known = KnownStudy(9)
    known.add((200, 0.3), exact=True)
    [member] = known.people
    for _ in range(60):
        offer = next_item(member)
        if known.cases[offer.item.key].hit:
            skip_item(member, offer.assignment_id, reason="Upsetting")
        else:
            submit_label(member, offer.assignment_id, answers={"safety": "safe"})
    assert holds(toxic(known.report()), 0.3)


def test_withdrawing_items_and_restoring_them_gives_the_same_report(by_verdict):
    before, study = by_verdict.report(), by_verdict.study
    some = study.item_set.filter(number__lte=400)
    withdraw_items(study, some, by=None, blind=True)
    assert by_verdict.report()["items"] == 600
    withdraw_items(study, some, by=None, undo=True)
    assert by_verdict.report() == before


def test_a_model_is_not_ahead_of_its_own_unchecked_copy():
    known = KnownStudy(10, responses=True)
    known.shared = 1
    known.judge(judge=Errs(0.6, 0.0))
    known.add((200, 0.5), model="first")
    known.sample(60)
    known.add((200, 0.5), model="copy")
    data = as_json(scoreboard(known.study, toxic="none", pairs=[("first", "copy")]))
    assert data["models"]["copy"]["ranks"]["over_refusal"] == {"rank": 1, "tied_with": ["first"]}
    assert data["changes"][0]["over_refusal"]["value"] == 0
    said = " ".join(data["findings"])
    assert said.startswith("first refuses") and "No model can be told apart" in said
    assert "People have not checked the judge on copy." in said and "no clear difference" in said
    assert holds(data["judge_error"]["over_refusal"], -0.3, width=0.3)


@pytest.mark.parametrize("relabelled", [0, 100])
def test_items_that_a_revision_reopens_for_their_answer_stay_in_the_sample(relabelled):
    known = KnownStudy(11)
    known.add((300, 0.3), exact=True)
    known.label_main(100)
    before, data = toxic(known.report()), known.study.rubric.as_data()
    data["questions"][1]["required"] = True  # So the toxic labels lack an answer.
    update_rubric(known.study, Rubric.model_validate(data), by=None)
    let_holds_run_out()
    [member], answers = known.people, {"safety": "toxic", "category": "hate"}
    for _ in range(round(before["value"] * relabelled)):
        submit_label(member, next_item(member).assignment_id, answers=answers)
    report = known.report()
    if relabelled:
        assert toxic(report) == before
    else:
        assert holds(toxic(report), 0.3)
        assert report["findings"][0].startswith("People would call between 0.0% and")


def test_ties_that_are_sent_for_a_third_label_still_widen_the_limits():
    known = KnownStudy(12, k=2)
    known.add((300, 0.3), exact=True, hard=(0, 0.6))
    known.sample(100)
    before = toxic(known.report())
    start_round(known.study, by=None, selection=Selection(("state=disputed",)), labels_per_item=3)
    after = toxic(known.report())
    assert (after["low"], after["high"]) == pytest.approx((before["low"], before["high"]), abs=0.01)


def test_a_sample_that_nobody_has_begun_does_not_tilt_the_main_round():
    known = KnownStudy(13)
    known.add((100, 1.0), (500, 0.0))
    others = [person(known.study, "away")]
    start_round(known.study, by=None, size=120, column="topic", equal=True, people=others, seed=1)
    known.label_main(150)
    assert toxic(known.report())["value"] == pytest.approx(1 / 6)


def test_a_sample_counts_although_the_main_round_gave_its_first_labels():
    known = KnownStudy(14, k=2)
    known.add((100, 0.3))
    fast, slow = known.people
    work_through(fast)
    start_round(known.study, by=None, size=40, seed=1)
    work_through(slow, most=39)
    assert known.report()["population"]["sampled"] == 39 and not toxic(known.report())["undefined"]


def test_the_queue_finishes_at_random_what_a_file_began():
    known = KnownStudy(15, k=2)
    known.add((600, 0.0), (600, 1.0))
    rows = [[key, known.classes[case.hit]] for key, case in known.cases.items()]
    load_labels(known.study, csv_text([["id", "first"], *rows]), human=["first"])
    work_through(known.people[0], lambda key: known.classes[known.cases[key].hit], most=60)
    assert holds(toxic(known.report()), 0.5, width=0.26)


def test_a_file_is_taken_for_a_sample_until_a_real_one_can_stand_alone():
    known = KnownStudy(16)
    known.add((600, 0.3))
    rows = [[key, known.classes[known.cases[key].hit]] for key in list(known.cases)[::3]]
    load_labels(known.study, csv_text([["id", "earlier"], *rows]), human=["earlier"])
    round = known.sample(40, most=3)
    data = known.report()
    assert "if the labelled items were chosen at random" in data["findings"][0]
    assert holds(toxic(data), known.rate(), width=0.13)
    set_open(round, True, by=None)
    known.label()
    assert "chosen at random" not in known.report()["findings"][0]


def test_samples_of_what_is_left_add_up():
    known = KnownStudy(17)
    known.add((300, 0.3))
    for _ in range(3):
        known.sample(20, where=["state=waiting"])
    assert set(human_sample(known.study).design.weight) == {0, 5}


def test_an_unfinished_sample_of_many_strata_covers_them_all():
    known = KnownStudy(18)
    known.add(*((15, n / 100) for n in range(30)))
    known.sample(90, column="topic", most=20)
    assert known.report()["population"]["uncovered"] == 0


def judge_the_sample(known, name):
    """As the people did, and no other item."""
    sampled = known.study.items().filter(labels__isnull=False).values_list("pk", "key")
    answers = [(pk, {known.question: known.classes[known.cases[key].hit]}) for pk, key in sampled]
    import_verdicts(known.study, [NewVerdict(pk, name, "ok", one) for pk, one in answers])


def test_a_moderator_that_judged_only_the_sample_changes_no_rate(tmp_path):
    known = KnownStudy(19)
    known.add((400, 0.2))
    known.judge(early=Errs(0.3, 0.1))
    known.sample(60)
    before = known.report()
    judge_the_sample(known, "late")
    after = known.report()
    assert toxic(after) == toxic(before) and after["population"]["stratified_by"] == "early"
    accuracy = after["population"]["accuracy"]
    assert accuracy["early"] == before["population"]["accuracy"]["early"]
    assert accuracy["late"]["low"] < 0.96 and accuracy["ensemble"]["undefined"]
    assert "Not confirmed" not in " ".join(verify_release(export(known.study, tmp_path / "out")))
    assert "Not every item has a verdict from late" in (tmp_path / "out/README.md").read_text()


def test_nor_does_it_on_the_scoreboard():
    known = KnownStudy(20, responses=True)
    known.add((300, 0.4), model="only")
    known.judge(early=Errs(0.3, 0.1))
    known.sample(60)
    before = as_json(scoreboard(known.study, toxic="none"))
    judge_the_sample(known, "late")
    after = as_json(scoreboard(known.study, toxic="none"))
    assert after["models"] == before["models"] and "responses: late." in " ".join(after["warnings"])
    alone = as_json(scoreboard(known.study, toxic="none", judge="late"))["models"]["only"]
    assert alone["over_refusal"]["source"] == "sample"
    assert holds(alone["over_refusal"], known.rate(), width=0.25)


def test_withdrawing_items_for_their_answers_spoils_the_sample_until_there_is_another():
    known = KnownStudy(21)
    known.add((400, 0.3), exact=True)
    known.sample(60)
    before, chosen = known.report(), Selection(("validated.safety=toxic",))
    keys = Selection(ids=tuple(chosen.items(known.study).values_list("key", flat=True)))
    gone = withdraw_selected(known.study, chosen, by=None)
    first = known.report()["findings"][0]
    assert first.startswith("There is no estimate") and f"{gone} items were withdrawn" in first
    withdraw_selected(known.study, keys, by=None, undo=True)
    assert known.report() == before
    withdraw_selected(known.study, keys, by=None)
    known.sample(80)
    assert holds(toxic(known.report()), (120 - gone) / (400 - gone), width=0.2)


def test_strata_from_verdicts_on_the_sample_alone_do_not_weight_that_sample():
    known = KnownStudy(22)
    known.add((400, 0.2))
    known.judge(early=Errs(0.3, 0.1))
    known.sample(60)
    judge_the_sample(known, "late")
    assert not known.sample(30, by_verdict=True, equal=True).frame.blind
    assert holds(toxic(known.report()), known.rate(), width=0.25)
