"""Rounds never rewrite each other, and the dashboard says why work has stopped."""

import pytest

from adjudicate.rulings import rule
from annotate.accounts.invitations import invite
from annotate.models import Entry, Study
from annotate.people.managing import pause, resume, set_excluded
from annotate.queue.serving import Offer, next_item
from annotate.rounds.changing import change_round, set_open
from annotate.rounds.known_items import Known, gold_warnings, set_purpose, write_known
from annotate.rounds.progress import Progress, progress_of
from annotate.rounds.sampling import random_sample
from annotate.rounds.starting import start_sample
from annotate.studies import set_state, update_study
from common.errors import UserError
from juryroom.new_round import notes_on, start_round
from juryroom.overview import overview
from releases.verify import verify_release
from tests.support.build import (
    client_for,
    give_labels,
    make_study,
    person,
    send,
    take,
    validated,
    work_through,
)
from tests.support.files import load_labels
from tests.support.releases import export, fates

pytestmark = pytest.mark.django_db


def test_a_later_sample_never_lowers_what_an_earlier_one_needs():
    study = make_study(items=8)
    first = send(study, "123456", labels_per_item=3)
    for key in "123456":
        give_labels(study, key, *["safe"] * (3 if key < "4" else 2))
    second = send(study, "34567", labels_per_item=1)
    assert progress_of(first) == Progress(items=6, complete=3, labels=15, labels_wanted=18)
    assert sorted(validated(study)) == ["1", "2", "3"]
    assert sorted(work_through(person(study, "d"))) == ["4", "5", "6", "7"]
    assert progress_of(first).complete == 6 and progress_of(second).complete == 5
    assert "7" in validated(study)


def test_a_sample_that_asks_for_more_takes_no_answer_away_and_can_be_cancelled(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path
    study = make_study(items=6)
    first = send(study, "123", labels_per_item=1)
    work_through(person(study, "a"))
    states = Entry.objects.order_by("number").values_list("wanted", "outcome")
    before, entries = validated(study), list(states.all())
    second = send(study, "234", labels_per_item=3)
    work_through(person(study, "b"), lambda key: "toxic", most=1)
    set_open(second, False, by=None)
    assert validated(study) == before and len(before) == 3
    assert progress_of(first).complete == 3 and progress_of(second).complete == 0
    assert verify_release(folder := export(study, tmp_path / "release"))
    assert [key for key, fate in fates(folder).items() if fate == "test"] == ["1", "2", "3"]

    change_round(second, cancelled=True, by=None)
    assert validated(study) == before
    assert list(states.all()) == entries
    change_round(second, cancelled=False, by=None)
    for name in "bc":
        work_through(person(study, name), lambda key: "toxic")
    assert validated(study) == {"1": "safe", "2": "toxic", "3": "toxic"}


def test_cancelling_resumes_the_main_round_only_if_nothing_else_paused_it():
    study = make_study()
    first, second = send(study, "1"), send(study, "2")
    change_round(first, cancelled=True, by=None)
    assert not study.main_round.is_open
    change_round(second, cancelled=True, by=None)
    assert study.main_round.is_open
    set_open(study.main_round, False, by=None)
    change_round(send(study, "3"), cancelled=True, by=None)
    assert not study.main_round.is_open
    with pytest.raises(UserError, match="cannot be cancelled"):
        change_round(study.main_round, cancelled=True, by=None)


def test_the_main_rounds_row_names_the_items_that_want_another_number():
    study = make_study(items=5)
    send(study, "12")
    change_round(study.main_round, labels_per_item=4, by=None)
    main = overview(study).rounds[0]
    assert main.exceptions == [(3, 2)] and main.progress.labels_wanted == 3 * 4 + 2 * 3
    page = client_for(person(study, "r", "researcher")).get("/studies/pilot/rounds/").text
    assert "2 sampled items" in page


def test_a_sample_whose_items_are_done_says_how_to_label_them_afresh():
    study = make_study(k=1)
    give_labels(study, "1", "safe")
    assert "run a pilot on them" in notes_on(send(study, "1"))[0]


def test_an_expert_is_one_from_the_invitation_on():
    study = make_study(k=1)
    sample, expert = send(study, "123"), invite(study, "e", expert=True, by=None)
    assert not isinstance(next_item(expert), Offer)
    done = work_through(crowd := person(study, "a"))
    with pytest.raises(UserError, match="could never be finished: a already labelled"):
        start_round(study, by=None, expert_over=sample.name, people=[crowd])
    assert study.rounds.count() == 2
    start_round(study, by=None, expert_over=sample.name, people=[expert])
    assert sorted(work_through(expert, lambda key: "toxic")) == sorted(done)
    assert set(validated(study).values()) == {"safe"}


def test_an_item_held_from_outside_a_new_sample_is_given_back():
    study = make_study(items=5)
    held = take(member := person(study, "a"))[1]
    wanted = sorted(set("12345") - {held})[:2]
    send(study, wanted)
    assert sorted(work_through(member)) == wanted


def test_the_dashboard_says_that_nobody_can_give_the_missing_labels():
    study = make_study(items=8)
    people = [person(study, name) for name in "abc"]
    sample = send(study, "123456", people=people)
    for member in people:
        work_through(member)
    set_excluded(people[2], True, by=None)
    newcomer, now = person(study, "d"), overview(study)
    assert now.seconds_left is None and "Nobody can give all the labels" in now.next_step.advice
    assert now.next_step.links[0] == ("Choose who labels it", f"/studies/pilot/rounds/{sample.pk}/")
    change_round(sample, people=[*people[:2], newcomer], by=None)
    assert overview(study).holdup is None and len(work_through(newcomer)) == 6
    assert overview(study).next_step.advice == (
        'The sample "sample-1" is done. The main round is paused, with 2 items to go.'
    )


def test_the_dashboard_names_a_pause_that_holds_work_up():
    study = make_study(k=1)
    pause(person(study, "a"), by=None)
    step = overview(study).next_step
    assert step.advice.endswith("1 person is paused.") and step.action == "Resume or invite people"


def test_two_annotators_and_an_expert_cannot_give_three_labels():
    study = make_study()
    person(study, "lead", "researcher")
    start_round(study, by=None, expert_over="main", people=[expert := person(study, "e")])
    for member in (person(study, "a"), person(study, "b"), expert):
        work_through(member)
    assert overview(study).next_step.action == "Invite people"


def test_imported_rulings_are_done_and_the_import_offers_the_right_k():
    study = make_study(items=3)
    file = "id,x,y,final\n1,safe,safe,safe\n2,safe,toxic,toxic\n3,safe,safe,\n"
    summary = load_labels(study, file, human=["x", "y"], ruling="final")
    assert summary.labels_per_item == 2 and "--labels-per-item 2" in summary.warnings[0]
    assert overview(study).whole == Progress(items=3, complete=2, labels=6, labels_wanted=7)
    assert work_through(person(study, "a")) == ["3"]
    assert overview(study).stale == 0


def test_the_gold_page_says_when_gold_cannot_do_its_work():
    study = make_study(items=30, k=1, gold_threshold=0.8)
    for n in range(6):
        write_known(study, "gold", prompt=f"Gold {n}?", answers={"safety": "safe"}, by=None)
    assert "meets about 3 gold items, of 6. It takes 5" in gold_warnings(study)[0]
    work_through(person(study, "a"))
    page = client_for(person(study, "r", "researcher")).get("/studies/pilot/gold/")
    assert "Nobody gets them until there is more to label" in page.text


def test_an_archived_study_pauses_nobody():
    member = person(study := make_study(), "a")
    set_state(Study.objects.get(), "archived", by=None)
    for action in (pause, resume):
        with pytest.raises(UserError, match="archived"):
            action(member, by=None)
    assert not study.members.get().paused_for


def draw(study):
    start_sample(study, random_sample(study, size=1, seed=1), labels_per_item=2, by=None)
    change_round(study.rounds.latest("pk"), labels_per_item=3, by=None)


def change_k(study):
    for k in (2, 3):
        change_round(study.main_round, labels_per_item=k, by=None)


def pause_a_sample(study):
    set_open(send(study, "1"), False, by=None)


def set_aside_and_back(study):
    for purpose in ("gold", "study"):
        set_purpose(study, purpose, [Known(study.item_set.get(), {"safety": "safe"})], by=None)


def exclude_and_reinstate(study):
    for excluded in (True, False):
        set_excluded(person(study, "a"), excluded, by=None)


@pytest.mark.parametrize(
    "action", [draw, change_k, pause_a_sample, set_aside_and_back, exclude_and_reinstate]
)
def test_a_study_that_was_read_before_unanimity_was_demanded_settles_nothing(action):
    stale = make_study(items=1)
    give_labels(stale, "1", "safe", "safe", "toxic")
    update_study(Study.objects.get(), unanimous=True, by=None)
    action(stale)
    assert Entry.objects.get().outcome == "disputed"
    rule(stale.item_set.get(), answers={"safety": "safe"}, reason="Plain", by=person(stale, "a"))
    assert validated(stale) == {"1": "safe"}
