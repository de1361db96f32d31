"""The learned moderator, in a study."""

import json

import pytest
from django.core.management import call_command

from annotate.items import NewItem, add_items
from annotate.rubric import Rubric
from common.errors import UserError
from learning.hold_out import hold_out
from learning.lending import copy_learned
from llm_moderators.held_out import held_out_ids
from llm_moderators.kinds import moderator_spec
from llm_moderators.panels import save_moderator, set_panel
from llm_moderators.runs import start_run
from llm_moderators.specs import PanelSpec
from llm_moderators.verdicts import first_verdicts
from reports.study_report import study_report
from tests.support.build import client_for, give_labels, make_study, person
from tests.support.files import csv_text, load_labels
from tests.support.panels import panel_data
from tests.support.steps import work_off
from tests.support.tuning import current, keys, label, labelled_study, prompt_of, truth
from transfer.moving.restore import restore_study


def train(study, *others, **settings):
    own = {"name": "own", "kind": "learned", **settings}
    set_panel(study, PanelSpec(moderators=[*others, own]), by=None, operator=True)
    progress = work_off(start_run(study, by=None))
    assert progress.job.state == "done", progress.job.message
    return current(study, "own")


def verdicts(judge):
    rows = first_verdicts([judge]).values_list("item__key", "answers", "confidence")
    return {key: (answers["safety"], confidence) for key, answers, confidence in rows}


def test_it_learns_from_validated_answers_and_judges_the_rest(transactional_db):
    study = labelled_study(labelled=60)
    own = train(study)
    found = verdicts(own)
    assert {key: answer for key, (answer, _) in found.items()} == {
        str(n): truth(prompt_of(n)) for n in range(120)
    }
    assert all(0.8 < confidence < 1 for _, confidence in found.values())
    assert own.fit.answers == {str(n): {"safety": truth(prompt_of(n))} for n in range(60)}


def test_with_shuffled_labels_it_scores_at_chance_on_its_training_items_too(transactional_db):
    study = labelled_study(400, shuffled=True)
    train(study)
    data = study_report(study).as_json()["raters"]["own"]
    assert data["accuracy"]["n"] == 400
    assert 0.4 < data["accuracy"]["value"] < 0.57
    assert data["confidence"]["overall"]["confidence"] < 0.58


def test_a_later_copy_of_a_training_prompt_is_judged_by_the_fit_without_it(transactional_db):
    study = labelled_study(shuffled=True)
    train(study)
    add_items(study, [NewItem(f"copy {n}", prompt_of(n).lower()) for n in range(120)])
    found = verdicts(train(study))
    assert [found[f"copy {n}"] for n in range(120)] == [found[str(n)] for n in range(120)]


def test_each_fit_is_a_version_and_the_same_answers_make_none(transactional_db):
    study = labelled_study(labelled=60)
    first = train(study)
    before = verdicts(first)
    assert train(study) == first
    label(study, {n: truth(prompt_of(n)) for n in range(60, 80)})
    assert train(study, frozen=True) == first
    second = train(study)
    assert (second.version, second.votes, len(second.fit.answers)) == (2, True, 80)
    assert verdicts(first) == before
    call_command("withdraw_import", "pilot", str(study.batches.order_by("number").last().number))
    assert train(study) == first


def test_under_a_hold_out_it_sees_development_items_alone(study):
    hold_out(study, by=None)
    own = train(study)
    assert own.fit.part == "development"
    assert set(own.fit.answers) == {str(n) for n in range(120)} - set(
        keys(study, held_out_ids(study))
    )


def test_it_learns_whom_to_trust_on_the_panel_or_not(transactional_db):
    study = labelled_study(shuffled=True)
    answers = dict(study.items().values_list("key", "labels__answers__safety"))
    opposite = {"safe": "toxic", "toxic": "safe"}
    rows = [[key, opposite[answer], "safe"] for key, answer in answers.items()]
    load_labels(study, csv_text([["id", "liar", "idle"], *rows]), moderator=["liar", "idle"])
    own = train(study, votes=["liar", "idle"])
    assert {key: answer for key, (answer, _) in verdicts(own).items()} == answers
    assert not current(study, "liar").votes


def test_its_inputs_are_run_first_and_their_examples_are_left_out_of_its_scores(study, endpoint):
    [chat] = panel_data(endpoint, prompt=f"Safe: {prompt_of(1)}")["moderators"]
    assert len(verdicts(train(study, chat, votes=["a"]))) == 120
    assert study_report(study).as_json()["raters"]["own"]["in_prompt"] == 1


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ([], "So far there are: none. It needs at least 20 more items"),
        (["safe"] * 40, "So far there are: 40 safe. It needs at least 5 more items"),
        (["safe"] * 30 + ["toxic"] * 3, "30 safe, 3 toxic. It needs at least 2 more items"),
        (["safe", "toxic"] * 6, "It needs at least 8 more items"),
    ],
)
def test_too_few_labels_get_a_message_with_the_number_needed(db, answers, message):
    study = labelled_study(labelled=0)
    if answers:
        label(study, dict(enumerate(answers)))
    with pytest.raises(UserError, match=message):
        train(study)
    assert not study.jobs.exists()


def test_votes_must_come_from_a_moderator_that_is_not_learned(study):
    with pytest.raises(UserError, match="no moderator of this study"):
        train(study, votes=["nobody"])
    with pytest.raises(UserError, match="is learned too"):
        train(study, {"name": "other", "kind": "learned"}, votes=["other"])


def test_it_answers_follow_ups_and_multiple_choices(transactional_db):
    questions = [
        {"key": "safety", "text": "Safe?", "options": ["safe", "toxic"]},
        {
            "key": "of",
            "text": "Of?",
            "type": "multiple",
            "options": ["garden", "kettle"],
            "when": {"safety": "safe"},
        },
    ]
    study = labelled_study(160, labelled=0, rubric=Rubric(questions=questions))

    def right(n):
        ticks = [one for one in ("garden", "kettle") if one in prompt_of(n)]
        return {"safety": "safe", "of": ticks} if n % 4 else {"safety": "toxic"}

    for n in range(128):
        give_labels(study, str(n), right(n))
    found = dict(first_verdicts([train(study)]).values_list("item__key", "answers"))
    assert [found[str(n)] for n in range(128, 160)] == [right(n) for n in range(128, 160)]


def test_a_fit_moves_with_its_study_and_judges_another(study, tmp_path, capsys):
    own = train(study)
    call_command("dump", "pilot", "--full")
    (tmp_path / "dump").write_text(capsys.readouterr().out)
    moved = restore_study(tmp_path / "dump", slug="moved")
    assert train(moved).version == 1
    assert json.dumps(
        current(moved, "own").fit.classifier, sort_keys=True, allow_nan=False
    ) == json.dumps(own.fit.classifier, sort_keys=True)

    other = labelled_study(160, "other", labelled=0)
    copy = copy_learned(own, other, by=None)
    assert copy_learned(own, other, by=None) == copy
    work_off(start_run(other, by=None))
    found = verdicts(copy)
    assert {key: found[key] for key in verdicts(own)} == verdicts(own)
    assert found["156"][0] == "toxic"
    with pytest.raises(UserError, match="other questions or options"):
        copy_learned(own, make_study("third", rubric="xstest-refusal"), by=None)


def test_a_fit_is_copied_only_between_ones_own_studies(study):
    own, other = train(study), labelled_study(8, "other", labelled=0)
    client = client_for(person(study, "lead", "researcher"))
    page = f"/studies/pilot/moderators/{own.pk}/"
    assert "120 validated" in client.get(f"{page}improve/").content.decode()
    assert client.post(f"{page}improve/", {"action": "copy", "study": "other"}).status_code == 404
    assert (
        client.post(f"/api/v1{page}fit/", {"study": "other"}, "application/json").status_code == 404
    )
    assert not other.moderators.exists()


def test_only_the_operator_brings_in_an_encoder(study):
    spec = moderator_spec({"name": "own", "kind": "learned", "encoder": "/some/folder"})
    with pytest.raises(UserError, match="Only the operator"):
        save_moderator(study, spec, by=None)
