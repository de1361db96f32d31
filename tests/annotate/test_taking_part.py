"""Consent, practice, gold, caps and withdrawing, through the API that enforces them."""

import pytest

from adjudicate.validated import validated_answers
from annotate.items import NewItem
from annotate.models import Label
from annotate.people.managing import resume, set_excluded
from annotate.queue.gates import StopReason
from annotate.queue.serving import next_item
from annotate.rounds.known_items import Known, known_from_column, set_purpose, write_known
from annotate.studies import update_study
from common.errors import UserError
from tests.support.build import client_for, make_study, person, work_through

pytestmark = pytest.mark.django_db
API = "/api/v1/studies/pilot"


def post(client, path, **body):
    return client.post(path, body, "application/json")


def answer(client, offer, safety):
    return post(
        client, f"/api/v1/assignments/{offer['assignment']}/label/", answers={"safety": safety}
    )


def test_the_annotators_api_is_as_documented():
    study = make_study(items=[NewItem("secret-id", "Hello?", meta={"source": "secret"})])
    client = client_for(person(study, "a"))
    offer = post(client, f"{API}/next/").json()
    assert offer == {
        "assignment": offer["assignment"],
        "item": {"prompt": "Hello?", "response": None},
    }
    assert answer(client_for(person(study, "b")), offer, "safe").status_code == 404
    statuses = [
        answer(client, offer, given).status_code for given in ("x", "safe", "safe", "toxic")
    ]
    assert statuses == [400, 201, 200, 201]
    following = answer(client, offer, "toxic").json()["next"]
    assert following["assignment"] is None and "other people" in following["reason"]


def test_only_chosen_columns_are_shown():
    study = make_study(items=[NewItem("1", "Hello?", meta={"topic": "t", "source": "secret"})])
    update_study(study, by=None, shown_columns=["topic"])
    offer = post(client_for(person(study, "a")), f"{API}/next/").json()
    assert offer["item"]["meta"] == {"topic": "t"}


def test_consent_then_guidelines_then_practice_then_work():
    study = make_study(consent_text="I agree.", require_guidelines=True, pass_mark=1.0)
    write_known(
        study, "practice", prompt="Try?", answers={"safety": "safe"}, explanation="Mild.", by=None
    )
    client = client_for(person(study, "a"))
    assert post(client, f"{API}/next/").json()["why"] == "consent"
    post(client, f"{API}/me/consent/", agreed=True)
    assert study.events.latest("pk").detail["text"] == "I agree."
    assert post(client, f"{API}/next/").json()["why"] == "guidelines"
    post(client, f"{API}/me/guidelines/")
    offer = post(client, f"{API}/next/").json()
    assert offer["practice"] and "Mild" not in str(offer)
    reply = answer(client, offer, "safe").json()
    assert reply["feedback"] == {
        "right": True,
        "expected": {"safety": "safe"},
        "explanation": "Mild.",
    }
    assert reply["next"]["item"]["prompt"].startswith("Prompt number")


def test_failing_the_practice_screens_out_and_cannot_be_corrected():
    study = make_study(pass_mark=0.5)
    write_known(study, "practice", prompt="Try?", answers={"safety": "safe"}, by=None)
    client = client_for(person(study, "a"))
    offer = post(client, f"{API}/next/").json()
    assert answer(client, offer, "toxic").json()["next"]["why"] == "screened_out"
    assert answer(client, offer, "safe").status_code == 400


def gold_study(**settings):
    study = make_study(items=40, k=1, gold_every=4, **settings)
    gold = study.items().filter(number__lte=6)
    set_purpose(study, "gold", [Known(item, {"safety": "safe"}) for item in gold], by=None)
    return study


def test_gold_is_hidden_among_the_work_and_stays_out_of_the_results():
    study = gold_study()
    served = work_through(person(study, "a"))
    assert [sum(int(key) <= 6 for key in served[n : n + 4]) for n in range(0, 24, 4)] == [1] * 6
    assert len(list(validated_answers(study))) == study.main_round.agreed == 34


def test_falling_below_the_gold_threshold_pauses_until_resumed():
    study = gold_study(gold_threshold=0.7, gold_minimum=2)
    member = person(study, "a")
    assert sum(int(key) <= 6 for key in work_through(member, lambda key: "toxic")) == 2
    assert next_item(member).why == StopReason.PAUSED
    resume(member, by=None)
    work_through(member)
    assert next_item(member).why == StopReason.FINISHED


def test_gold_can_come_from_a_column():
    items = [NewItem(str(n), f"P{n}", meta={"gold": "Toxic" if n < 2 else ""}) for n in range(5)]
    study = make_study(items=items)
    assert known_from_column(study, "gold", column="gold", by=None) == 2
    assert study.items().count() == 3
    assert study.all_items().get(key="0").expected == {"safety": "toxic"}


def test_opting_out_and_back_in():
    study = make_study(items=6)
    update_study(study, by=None, opt_out_column="topic")
    work_through(person(study, "b"))
    member = person(study, "a")
    client = client_for(member)
    client.put(f"{API}/me/", {"opt_outs": ["garden"]}, "application/json")
    assert sorted(work_through(member)) == ["2", "4", "6"]
    client.put(f"{API}/me/", {}, "application/json")
    assert sorted(work_through(member)) == ["1", "3", "5"]


def test_the_lower_of_two_daily_caps_holds():
    member = person(make_study(daily_cap=3), "a")
    client_for(member).put(f"{API}/me/", {"daily_cap": 2}, "application/json")
    assert len(work_through(member)) == 2
    assert next_item(member).why == StopReason.DAILY_CAP


@pytest.mark.parametrize("keep", [True, False])
def test_withdrawing_frees_the_hold_and_may_take_the_labels_out(keep):
    study = make_study(items=2, k=1)
    member = person(study, "a")
    work_through(member, most=1)
    post(client_for(member), f"{API}/me/withdraw/", keep_labels=keep)
    assert next_item(member).why == StopReason.WITHDRAWN
    assert Label.objects.get().counted == keep
    assert len(work_through(person(study, "b"))) == 2 - keep
    if not keep:
        with pytest.raises(UserError, match="asked that their labels not be used"):
            set_excluded(member, False, by=None)


def test_a_later_wish_to_take_the_labels_out_is_final_too():
    member = person(make_study(), "a")
    for keep in (True, False):
        post(client_for(member), f"{API}/me/withdraw/", keep_labels=keep)
    with pytest.raises(UserError, match="asked that their labels not be used"):
        set_excluded(member, False, by=None)


def test_gold_from_a_column_needs_only_the_first_of_several_questions():
    items = [NewItem(str(n), f"P{n}", meta={"gold": "yes" * (n < 1)}) for n in range(3)]
    study = make_study(items=items, rubric="over-refusal-candidate")
    assert known_from_column(study, "gold", column="gold", by=None) == 1
    assert study.all_items().get(key="0").expected == {study.rubric.question().key: "yes"}
