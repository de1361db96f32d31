import json
from functools import partial
from itertools import count

import pytest
from django.core.management import call_command

from annotate.items import NewItem, add_items
from annotate.models import Label
from common.errors import UserError
from juryroom.planner.plans import carry_out, make_plan
from reports.study_report import study_report
from tests.support.build import client_for, give_labels, make_study, person
from tests.support.triaging import add_model, finish, label_stage, modelled_study

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def same_draws(monkeypatch):
    monkeypatch.setattr("secrets.randbelow", partial(next, count(1)))


def test_a_new_study_is_planned_on_stated_assumptions():
    plan = make_plan(make_study(items=500), aim="split", rows=100, money=100, hourly=12)
    assert (plan.items, plan.labels, plan.budget, plan.reaches_aim) == (133, 293, 410, True)
    assert plan.money == pytest.approx(293 * 73 / 3600 * 12, abs=0.01)
    assert "assumed to take 73 seconds" in plan.notes[0]


def test_it_goes_by_the_studys_own_pace_agreement_and_keep_rate():
    study = make_study(items=200)
    for n in range(1, 21):
        usual = "safe" if n % 2 else "toxic"
        give_labels(study, str(n), "safe" if n <= 10 else usual, usual, usual)
    Label.objects.update(seconds=10)
    plan = make_plan(study, aim="split", rows=30, labels=45)
    assert (plan.rates.seconds_a_label, plan.rates.labels_an_item) == (10, 2.25)
    assert (plan.items, plan.reaches_aim) == (20, False)
    assert "45 labels buys a test split of about 20 validated rows" in plan.sentences[0]
    assert "needs no more labels" in make_plan(study, aim="split", rows=10).sentences[0]


def test_a_plan_for_a_rate_is_set_up_once_and_reaches_its_margin():
    study = modelled_study(400, k=3)
    plan = carry_out(study, aim="rate", margin=10, labels=500, by=None)
    study.refresh_from_db()
    assert (study.stop_early, study.label_budget, plan.items) == (True, 500, 78)
    with pytest.raises(UserError, match="is under way"):
        carry_out(study, aim="rate", margin=10, labels=500, by=None)
    assert len(label_stage(study, "abc")) == 78
    rate = study_report(study).as_json()["population"]["classes"]["toxic"]["human_only"]
    assert rate["high"] - rate["low"] <= 0.2
    assert make_plan(study, aim="rate", margin=10).needed == 0


def test_to_choose_between_moderators_people_get_only_items_on_which_those_differ():
    study = modelled_study(200, wrong=lambda n: False)
    with pytest.raises(UserError, match="two or more"):
        make_plan(study, aim="compare", margin=10)
    add_model(study, "poor", wrong=lambda n: n % 4 == 0)
    assert carry_out(study, aim="compare", margin=20, by=None).items == 13
    assert {int(key) % 4 for key in label_stage(study)} == {0}
    assert study_report(study).as_json()["mcnemar"][0]["better"] == "model"


def test_each_plans_labels_join_those_of_the_earlier_ones_in_the_report():
    study = modelled_study(200, wrong=lambda n: False)
    add_model(study, "poor", wrong=lambda n: n % 4 == 0)
    labelled = 0
    for aim, margin in (("rate", 12), ("compare", 12), ("rate", 7)):
        plan = carry_out(study, aim=aim, margin=margin, by=None)
        assert len(label_stage(study)) == plan.items > 0
        labelled += plan.items
        assert study_report(study).analysis.referenced == labelled


def test_moderators_that_judged_only_some_items_need_as_many_labels():
    study = modelled_study(200, wrong=lambda n: False)
    add_model(study, "poor", wrong=lambda n: n % 4 == 0)
    add_items(study, [NewItem(str(n), f"Later {n}?") for n in range(200, 1000)])
    assert make_plan(study, aim="compare", margin=20).needed == 13


def test_a_certificate_is_not_started_on_a_budget_that_cannot_finish_it(capsys):
    study = modelled_study()
    with pytest.raises(UserError, match="buys no certificate"):
        carry_out(study, aim="certified", target=0.1, labels=5, by=None)
    call_command("plan", "pilot", "--aim=certified", "--target=10%", "--start", "--json")
    assert json.loads(capsys.readouterr().out)["reaches_aim"]
    assert finish(study.triages.get())["state"] == "certified"


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("aim=split", "how many rows"),
        ("aim=rate&margin=0", "above 0"),
        ("aim=split&rows=5&money=10", "pay for an hour"),
        ("aim=split&rows=5&money=10&hourly=10&labels=3", "not in both"),
        ("aim=certified&target=0.1", "has no moderator"),
    ],
)
def test_the_api_names_what_is_missing(query, message):
    client = client_for(person(make_study(items=20), "owner", "researcher"))
    reply = client.get(f"/api/v1/studies/pilot/plan/?{query}")
    assert reply.status_code == 400 and message in reply.json()["detail"]
