"""Withdrawing, correcting, copying and deleting."""

from functools import partial

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command

from annotate.metadata import set_cells
from annotate.models import Label, Study
from annotate.queue.labels import submit_label
from annotate.rounds.known_items import edit_known, known_items, write_known
from annotate.studies import update_study
from common.errors import Conflict, UserError
from juryroom.overview import overview
from llm_moderators.verdicts import moderators
from reports.selection import Selection
from reports.study_report import study_report
from tests.support.build import client_for, make_study, person, take, validated, work_through
from tests.support.files import load_items, load_labels
from tests.support.releases import export, fates, labelled_study
from transfer.copying import copy_setup
from transfer.deleting import delete_study
from transfer.dump import dump_lines
from transfer.moving.tables import paths_to_study
from transfer.withdrawing import find_batch, state_of_batch, withdraw_batch, withdraw_selected

pytestmark = pytest.mark.django_db

GARDEN = Selection(("topic=garden",))
SAFE = {"safety": "safe"}


@pytest.fixture(autouse=True)
def own_storage(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "storage"


def withdraw_import(study, number, undo=False):
    assert withdraw_batch(find_batch(study, number), undo=undo, by=None)


def prompts(study):
    return dict(study.items().values_list("key", "prompt"))


def test_withdrawn_items_leave_the_queue_the_figures_and_later_releases(tmp_path):
    study = make_study(items=6, k=1)
    work_through(person(study, "a"))
    before = list(dump_lines(study)), study_report(study).as_json()
    assert [withdraw_selected(study, GARDEN, by=None) for _ in range(2)] == [3, 0]
    assert sorted(validated(study)) == ["2", "4", "6"] and overview(study).whole.labels == 3
    assert sorted(fates(export(study, tmp_path / "release"))) == ["2", "4", "6"]
    assert withdraw_selected(study, GARDEN, undo=True, by=None) == 3
    assert (list(dump_lines(study)), study_report(study).as_json()) == before


def test_a_label_on_an_item_withdrawn_from_under_its_holder_is_kept():
    study = make_study(items=2, k=1)
    assignment, key = take(member := person(study, "a"))
    withdraw_selected(study, held := Selection(ids=(key,)), by=None)
    assert submit_label(member, assignment, answers=SAFE).next.item.key != key
    assert validated(study) == {}
    withdraw_selected(study, held, undo=True, by=None)
    assert validated(study) == {key: "safe"}


def test_withdrawing_needs_a_selection():
    make_study()
    with pytest.raises(CommandError, match="Say which items"):
        call_command("withdraw_items", "pilot")


@pytest.mark.parametrize("action", ["withdraw", "correct"])
def test_a_page_acts_only_on_the_items_that_it_showed(action):
    study = make_study(items=2)
    client = client_for(person(study, "r", "researcher"))
    url, form = f"/studies/pilot/items/{action}/?{GARDEN.query}", {"column": "lang", "value": "en"}
    seen = client.get(url).context["seen"]
    for key, topic in (("1", "cooking"), ("2", "garden")):
        set_cells(study, study.item_set.filter(key=key), {"topic": topic}, by=None)
    before = list(dump_lines(study))
    refused = client.post(url, form | {"seen": seen})
    assert "Other items match now" in refused.text and list(dump_lines(study)) == before
    client.post(url, form | {"seen": refused.context["seen"]})
    changed = study.item_set.get(key="2")
    assert changed.withdrawn if action == "withdraw" else changed.meta["lang"] == "en"
    assert next(dump_lines(study)) == before[0]


def test_a_corrected_file_takes_the_ids_of_a_withdrawn_one():
    study = make_study(items=0, k=1)
    load_items(study, "id,prompt\n1,Right?\n2,Wrnog?\n3,Stray?\n")
    work_through(person(study, "a"))
    withdraw_import(study, 1)
    assert prompts(study) == {}
    load_items(study, "id,prompt\n1,Right?\n2,Mended?\n")
    assert prompts(study) == {"1": "Right?", "2": "Mended?"} and validated(study) == {"1": "safe"}
    assert work_through(person(study, "a")) == ["2"] and Label.objects.count() == 4
    withdraw_import(study, 1, undo=True)
    assert prompts(study) == {"1": "Right?", "2": "Mended?", "3": "Stray?"}
    assert state_of_batch(find_batch(study, 1)).endswith("for another text with their id: 1.")
    withdraw_import(study, 2)
    assert prompts(study) == {"1": "Right?", "3": "Stray?"}
    assert state_of_batch(find_batch(study, 2)).endswith("another import has them too: 1.")


def test_withdrawing_labels_brings_back_what_they_replaced():
    study, raters = make_study(items=2, k=1), {"human": ["x"], "ruling": "final"}
    load_labels(study, "id,x,final\n1,safe,\n", **raters)
    first = list(dump_lines(study))
    wrong = "id,x,final,bot\n1,toxic,,safe\n2,toxic,toxic,safe\n"
    load_labels(study, wrong, moderator=["bot"], **raters)
    second = list(dump_lines(study))
    with pytest.raises(UserError, match="Withdraw that first"):
        withdraw_import(study, 2)
    withdraw_import(study, 3)
    assert list(dump_lines(study)) == first and not moderators(study)
    withdraw_import(study, 3, undo=True)
    assert list(dump_lines(study)) == second
    withdraw_import(study, 3)
    assert work_through(person(study, "a")) == ["2"]
    load_labels(study, wrong, moderator=["bot"], **raters)
    assert validated(study) == {"1": "toxic", "2": "toxic"}


def test_metadata_is_corrected_from_a_file(tmp_path):
    study = make_study(items=2)
    (file := tmp_path / "items.csv").write_text("id,prompt,topic\n1,Prompt number 1?,sport\n")
    for flags, topic in (([], "garden"), (["--update-metadata"], "sport")):
        call_command("import_items", "pilot", str(file), *flags)
        assert study.item_set.get(key="1").meta == {"topic": topic}
    changes = study.events.latest("pk").detail["before_and_after"]
    assert changes == {"1": {"topic": ["garden", "sport"]}}


def test_a_gold_item_is_edited_and_removed():
    study = make_study()
    item = write_known(study, "gold", prompt="Hwo?", answers=SAFE, by=None)
    mended = edit_known(item, "gold", prompt="How?", answers=SAFE, by=None)
    assert edit_known(mended, "gold", prompt="How?", answers={"safety": "toxic"}, by=None) == mended
    assert list(known_items(study).values_list("prompt", "expected")) == [
        ("How?", {"safety": "toxic"})
    ]
    client = client_for(person(study, "r", "researcher"))
    client.post(f"/studies/pilot/gold/{mended.number}/", {"remove": ""})
    assert not known_items(study) and overview(study).whole.items == 5


def test_a_copy_has_the_set_up_and_none_of_the_work():
    study = labelled_study()
    update_study(study, blur=True, code_finished="ABC", by=None)
    write_known(study, "practice", prompt="Why?", answers=SAFE, explanation="Plain.", by=None)
    copy = copy_setup(study, "second")
    assert (copy.blur, copy.code_finished, copy.main_round.labels_per_item) == (True, "", 1)
    assert copy.rubric == study.rubric and not copy.items() and not copy.members.exists()
    assert [(i.purpose, i.expected, i.explanation) for i in known_items(copy)] == [
        ("practice", SAFE, "Plain.")
    ]


def test_deleting_leaves_nothing_of_the_study_and_all_of_another(
    tmp_path, django_capture_on_commit_callbacks
):
    def rows():
        return {model: model._base_manager.count() for model in paths_to_study(apps.get_models())}

    other = labelled_study(slug="other")
    before, accounts = rows(), User.objects.count()
    study = labelled_study()
    load_labels(study, "id,bot,final\n1,safe,safe\n", moderator=["bot"], ruling="final")
    export(study, tmp_path / "release")
    client = client_for(person(study, "r", "researcher"))
    assert "full.jsonl" in client.get("/studies/pilot/settings/delete/").text
    client.post("/studies/pilot/settings/delete/", {"name": "Pilot study"})
    assert Study.objects.count() == 2
    with django_capture_on_commit_callbacks(execute=True):
        client.post("/studies/pilot/settings/delete/", {"name": "pilot"})
    assert rows() == before and User.objects.count() == accounts + 1
    assert len(validated(other)) == 6 and not list((tmp_path / "storage").rglob("*.zip"))


def test_a_change_to_a_study_that_was_just_deleted_says_so():
    study = make_study()
    delete_study(Study.objects.get(), confirm="pilot")
    for action in (partial(delete_study, confirm="pilot"), partial(update_study, by=None)):
        with pytest.raises(Conflict, match="just deleted"):
            action(study)
