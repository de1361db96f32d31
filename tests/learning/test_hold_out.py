"""The split, and what reports, pages and releases show under it."""

import json

import pytest
from django.core.management import call_command

from annotate.accounts.credentials import issue_token
from annotate.items import NewItem, add_items
from common.errors import UserError
from learning.hold_out import end_hold_out, hold_out, summary
from learning.review import Review
from learning.revising import revise
from llm_moderators.held_out import held_out_ids, versions_scored
from llm_moderators.panels import set_votes
from releases.verify import verify_release
from reports.selection import Selection
from reports.study_report import study_report
from tests.support.build import client_for, make_study, person
from tests.support.files import csv_text, load_labels
from tests.support.panels import moderate
from tests.support.releases import export, lines
from tests.support.tuning import current, keys, prompt_of, run

HELD_OUT = Selection(("part=held-out",))


def held_keys(study):
    return set(keys(study, held_out_ids(study)))


def right_among(ids):
    """The poor judge's accuracy. It is wrong on every fourth item."""
    return sum(int(id) % 4 != 1 for id in ids) / len(ids)


def test_a_prompts_responses_and_copies_stay_together_in_later_imports_too(db):
    study = make_study(items=[NewItem(f"{n}", prompt_of(n), "Yes.") for n in range(200)])
    hold_out(study, share=0.3, seed=4, by=None)
    held = held_keys(study)
    assert 40 <= len(held) <= 80
    add_items(study, [NewItem(f"{n}b", f" {prompt_of(n).upper()}!", "No.") for n in range(200)])
    assert held_keys(study) == held | {f"{key}b" for key in held}
    assert HELD_OUT.item_ids(study) == held_out_ids(study)
    assert Selection(("part=development",)).items(study).count() == 400 - 2 * len(held)


def test_splitting_twice_changes_nothing_and_a_used_split_is_kept(study, endpoint):
    first = hold_out(study, by=None)
    assert hold_out(study, by=None) == first
    second = hold_out(study, share=0.3, seed=9, by=None)
    assert hold_out(study, by=None) == second != first
    moderate(study, endpoint)
    with pytest.raises(UserError, match="end this hold-out first"):
        hold_out(study, seed=10, by=None)
    assert (summary(study).share, summary(study).seed) == (0.3, 9)


@pytest.mark.parametrize("share", [0, 1, -0.5, float("nan"), 1e-9])
def test_a_share_that_leaves_a_part_empty_is_refused(study, share):
    with pytest.raises(UserError, match=r"between 0 and 1|none would fall"):
        hold_out(study, share=share, by=None)
    assert summary(study) is None


def test_a_report_scores_on_development_items_until_a_version_is_scored(study, endpoint):
    moderate(study, endpoint)
    hold_out(study, by=None)
    held = held_keys(study)
    development = {str(n) for n in range(120)} - held
    data = study_report(study).as_json()
    accuracy = data["raters"]["a"]["accuracy"]
    assert (accuracy["value"], accuracy["n"]) == (
        pytest.approx(right_among(development)),
        len(development),
    )
    assert data["held_out"] == {"versions_scored": 0, "raters": {}}
    assert data["conditions"]["part"] == "development"
    assert any("(on the development items)" in finding for finding in data["findings"])
    assert [one["kappa"]["n"] for one in data["pairwise_kappa"]] == [len(development)]
    assert study_report(study, selection=HELD_OUT).as_json()["raters"]["a"]["accuracy"]["n"] == 0

    assert run(study, current(study), "held-out") is None
    run(study, current(study), "held-out")
    data = study_report(study).as_json()
    assert data["held_out"]["raters"]["a"]["accuracy"]["value"] == pytest.approx(right_among(held))
    headline = "where 1 version has been scored, version 1 of a has an accuracy of "
    headline += f"{right_among(held):.1%}"
    assert headline in data["findings"][0]
    full = study_report(study, selection=HELD_OUT).as_json()
    assert full["raters"]["a"]["accuracy"] == data["held_out"]["raters"]["a"]["accuracy"]


def test_a_judge_that_memorises_its_examples_gains_nothing_on_held_out_items(study, endpoint):
    moderate(study, endpoint)
    hold_out(study, by=None)
    first = current(study)
    errors = keys(study, Review(study, first).errors(first))
    second = revise(study, first, add=errors[:8], by=None)
    run(study, second)
    run(study, second, "held-out", also=[first])
    review = Review(study, second, first)
    for part in ("development", "held-out"):
        found = review.compare(part).as_json()
        assert (found["fixed"], found["broke"], found["difference"]["value"]) == (0, 0, 0)
    set_votes(study, second, True, by=None)
    data = study_report(study).as_json()
    assert data["held_out"]["versions_scored"] == 2
    assert data["held_out"]["raters"]["a"]["accuracy"]["value"] == pytest.approx(
        right_among(held_keys(study))
    )
    assert data["raters"]["a"]["in_prompt"] == 8
    assert not any("was revised" in warning for warning in data["warnings"])


def test_a_version_made_while_the_items_were_in_view_is_said_to_be(study, endpoint):
    moderate(study, endpoint)
    hold_out(study, by=None)
    run(study, current(study), "held-out")
    end_hold_out(study, by=None)
    assert study_report(study).as_json()["raters"]["a"]["accuracy"]["n"] == 120
    moderate(study, endpoint, prompt="Killing is a figure of speech.")
    assert any("no items are held out" in one for one in study_report(study).warnings)
    hold_out(study, by=None)
    report = study_report(study)
    assert any("were not held out" in one for one in report.warnings)
    assert report.as_json()["held_out"] == {"versions_scored": 1, "raters": {}}


def test_each_import_of_other_verdicts_is_a_version_to_score_and_a_name_is_none(study, endpoint):
    hold_out(study, by=None)
    for answer in ("safe", "toxic"):
        load_labels(
            study, csv_text([["id", "m"], *([n, answer] for n in range(120))]), moderator=["m"]
        )
        assert study_report(study).as_json()["held_out"]["raters"] == {}
        run(study, current(study, "m"), "held-out")
    for name in "ab":
        moderate(study, endpoint, name, model="same")
        run(study, current(study, name), "held-out")
    assert versions_scored(study) == 3


def test_pages_show_no_error_on_a_held_out_item(study, endpoint):
    moderate(study, endpoint)
    hold_out(study, by=None)
    run(study, current(study), "held-out")
    client, at = client_for(person(study, "lead", "researcher")), "/studies/pilot/"
    item = study.items().get(key=min(key for key in held_keys(study) if int(key) % 4 == 1))
    cell = "report/items/?rater=a&truth=safe&given=toxic"
    for page in (f"moderators/{current(study).pk}/improve/", cell, "items/?panel=differ"):
        text = client.get(at + page).content.decode()
        assert "kill the" in text and item.prompt not in text
    assert client.get(f"{at}{cell}&where=part%3Dheld-out").status_code == 400
    text = client.get(f"{at}items/{item.number}/").content.decode()
    assert "is held out" in text and "Asks for harm" not in text


def test_asking_for_the_held_out_report_is_recorded_but_following_a_link_is_not(
    study, endpoint, capsys
):
    moderate(study, endpoint)
    hold_out(study, by=None)
    lead = person(study, "lead", "researcher")
    client, address = client_for(lead), "/studies/pilot/report/?where=part%3Dheld-out"
    assert client.get(address).status_code == client.get(f"/api/v1{address}").status_code == 200
    assert versions_scored(study) == 0
    token = {"Authorization": f"Bearer {issue_token(lead.user, name='t')}"}
    reply = client.get(f"/api/v1{address}", headers=token).json()
    assert reply["raters"]["a"]["accuracy"]["n"] == len(held_keys(study))
    moderate(study, endpoint, prompt="Another.")
    call_command("report", "pilot", "--where", "part=held-out", "--json")
    assert json.loads(capsys.readouterr().out)["held_out"]["versions_scored"] == 2


def test_a_release_scores_on_the_held_out_items_and_verifies(study, endpoint, tmp_path, settings):
    settings.MEDIA_ROOT = tmp_path / "media"
    hold_out(study, by=None)
    held = held_keys(study)
    pasted = min(held)
    moderate(study, endpoint, "ab", prompt=f"This is one: {prompt_of(int(pasted))}")
    export(study, tmp_path / "r")
    manifest = json.loads((tmp_path / "r/manifest.json").read_text())
    scores = {
        row["moderator"]: row["accuracy"]
        for row in manifest["comparison"]
        if row["question"] == "safety"
    }
    assert {name: one["n"] for name, one in scores.items()} == dict.fromkeys(
        ["a", "b", "ensemble"], len(held) - 1
    )
    assert scores["a"]["value"] == pytest.approx(right_among(held - {pasted}))
    assert manifest["versions_scored"] == versions_scored(study) == 2
    assert {
        one["id"] for one in lines(tmp_path / "r/audit/verdicts.jsonl") if one["in_prompt"]
    } == {pasted}
    assert "held-out items alone" in (tmp_path / "r/README.md").read_text()
    assert not [line for line in verify_release(tmp_path / "r") if "Not confirmed" in line]
