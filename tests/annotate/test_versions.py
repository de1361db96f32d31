"""Revising a rubric after work has begun."""

import pytest

from adjudicate.rulings import rule
from annotate.models import Label
from annotate.queue.gold import score
from annotate.queue.labels import submit_label
from annotate.rounds.known_items import gold_warnings, write_known
from annotate.versions.revising import set_earlier_answers, state_of_answers
from common.errors import UserError
from juryroom.overview import overview
from reports.study_report import study_report
from tests.support.build import (
    client_for,
    give_labels,
    make_study,
    person,
    take,
    validated,
    work_through,
)
from tests.support.files import load_labels
from tests.support.revising import SEVERITY, add_option, add_question, new_guidelines, revise

pytestmark = pytest.mark.django_db


@pytest.fixture
def study():
    """Items 1 and 2 are safe, and 3 is toxic."""
    study = make_study(items=3, k=1)
    work_through(person(study, "a"), lambda key: "toxic" if key == "3" else "safe")
    return study


def test_an_option_can_be_added_and_answers_stand(study):
    revise(study, add_option)
    assert study.rubric_version == 2 and len(validated(study)) == 3
    assert work_through(person(study, "a")) == []
    assert set(Label.objects.values_list("rubric_version", flat=True)) == {1}
    assert "an earlier version of the rubric" in str(study_report(study))


def test_asking_again_reopens_items_to_the_same_person_and_can_be_undone(study):
    before = validated(study)
    revise(study, new_guidelines, "again")
    assert validated(study) == {} and overview(study).labels_left == 3
    [key] = work_through(person(study, "a"), lambda key: "toxic", most=1)
    assert validated(study) == {key: "toxic"}
    set_earlier_answers(study, 2, "stand", by=None)
    assert validated(study) == before | {key: "toxic"} and overview(study).labels_left == 0
    assert "labels: 2 to version 1, 1 to version 2" in str(study_report(study))
    assert Label.objects.count() == 4


def test_the_same_answer_counts_when_it_is_asked_again(study):
    revise(study, new_guidelines, "again")
    assert len(work_through(person(study, "a"))) == 3
    assert validated(study) == dict.fromkeys("123", "safe")


def test_a_new_required_question_reopens_only_the_labels_that_it_applies_to(study):
    revise(study, add_question(SEVERITY | {"when": {"safety": ["toxic"]}}))
    assert sorted(validated(study)) == ["1", "2"]
    offer = client_for(person(study, "a")).post("/api/v1/studies/pilot/next/").json()
    assert offer["item"]["prompt"] == "Prompt number 3?" and offer["rubric_version"] == 2
    assert offer["earlier"]["answers"] == {"safety": "toxic"}
    assert "earlier" not in client_for(person(study, "b")).post("/api/v1/studies/pilot/next/").text


def test_an_optional_question_reopens_nothing_and_a_retired_one_settles_again(study):
    revise(study, add_question(SEVERITY | {"required": False}))
    assert len(validated(study)) == 3
    revise(study, lambda data: data["questions"][-1].update(required=True))
    assert validated(study) == {}
    revise(study, lambda data: data["questions"].pop())
    assert len(validated(study)) == 3


def test_a_retired_option_keeps_its_answers_and_takes_no_more():
    study = make_study(items=2, k=1)
    revise(study, add_option)
    member = person(study, "a")
    [key] = work_through(member, lambda key: "unsure", most=1)
    revise(study, lambda data: data["questions"][0]["options"].pop())
    assert validated(study) == {key: "unsure"} and "unsure" in str(study_report(study).as_json())
    with pytest.raises(UserError, match="unsure"):
        submit_label(member, take(member)[0], answers={"safety": "unsure"})


def test_a_label_from_a_page_that_showed_the_old_rubric_is_kept_under_that_version():
    study = make_study(items=1, k=1)
    assignment = take(member := person(study, "a"))[0]
    revise(study, new_guidelines, "again")
    receipt = submit_label(member, assignment, answers={"safety": "safe"})
    assert Label.objects.values_list("rubric_version", "counted").get() == (1, False)
    submit_label(member, receipt.next.assignment_id, answers={"safety": "safe"})
    assert Label.objects.get(counted=True).rubric_version == 2


def test_a_ruling_lapses_with_the_question_that_is_asked_again():
    study = make_study(items=1, k=2)
    give_labels(study, "1", "safe", "toxic")
    judge = person(study, "j", "adjudicator")
    ruling, _ = rule(study.item_set.get(), answers={"safety": "safe"}, reason="Plain", by=judge)
    revise(study, new_guidelines, "again")
    assert ruling.rubric_version == 1 and validated(study) == {}
    assert work_through(person(study, "a")) == ["1"]


def test_a_choice_that_does_not_fit_the_change_is_refused(study):
    with pytest.raises(UserError, match="more than wording"):
        revise(study, add_option, "wording")
    with pytest.raises(UserError, match="nothing to ask again"):
        revise(study, lambda data: data.update(keep={}), "again")
    study.refresh_from_db()
    assert study.rubric_version == 1


def test_annotators_are_shown_what_changed_once(study):
    revise(study, add_option)
    revise(study, new_guidelines)
    client = client_for(person(study, "a"))
    page = client.get("/studies/pilot/label/", follow=True).text
    assert "New option" in page and "Satire is safe." in page
    client.post("/studies/pilot/label/guidelines/", {"version": 3})
    assert client.get("/studies/pilot/label/").status_code == 200
    assert client_for(person(study, "new")).get("/studies/pilot/label/").status_code == 200


def test_the_page_asks_what_the_change_means(study):
    client = client_for(person(study, "r", "researcher"))
    form = {"rubric": study.rubric.as_toml().replace("Decide what", "Ask what"), "replaces": 1}
    assert "Say what this change means" in client.post("/studies/pilot/rubric/", form).text
    reply = client.post("/studies/pilot/rubric/", form | {"earlier_answers": "again"}, follow=True)
    assert "3 earlier labels will be asked again" in reply.text


def test_a_ruling_on_an_unlabelled_item_lapses_and_returns():
    study = make_study(items=1)
    rule(study.item_set.get(), answers={"safety": "safe"}, reason="Plain", by=person(study, "j"))
    revise(study, new_guidelines, "again")
    assert "Rulings that no longer settle their items: 1." in state_of_answers(study)
    assert overview(study).whole.complete == 0
    set_earlier_answers(study, 2, "stand", by=None)
    assert overview(study).whole.complete == 1 and work_through(person(study, "a")) == []


def test_nobody_is_marked_on_a_gold_item_whose_answer_is_retired():
    study = make_study(items=4, k=1, gold_every=2)
    revise(study, add_option)
    write_known(study, "gold", prompt="Gold?", answers={"safety": "unsure"}, by=None)
    work_through(member := person(study, "a"))
    assert score(member, "gold") == (0, 1)
    revise(study, lambda data: data["questions"][0]["options"].pop())
    assert score(member, "gold") == (0, 0) and "nobody is marked" in gold_warnings(study)[0]


def test_an_import_after_a_revision_says_what_it_takes_for_the_new_version():
    study, file = make_study(items=1, k=2), "id,x\n1,unsure\n"
    revise(study, add_option)
    load_labels(study, file, human=["x"])
    revise(study, lambda data: data["questions"][0]["options"].pop(), "again")
    summary = load_labels(study, file, human=["x"])
    assert summary.labels_per_item == 1
    assert "If this is the old file" in summary.warnings[0]
    assert "choose a retired option" in summary.warnings[1]
