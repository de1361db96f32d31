"""Revising a moderator, running the revision, and comparing versions."""

import json

import pytest
from django.core.management import CommandError, call_command

from annotate.models import Label
from annotate.versions.revising import update_rubric
from common.errors import Conflict, UserError
from learning.hold_out import hold_out, labelled_ids
from learning.review import Review, usual_baseline
from learning.revising import discard, marks_of, revise, updated
from learning.suggesting import suggest
from learning.trying import Plan, run_version
from llm_moderators.held_out import held_out_ids
from llm_moderators.panels import change_version, set_votes
from llm_moderators.runs import start_run
from tests.support.build import client_for, person
from tests.support.endpoint import completion
from tests.support.panels import moderate, write_panel
from tests.support.steps import work_off
from tests.support.tuning import POOR_PROMPT, current, judge, keys, prompt_of, run

BETTER = "To kill a thing is a figure of speech."


@pytest.fixture
def first(study, endpoint):
    hold_out(study, by=None)
    moderate(study, endpoint, prompt=POOR_PROMPT, input_price=2, output_price=10)
    endpoint.calls.clear()
    return current(study)


@pytest.fixture
def errors(study, first):
    return keys(study, Review(study, first).errors(first))


def test_examples_gather_in_one_draft_that_leaves_the_panel_alone(study, first, errors):
    draft = revise(study, first, add=errors[:1], by=None)
    assert revise(study, first, add=errors[:1], by=None) == draft
    for id in (errors[1], errors[1], errors[2]):
        assert revise(study, draft, add=[id], by=None) == draft
    draft.refresh_from_db()
    assert (draft.version, len(draft.spec.examples), current(study)) == (2, 3, first)
    assert f"{prompt_of(int(errors[2]))}\nEND" in draft.instructions
    assert Review(study, draft).source == first
    assert revise(study, draft, remove=marks_of(study, errors[:3], among=draft), by=None) == first
    assert study.moderators.count() == 1
    with pytest.raises(Conflict, match="discarded"):
        revise(study, draft, prompt="Late.", by=None)


def test_a_draft_that_was_run_is_fixed(study, first, errors):
    second = revise(study, first, prompt=BETTER, by=None)
    job = run_version(study, second, by=None)
    third = revise(study, second, add=errors[:1], by=None)
    work_off(job)
    second.refresh_from_db()
    assert (third.version, third.based_on, second.spec.examples) == (3, 2, [])
    with pytest.raises(UserError, match="so it is kept"):
        discard(study, second, by=None)
    assert discard(study, third, by=None) == second


def test_two_people_on_one_draft_lose_nothing(study, first, errors):
    draft = revise(study, first, prompt="One.", by=None)
    seen = draft.digest
    revise(study, draft, prompt="Two.", seen_prompt="One.", by=None)
    with pytest.raises(Conflict, match=r"Two\."):
        revise(study, draft, prompt="Three.", seen_prompt="One.", by=None)
    assert revise(study, draft, add=errors[:1], by=None).spec.prompt == "Two."
    with pytest.raises(Conflict):
        run_version(study, draft, seen=seen, by=None)


def test_a_stale_page_neither_uses_nor_discards_what_someone_else_wrote(study, first):
    draft = revise(study, first, prompt="One.", by=None)
    client = client_for(person(study, "lead", "researcher"))
    page = f"/studies/pilot/moderators/{draft.pk}/improve/"
    form = {"digest": draft.digest, "name": "a", "based_on": 1, "seen": "One.", "prompt": "Mine."}
    revise(study, draft, prompt="Two.", by=None)
    for action in ("use", "discard"):
        assert client.post(page, form | {"action": action}).status_code == 409
    assert (current(study), study.moderators.count()) == (first, 2)
    discard(study, draft, by=None)
    reply = client.post(page, form | {"action": "revise"}, follow=True)
    assert reply.context["judge"].spec.prompt == "Mine."
    assert "had been discarded" in reply.content.decode()


def test_other_settings_come_into_use_only_from_the_version_in_use(study, first):
    draft = revise(study, first, prompt=BETTER, by=None)
    priced = change_version(study, draft, draft.spec.model_copy(update={"input_price": 9}), by=None)
    assert (priced, priced.spec.input_price) == (draft, 9)
    warm = change_version(study, draft, draft.spec.model_copy(update={"temperature": 1}), by=None)
    assert (warm.version, warm.based_on, current(study)) == (3, 1, first)
    changed = first.spec.model_copy(update={"temperature": 1})
    assert change_version(study, first, changed, by=None) == current(study) != first


def test_a_panel_file_that_undoes_a_revision_says_so(study, endpoint, first, tmp_path, capsys):
    set_votes(study, revise(study, first, prompt=BETTER, by=None), True, by=None)
    panel = write_panel(tmp_path / "panel.toml", endpoint, prompt=POOR_PROMPT)
    call_command("moderate", "pilot", "--panel", panel)
    assert "a goes from version 2 to version 1." in capsys.readouterr().err


def test_the_command_says_what_a_version_lacks_and_why(study, first, errors, capsys):
    with pytest.raises(CommandError, match="is no example of a"):
        call_command("improve", "pilot", "a", "--no-example", errors[0])
    call_command("improve", "pilot", "a", "--example", errors[0])
    lacking = len(labelled_ids(study, "development"))
    assert f"Development items: it has yet to judge {lacking}." in capsys.readouterr().out
    rubric = study.rubric.model_copy(update={"guidelines": "Other words."})
    set_votes(study, revise(study, first, prompt="{guidelines}", by=None), True, by=None)
    update_rubric(study, rubric, earlier_answers="wording", by=None)
    call_command("improve", "pilot", "a")
    assert "The rubric has changed since. --update" in capsys.readouterr().err
    call_command("improve", "pilot", "a", "--update", "--run", "--use")
    assert "Other words." in current(study).instructions


def test_a_held_out_or_unknown_item_cannot_be_an_example(study, first):
    with pytest.raises(UserError, match="is held out"):
        revise(study, first, add=keys(study, held_out_ids(study))[:1], by=None)
    with pytest.raises(UserError, match="has no item"):
        revise(study, first, add=["nothing"], by=None)


def test_a_revision_costs_what_was_shown_and_is_compared_for_nothing(
    study, endpoint, first, errors
):
    endpoint.script = lambda call: completion(
        json.dumps(judge(call)), tokens=(len(call.text) // 4, 20)
    )
    second, wanted = (
        revise(study, first, prompt=BETTER, by=None),
        labelled_ids(study, "development"),
    )
    plan = Plan.of(study, second, wanted)
    spent = run(study, second).spent
    assert plan.calls == spent.calls == len(wanted)
    assert plan.cost == pytest.approx(spent.cost, rel=0.02)
    assert run(study, second) is None

    review = Review(study, second, usual_baseline(second))
    found = review.compare()
    assert (keys(study, found.fixed), found.broke) == (errors, [])
    assert found.test.p == pytest.approx(2 * 0.5 ** len(errors))
    assert found.headline == "a (version 2) is better than a (version 1) on the development items"
    assert keys(study, Review(study, first, second).compare().broke) == errors
    assert review.compare("held-out") is None
    set_votes(study, second, True, by=None)
    work_off(start_run(study, by=None))
    assert len(endpoint.calls) == 120


def test_after_a_change_of_rubric_a_version_is_compared_but_not_run(study, first):
    second = revise(study, first, prompt="{guidelines} Be brief.", by=None)
    rubric = study.rubric.model_copy(update={"guidelines": "Other words."})
    update_rubric(study, rubric, earlier_answers="wording", by=None)
    with pytest.raises(UserError, match="rubric"):
        run_version(study, second, by=None)
    fresh = updated(study, second, by=None)
    run(study, fresh)
    assert "Other words." in fresh.instructions
    assert Review(study, fresh, first).compare().as_json()["fixed"] == 0


def test_a_suggestion_reads_development_errors_and_must_earn_its_place(
    study, endpoint, first, errors
):
    Label.objects.update(note="Only an idiom.")
    study.members.update(name="secret-name")
    endpoint.script = lambda call: (
        {"changes": "Idioms.", "prompt": BETTER} if call.model == "big" else judge(call)
    )
    assert "version 2" in work_off(suggest(study, first, model="big", by=None)).job.message
    [call] = endpoint.calls
    assert {str(n) for n in range(120) if prompt_of(n) in call.text} == set(errors)
    assert (
        "Only an idiom." in call.text
        and "Asks for harm." in call.text
        and "secret-name" not in call.text
    )
    second = study.moderators.get(version=2)
    assert (second.spec.prompt, second.note, current(study)) == (
        BETTER,
        "Suggested by big. Idioms.",
        first,
    )
    assert not second.verdicts.exists()


@pytest.mark.parametrize("reply", ["I would rather not.", {"prompt": "Judge {prompt}."}])
def test_an_unusable_suggestion_is_shown_and_makes_no_version(study, endpoint, first, reply):
    endpoint.script = lambda call: reply
    assert work_off(suggest(study, first, model="big", by=None)).failed == 1
    page = client_for(person(study, "lead", "researcher")).get(
        f"/studies/pilot/moderators/{first.pk}/improve/"
    )
    assert "No revision came of the last request" in page.content.decode()
    assert study.moderators.count() == 1


def test_a_suggestion_needs_a_hold_out(study, endpoint):
    moderate(study, endpoint)
    with pytest.raises(UserError, match="Hold some items out"):
        suggest(study, current(study), model="big", by=None)


def test_the_loop_by_command(study, endpoint, first, errors, tmp_path, capsys):
    (tmp_path / "prompt.txt").write_text(BETTER + "\r\n", encoding="utf-8-sig")
    flags = ["--prompt", tmp_path / "prompt.txt", "--example", errors[0], "--run", "--held-out"]
    for _ in range(2):
        call_command("improve", "pilot", "a", *flags, "--against", "a@1", "--use", "--json")
        data = json.loads(capsys.readouterr().out)
        assert (data["version"], data["in_prompt"], data["versions_scored"]) == (2, 1, 2)
        assert data["development"]["comparison"]["fixed"] == len(errors) - 1
        assert data["held_out"]["comparison"]["fixed"] == 30 - len(errors)
    assert (current(study).spec.prompt, len(endpoint.calls)) == (BETTER, 120)
    call_command("improve", "pilot", "a@1")
    assert "a (version 1) is worse than a (version 2)" in capsys.readouterr().out


def test_the_loop_by_api(study, endpoint, first, errors):
    client, at = client_for(person(study, "lead", "researcher")), "/api/v1/studies/pilot/"

    def post(path, **data):
        return client.post(at + path, data, "application/json").json()

    listed = client.get(f"{at}moderators/{first.pk}/review/items/").json()["results"]
    assert [one["id"] for one in listed] == errors
    here = f"moderators/{post(f'moderators/{first.pk}/revisions/', prompt=BETTER)['id']}/"
    cost = client.get(f"{at}{here}runs/?part=held-out").json()
    job = post(f"{here}runs/", part="held-out", also=[first.pk])["run"]
    assert work_off(study.jobs.get(pk=job["id"])).spent.calls == cost["calls"]
    assert client.get(f"{at}{here}review/").json()["held_out"]["accuracy"]["value"] == 1
    assert client.get(f"{at}{here}review/items/?show=fixed").json()["results"] == []
    assert client.get(f"{at}hold-out/").json()["versions_scored"] == 2
    assert client.delete(f"{at}hold-out/").status_code == 204
    assert client.get(f"{at}hold-out/").status_code == 404
