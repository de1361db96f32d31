import json

import numpy as np
import pytest
from django.core.management import CommandError, call_command

from adjudicate.rulings import rule
from annotate.items import NewItem, add_items
from annotate.models import Assignment
from annotate.people.managing import set_excluded
from annotate.queue.labels import skip_item, submit_label
from annotate.queue.serving import next_item
from annotate.rounds.changing import change_round
from annotate.studies import update_study
from annotate.versions.revising import set_earlier_answers, update_rubric
from common.errors import UserError
from juryroom.new_round import start_round
from learning.hold_out import hold_out
from learning.models import Fit
from learning.triage.attempts import abandon_triage, start_triage
from learning.triage.stages import advance
from learning.triage.standing import Standing
from learning.triage.summary import summary
from llm_moderators.held_out import held_out_ids
from llm_moderators.verdicts import NewVerdict, import_verdicts
from reports.human_sample import human_sample
from reports.selection import Selection
from tests.support import tuning
from tests.support.build import client_for, make_study, person, send, take
from tests.support.triaging import (
    add_model,
    finish,
    label_stage,
    modelled_study,
    other,
    start,
    truth,
)
from transfer.withdrawing import withdraw_selected

pytestmark = pytest.mark.django_db

LEARNED = '[[moderators]]\nname = "own"\nkind = "learned"\n'


def kept(triage):
    triage.refresh_from_db()
    return set(Standing(triage).kept.values_list("item__key", flat=True))


def sampled(triage):
    placements = triage.placements.filter(sampled=True).order_by("place")
    return list(placements.values_list("item__key", flat=True))


def stages(triage):
    return [one.design["stage"] for one in triage.rounds().filter(cancelled=False)]


def correct(study, key, answer):
    assignment = Assignment.objects.get(item__study=study, item__key=key, member__name="a")
    submit_label(person(study, "a"), assignment.pk, answers={"safety": answer})


@pytest.fixture
def study():
    return modelled_study(wrong=lambda n: n % 4 == 3)


def test_people_get_the_sample_and_the_unsure_items_and_the_model_keeps_the_surest(study):
    triage = start(study)
    assert summary(triage)["state"] == "sample" and not study.main_round.is_open
    assert sorted(label_stage(study)) == sorted(sampled(triage))
    assert next_item(person(study, "a")).why == "nothing_yet"
    done = finish(triage)
    assert (done["state"], stages(triage)) == ("certified", ["sample", "rest"])
    assert next_item(person(study, "a")).why == "finished" and not advance(study)
    assert done["model_labelled"] == done["labels_saved"] == len(kept(triage)) > 30
    assert done["human_labelled"] == done["labels_spent"] == 100 - done["model_labelled"]
    order = triage.placements.filter(sampled=False).order_by("place")
    assert kept(triage) == {one.item.key for one in order[: done["model_labelled"]]}
    assert sum(int(key) % 4 == 3 for key in kept(triage)) <= done["most_wrong"] == 10


def test_a_confidently_wrong_model_keeps_no_more_than_may_all_be_wrong():
    triage = start(modelled_study(wrong=lambda n: True, sure=lambda n: 1))
    done = finish(triage)
    assert done["state"] == "certified" and done["model_labelled"] <= 10


def test_a_model_that_will_keep_little_is_gauged_first_and_its_worse_answer_goes_last():
    study = modelled_study(300, wrong=lambda n: n % 5 in (1, 2), sure=lambda n: 0.8)
    finish(triage := start(study, 0.05))
    assert stages(triage) == ["random", "sample", "rest"]
    assert {one.answers["safety"] for one in triage.placements.filter(place__lt=50)} == {"safe"}


def test_without_confidences_the_panels_margin_gives_the_order_and_ties_go_to_people():
    study = make_study(items=[NewItem(str(n), f"Prompt {n}?") for n in range(100)], k=1)
    add_model(study, "x", wrong=lambda n: False, sure=lambda n: None)
    add_model(study, "y", wrong=lambda n: n < 20, sure=lambda n: None)
    add_model(study, "z", wrong=lambda n: False, sure=lambda n: None)
    ids = dict(study.items().values_list("key", "pk"))
    import_verdicts(study, [NewVerdict(ids[str(n)], "z", "error", None) for n in range(5)])
    triage = start(study)
    order = [int(one.item.key) for one in triage.placements.order_by("place")]
    assert {*order[:80]} == {*range(20, 100)} and {*order[95:]} == {*range(5)}
    finish(triage)
    assert not kept(triage) & {*"01234"}


def test_new_verdicts_after_the_freeze_change_nothing(study):
    finish(triage := start(study))
    before = summary(triage)
    add_model(study, wrong=lambda n: True)
    assert summary(triage) == before


def test_corrections_move_the_cut_and_taking_them_back_takes_the_new_round_back(study):
    before = finish(triage := start(study))
    first = sampled(triage)[: before["errors_allowed"] + 1]
    for key in first:
        correct(study, key, other(triage.placements.get(item__key=key).answers["safety"]))
    assert summary(triage)["state"] == "rest" and summary(triage)["most_wrong"] is None
    assert advance(study) and stages(triage) == ["sample", "rest", "rest"]
    for key in first:
        correct(study, key, truth(key))
    assert advance(study) and stages(triage) == ["sample", "rest"] and summary(triage) == before


def test_a_withdrawn_sampled_item_is_an_error_so_withdrawing_errors_gains_nothing(study):
    before, triage = finish(triage := start(study)), triage
    cut, wrong = Standing(triage).cut, [key for key in sampled(triage) if int(key) % 4 == 3]
    withdraw_selected(study, Selection(ids=(*wrong,)), by=None)
    now = summary(triage)
    assert (now["errors"], now["model_labelled"]) == (before["errors"], before["model_labelled"])
    assert now["bound"] == 10 / (100 - len(wrong)) and Standing(triage).cut == cut


def test_a_skipped_sampled_item_goes_to_another_person_and_is_an_error_until_then(study):
    triage = start(study)
    assignment, key = take(person(study, "a"))
    skip_item(person(study, "a"), assignment, reason="No")
    stuck = finish(triage)
    assert (stuck["state"], stuck["unsettled"]) == ("certified", 1)
    assert label_stage(study, "b") == [key]
    assert summary(triage)["errors"] == stuck["errors"] - (int(key) % 4 != 3)


def test_disputes_that_could_move_the_cut_wait_for_rulings_which_take_no_error_back():
    study = modelled_study(k=2, wrong=lambda n: False)
    triage, judge = start(study), person(study, "judge", "researcher")
    *split, against = sampled(triage)[: summary(triage)["errors_allowed"] + 2]
    label_stage(study, "a", lambda key: other(truth(key)) if key == against else truth(key))
    label_stage(study, "b", lambda k: other(truth(k)) if k in (*split, against) else truth(k))
    waiting = finish(triage, "ab")
    assert (waiting["state"], waiting["rulings_awaited"]) == ("rest", len(split))
    for key in (*split, against):
        rule(study.items().get(key=key), answers={"safety": truth(key)}, reason="So", by=judge)
    done = finish(triage, "ab")
    assert (done["state"], done["errors"]) == ("certified", 1)


def test_more_labels_on_the_samples_errors_take_none_back(study):
    before = finish(triage := start(study))
    send(study, [key for key in sampled(triage) if int(key) % 4 == 3], labels_per_item=3)
    label_stage(study, "bc", lambda key: other(truth(key)))
    after = summary(triage)
    assert (after["errors"], after["model_labelled"]) == (
        before["errors"],
        before["model_labelled"],
    )


def test_estimates_after_it_take_earlier_samples_and_hand_picked_rounds_as_known():
    study = modelled_study(400)
    start_round(study, by=None, size=150, seed=1)
    label_stage(study)
    send(study, toxic := [str(n) for n in range(0, 400, 5)])
    label_stage(study)
    finish(start(study, 0.05))
    ids, design, _ = human_sample(study)
    is_toxic = np.isin(ids, study.items().filter(key__in=toxic).values_list("pk", flat=True))
    assert design.weight @ is_toxic == pytest.approx(80) and design.covered.all()


def test_an_exclusion_reopens_the_sample(study):
    before = finish(triage := start(study))
    set_excluded(person(study, "a"), True, by=None)
    assert summary(triage)["state"] == "sample" and summary(triage)["model_labelled"] == 0
    assert finish(triage, "b") == before | {"labels_spent": 2 * before["labels_spent"]}


def test_a_changed_rubric_voids_it_unless_only_the_wording_changed(study):
    before = finish(triage := start(study))
    update_rubric(study, study.rubric.model_copy(update={"guidelines": "Other."}), by=None)
    assert summary(triage)["state"] == "void" and not advance(study)
    set_earlier_answers(study, 2, "wording", by=None)
    assert summary(triage) == before


def test_new_items_are_not_covered_until_another_attempt_which_can_be_abandoned(study):
    finish(first := start(study))
    assert start(study) == first
    add_items(study, [NewItem(str(n), f"Later {n}?") for n in range(100, 120)])
    assert (summary(first)["state"], summary(first)["uncovered"]) == ("certified", 20)
    second = start(study)
    assert (summary(first)["state"], summary(second)["items"]) == ("replaced", 120)
    abandon_triage(second, by=None)
    assert summary(first)["state"] == "certified" and summary(first)["attempts"] == 2


def test_the_main_round_pauses_before_the_first_batch_is_chosen(study):
    triage = start_triage(study, target=0.1, by=None)
    assert next_item(person(study, "a")).why == "nothing_yet"
    abandon_triage(triage, by=None)
    assert study.main_round.is_open


def test_abandoning_resumes_the_main_round_and_the_next_attempt_draws_afresh(study):
    first = start(study)
    with pytest.raises(UserError, match="Triage 1 is under way"):
        start(study, 0.2)
    with pytest.raises(UserError, match="Abandon it on its page"):
        change_round(first.rounds()[0], cancelled=True, by=None)
    abandon_triage(first, by=None)
    assert study.main_round.is_open and not advance(study)
    assert sampled(start(study)) != sampled(first)


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"target": 5}, "below 100%"),
        ({"target": float("nan")}, "below 100%"),
        ({"target": 0.001}, "allows no wrong answer in 100 items"),
        ({"target": 0.1, "moderator": "nobody"}, "Choose a moderator from: model"),
        ({"target": 0.1, "seed": -1}, "Choose a seed"),
    ],
)
def test_what_cannot_work_is_refused_by_name(study, choices, message):
    with pytest.raises(UserError, match=message):
        start_triage(study, by=None, **choices)
    assert not study.triages.exists()


def test_a_learned_moderator_is_trained_from_nothing_on_development_items(tmp_path, capsys):
    study = tuning.labelled_study(500, labelled=0, shuffled=False)
    (panel := tmp_path / "panel.toml").write_text(LEARNED)
    with pytest.raises(CommandError, match="start a triage"):
        call_command("moderate", "pilot", "--panel", panel)
    hold_out(study, by=None)
    call_command("triage", "pilot", "--target", "5%", "--moderator", "own", "--seed", "1")
    triage = study.triages.get()
    # People differ from the plain rule on some items, so that the model stays unsure.
    finish(triage, answer=lambda key: "toxic" if int(key) % 4 == 0 or int(key) % 7 == 0 else "safe")
    assert (
        stages(triage)[:2] == ["random", "unsure"] and "own (version" in summary(triage)["judges"]
    )
    taught = triage.rounds().filter(design__stage__in=["random", "unsure"])
    assert held_out_ids(study).isdisjoint(taught.values_list("draws__item", flat=True))
    assert not {key for fit in Fit.objects.all() for key in fit.answers} & {*sampled(triage)}
    capsys.readouterr()
    call_command("triage", "pilot", "--json")
    data = json.loads(capsys.readouterr().out)
    assert data["state"] == "certified" and data["model_labelled"] + data["human_labelled"] == 500


def test_the_api_starts_shows_and_abandons_it(study):
    client, url = client_for(person(study, "owner", "researcher")), "/api/v1/studies/pilot/triage/"
    assert client.get(url).status_code == 404
    for _ in range(2):
        assert client.post(url, {"target": 0.1}, "application/json").json()["number"] == 1
    assert client.post(url, {"target": 0.2}, "application/json").status_code == 409
    assert client.post(url + "1/abandon/").json()["state"] == "abandoned"
    finish(start(study))
    assert "nothing to abandon" in client.post(url + "2/abandon/").json()["detail"]
    assert client.get(url).json()["state"] == "certified"


def test_it_says_why_nobody_works_and_keeps_its_samples_rule(study):
    round = (triage := start(study)).rounds()[0]
    with pytest.raises(UserError, match="fixed when it is drawn"):
        change_round(round, labels_per_item=2, by=None)
    change_round(round, is_open=False, by=None)
    assert "is paused" in summary(triage)["problem"]
    change_round(round, is_open=True, by=None)
    update_study(study, label_budget=3, by=None)
    label_stage(study)
    assert "budget is spent" in summary(triage)["problem"]


def test_labels_that_the_models_items_have_already_are_not_saved():
    study = modelled_study(k=3)
    label_stage(study)
    done = finish(start(study), "bc")
    assert done["labels_saved"] == 2 * done["model_labelled"] == 300 - done["labels_spent"] > 0


def test_a_model_without_a_whole_answer_is_refused():
    study = make_study(items=30, k=1)
    ids = study.items().values_list("pk", flat=True)
    import_verdicts(study, [NewVerdict(pk, "model", "error", None) for pk in ids])
    with pytest.raises(UserError, match="no whole answer to any item"):
        start(study)
