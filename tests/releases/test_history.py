"""A release of a study that changed on its way."""

import json

import pytest

from annotate.rounds.pilots import adopt
from common.errors import UserError
from llm_moderators.verdicts import NewVerdict, import_verdicts
from releases.archive import write_folder
from releases.format2.options import Options
from releases.freezing import freeze
from releases.verify import verify_release
from reports.selection import Selection
from tests.support.build import client_for, make_study, person, send, work_through
from tests.support.releases import export, fates, forge, labelled_study, lines, mend_checksums
from tests.support.revising import add_option, new_guidelines, revise
from transfer.withdrawing import withdraw_selected

pytestmark = pytest.mark.django_db


def card(folder):
    return (folder / "README.md").read_text()


@pytest.fixture
def mixed():
    """Two labels and six verdicts are to version 1, and two labels to version 2."""
    study = make_study(items=6, k=1)
    verdicts = [NewVerdict(item.pk, "bot", "ok", {"safety": "safe"}) for item in study.items()]
    import_verdicts(study, verdicts)
    work_through(person(study, "a"), most=2)
    revise(study, new_guidelines)
    work_through(person(study, "a"), most=2)
    return study


def test_a_study_that_went_straight_through_has_no_history_on_its_card(out):
    assert "How the study changed" not in card(export(labelled_study(), out))


def test_each_answers_version_is_in_the_evidence_and_on_the_card(mixed, out):
    assert verify_release(export(mixed, out, train=True))
    labels, verdicts = (lines(out / f"audit/{name}.jsonl") for name in ("labels", "verdicts"))
    assert sorted(one["rubric_version"] for one in labels) == [1, 1, 2, 2]
    assert [one["rubric_version"] for one in verdicts] == [1] * 6
    texts = [path.read_text() for path in sorted((out / "audit/rubrics").iterdir())]
    assert ["Satire" in text for text in texts] == [False, True]
    assert "The evidence mixes answers to versions 1, 2." in card(out)
    assert "several versions of the rubric" in (out / "report.html").read_text()
    page = client_for(person(mixed, "r", "researcher")).get("/studies/pilot/moderators/")
    assert "6 to rubric version 1" in page.text


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("audit/labels.jsonl", 'version":1', 'version":2', "of each version"),
        ("README.md", "mixes answers", "has answers", "README.md"),
        ("audit/rubrics/version-2.toml", "Satire", "Irony", "not the last version"),
        ("manifest.json", '"earlier_answers": "stand"', '"earlier_answers": "again"', "README.md"),
    ],
)
def test_a_forged_history_is_caught(mixed, out, name, old, new, message):
    forge(export(mixed, out), name, lambda text: text.replace(old, new))
    with pytest.raises(UserError, match=message):
        verify_release(out)


def test_a_label_that_was_to_be_asked_again_cannot_count(mixed, out):
    export(mixed, out)
    forge(out, "manifest.json", lambda text: text.replace('"stand"', '"again"'))
    stand = "Stand, unless they lack a required answer"
    forge(out, "README.md", lambda text: text.replace(stand, "Asked again"))
    mend_checksums(out)
    with pytest.raises(UserError, match="although it was to be asked again"):
        verify_release(out)


def test_a_retired_option_that_was_chosen_is_released_and_named(out):
    study = make_study(items=3, k=1)
    revise(study, add_option)
    work_through(person(study, "a"), lambda key: "unsure" if key == "1" else "safe")
    revise(study, lambda data: data["questions"][0]["options"].pop())
    assert verify_release(export(study, out)) and fates(out)["1"] == "not_kept"
    assert "now retired: unsure (of safety)" in card(out)


def test_pilot_labels_enter_a_release_only_once_adopted(tmp_path):
    study = labelled_study(items=3)
    pilot = send(study, "12", pilot=True)
    work_through(person(study, "b"), lambda key: "toxic")
    apart = export(study, tmp_path / "apart")
    assert len(lines(apart / "audit/labels.jsonl")) == 3 and "No pilot label" in card(apart)
    adopt(pilot, by=None)
    adopted = export(study, tmp_path / "adopted")
    assert len(lines(adopted / "audit/labels.jsonl")) == 5
    assert "and standing: 2 pilot labels" in card(adopted)
    withdraw_selected(study, Selection(ids=("1",)), by=None)
    assert "and standing: 1 pilot label." in card(export(study, tmp_path / "fewer"))
    assert verify_release(apart) and verify_release(adopted)


def test_the_card_counts_what_was_withdrawn_and_names_the_selection_but_no_person(out):
    study = labelled_study()
    withdraw_selected(study, Selection(ids=("1",)), by=None)
    selection = Selection(("topic=garden", "person=a"))
    write_folder(freeze(study, Options(), selection=selection, by=None), out)
    assert verify_release(out) and sorted(fates(out)) == ["3", "5"]
    assert "withdrew 1 imported item" in card(out)
    assert "study's 5 items: topic is garden; a condition that is not published." in card(out)


def test_a_version_that_was_taken_out_is_called_missing(mixed, out):
    name = "audit/rubrics/version-1.toml"
    (export(mixed, out) / name).unlink()
    manifest = json.loads((out / "manifest.json").read_text())
    del manifest["files"][name]
    (out / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(UserError, match=f"{name} is missing"):
        verify_release(out)
