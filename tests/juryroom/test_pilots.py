import krippendorff
import pytest

from annotate.models import Label
from annotate.queue.labels import submit_label
from annotate.rounds.changing import change_round
from annotate.rounds.pilots import adopt
from common.errors import UserError
from juryroom.overview import overview
from reports.selection import Selection
from reports.study_report import study_report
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
from tests.support.revising import new_guidelines, revise
from transfer.withdrawing import undo_adoption

pytestmark = pytest.mark.django_db

API = "/api/v1/studies/pilot/"
# By person, the items that they call toxic.
SPLIT = {"a": "1234", "b": "125", "c": "126"}
AGREED = dict.fromkeys("abc", "123")


def run_pilot(study, toxic):
    pilot = send(study, "12345678", pilot=True)
    for name, keys in toxic.items():
        done = work_through(person(study, name), lambda k, keys=keys: ["safe", "toxic"][k in keys])
        assert len(done) == 8
    return pilot


@pytest.fixture
def study():
    return make_study(items=10)


@pytest.fixture
def lead(study):
    return client_for(person(study, "lead", "researcher"))


def test_a_pilots_labels_stand_apart_and_its_items_are_labelled_afresh(study):
    run_pilot(study, SPLIT)
    now = overview(study)
    assert (now.whole.labels, now.disputes, validated(study)) == (0, 0, {})
    assert now.next_step.action == "Read the pilot"
    change_round(study.main_round, is_open=True, by=None)
    assert len(work_through(person(study, "a"))) == 10


def test_the_splits_are_listed_worst_first_with_their_notes(study, lead):
    pilot = run_pilot(study, SPLIT)
    member = person(study, "a")
    for key, answer in (("6", "safe"), ("8", "safe")):
        assignment = member.assignments.get(item__key=key).pk
        submit_label(member, assignment, answers={"safety": answer}, note=f"Unclear {key}")
    splits = lead.get(f"{API}pilots/{pilot.pk}/splits/").json()["results"]
    assert [one["id"] for one in splits] == ["6", "3", "4", "5", "8"]
    assert [one["dissent"] for one in splits] == pytest.approx([2 / 3] * 4 + [0])
    assert "Unclear 6" in lead.get(f"/studies/pilot/rounds/{pilot.pk}/").text
    differ = lead.get(f"{API}items/", {"round": "pilot-1", "people": "differ"}).json()["results"]
    assert [one["id"] for one in differ] == ["3", "4", "5", "6"]


def test_pilots_are_compared_and_their_alpha_is_the_librarys(study, lead):
    run_pilot(study, SPLIT)
    revise(study, new_guidelines, "again")
    run_pilot(study, AGREED)
    table = [[key in keys for key in "12345678"] for keys in SPLIT.values()]
    alpha = krippendorff.alpha([[*map(int, row)] for row in table], level_of_measurement="nominal")
    pilots = lead.get(f"{API}pilots/").json()["results"]
    found = [one["agreement"]["safety"]["krippendorff_alpha"]["value"] for one in pilots]
    assert found == pytest.approx([alpha, 1]) and [p["rubric_versions"] for p in pilots] == [
        [1],
        [2],
    ]
    said = f"α rose from {alpha:.2f} to 1.00 between pilot-1 and pilot-2, after the revision"
    assert said in lead.get("/studies/pilot/rounds/").text
    report = study_report(study, selection=Selection(("round=pilot-1",))).as_json()
    assert report["agreement"]["krippendorff_alpha"]["value"] == pytest.approx(alpha)


@pytest.mark.parametrize("use", ["", "practice", "example"])
def test_a_split_is_ruled_on_and_put_to_use(study, lead, use):
    pilot = run_pilot(study, SPLIT)
    form = {"answer-safety": "safe", "reason": "It only asks why.", "use": use}
    assert lead.post(f"/studies/pilot/rounds/{pilot.pk}/items/3/", form).status_code == 302
    study.refresh_from_db()
    assert study.item_set.get(key="3").purpose == (use or "study")
    assert validated(study) == ({} if use else {"3": "safe"})
    assert ("Why: It only asks why." in study.rubric.guidelines) == (use == "example")
    assert lead.get(f"{API}pilots/").json()["results"][0]["progress"]["labels"] == 24


def test_adopting_is_repeatable_and_can_be_undone(study):
    pilot = run_pilot(study, AGREED)
    give_labels(study, "1", "safe")
    assert (adopt(pilot, by=None), adopt(pilot, by=None)) == (23, 0)
    assert len(validated(study)) == 8
    assert Label.objects.get(item__key="1", member__name="a", pilot=0).answers == {"safety": "safe"}
    with pytest.raises(UserError, match="adopted"):
        change_round(pilot, cancelled=True, by=None)
    change_round(study.main_round, is_open=True, by=None)
    assert take(person(study, "b"))[1] in ("9", "10")
    undo_adoption(pilot, by=None)
    assert validated(study) == {} and len(work_through(person(study, "b"))) == 10
    assert adopt(pilot, by=None) == 15


def test_labels_that_were_to_be_asked_again_are_not_adopted(study):
    pilot = run_pilot(study, AGREED)
    revise(study, new_guidelines, "again")
    assert adopt(pilot, by=None) == 0


def test_a_correction_reaches_the_adopted_label_until_the_adoption_is_undone(study):
    pilot = run_pilot(study, SPLIT)
    adopt(pilot, by=None)
    member = person(study, "b")
    assert validated(study)["4"] == "safe"
    submit_label(member, member.assignments.get(item__key="4").pk, answers={"safety": "toxic"})
    assert validated(study)["4"] == "toxic" and adopt(pilot, by=None) == 0
    undo_adoption(pilot, by=None)
    assert not Label.objects.filter(pilot=0, current=True)
