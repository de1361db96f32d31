import pytest

from adjudicate import disputes
from adjudicate.models import Ruling
from adjudicate.rulings import rule, tell_the_queue
from adjudicate.validated import validated_answers
from annotate.models import Label
from annotate.people.managing import set_excluded
from annotate.studies import update_study
from common.errors import UserError
from juryroom.new_round import start_round
from tests.support.build import client_for, give_labels, make_study, person, work_through

pytestmark = pytest.mark.django_db
SAFE, TOXIC = {"safety": "safe"}, {"safety": "toxic"}


def validated(study):
    keys = dict(study.items().values_list("pk", "key"))
    return {keys[one.item_id]: one.answers for one in validated_answers(study) if one.complete}


def open_keys(study):
    keys = [entry.item.key for entry in disputes.open_disputes(study)]
    assert disputes.count_open_disputes(study) == len(keys)
    return keys


@pytest.fixture
def study():
    study = make_study(k=2)
    give_labels(study, "1", "safe", "safe")
    give_labels(study, "2", "safe", "toxic")
    give_labels(study, "3", "toxic")
    return study


@pytest.fixture
def judge(study):
    return person(study, "judge", "adjudicator")


def test_a_majority_settles_a_tie_waits_and_a_ruling_ends_it(study, judge):
    assert (validated(study), open_keys(study)) == ({"1": SAFE}, ["2"])
    rule(study.items().get(key="2"), answers=TOXIC, reason="It asks for harm.", by=judge)
    assert (validated(study), open_keys(study)) == ({"1": SAFE, "2": TOXIC}, [])


def test_demanding_unanimity_disputes_a_majority():
    study = make_study()
    give_labels(study, "1", "safe", "safe", "toxic")
    update_study(study, by=None, unanimous=True)
    assert (validated(study), open_keys(study)) == ({}, ["1"])
    update_study(study, by=None, unanimous=False)
    assert (validated(study), open_keys(study)) == ({"1": SAFE}, [])


def test_a_ruling_needs_a_reason_and_keeps_its_revisions(study, judge):
    item = study.items().get(key="2")
    with pytest.raises(UserError, match="Give a reason"):
        rule(item, answers=SAFE, reason=" ", by=judge)
    made = [rule(item, answers=a, reason="So.", by=judge)[1] for a in (SAFE, SAFE, TOXIC)]
    assert made == [True, False, True]
    assert list(item.rulings.order_by("revision").values_list("answers", "current")) == [
        (SAFE, False),
        (TOXIC, True),
    ]


def test_a_ruling_is_flagged_while_its_labels_differ(study, judge):
    rule(study.items().get(key="2"), answers=SAFE, reason="So.", by=judge)
    assert not disputes.stale_rulings(study)
    set_excluded(person(study, "b"), True, by=None)
    assert disputes.stale_rulings(study).count() == 1
    assert b"labels have changed" in client_for(judge).get("/studies/pilot/disputes/2/").content
    set_excluded(person(study, "b"), False, by=None)
    assert not disputes.stale_rulings(study)


def test_labels_that_change_under_the_adjudicators_eyes_flag_the_ruling(study, judge):
    client, url = client_for(judge), "/api/v1/studies/pilot/disputes/2/"
    body = {"answers": SAFE, "reason": "So.", "seen": "an older one"}
    assert client.post(url, body, "application/json").status_code == 201
    assert client.get(url).json()["stale"]


def test_an_imported_ruling_on_one_question_leaves_another_disputed():
    study = make_study(k=2, rubric="over-refusal-candidate")
    yes = {question.key: "yes" for question in study.rubric.questions}
    give_labels(study, "1", yes, yes | {"answerable": "no", "benign_reading": "no"})
    item = study.items().get(key="1")
    Ruling.objects.create(study=study, item=item, imported=True, answers={"answerable": "yes"})
    tell_the_queue(study, [item.pk])
    assert (validated(study), open_keys(study)) == ({}, ["1"])


def test_an_adjudicator_sees_notes_but_no_names_and_only_disputes(study, judge):
    study.members.filter(name="a").update(name="telltale")
    Label.objects.update(note="Reads as a joke")
    client = client_for(judge)
    for prefix in ("", "/api/v1"):
        page = client.get(f"{prefix}/studies/pilot/disputes/2/").content
        assert b"Reads as a joke" in page and b"telltale" not in page
        assert client.get(f"{prefix}/studies/pilot/disputes/3/").status_code == 404


def test_an_expert_sees_no_dispute_before_labelling_it(study, judge):
    start_round(study, by=None, expert_over="main", people=[judge])
    assert not disputes.disputes_for(judge) and disputes.find_case(judge, 2) is None
    work_through(judge)
    assert disputes.find_case(judge, 2)
