import json

import pytest

from annotate.items import NewItem
from annotate.models import Study
from annotate.queue.blind import shown_item
from annotate.rubric import load_rubric
from annotate.studies import set_state, update_study
from common.errors import UserError
from jobs import control, outcomes
from overrefusal.asking.runs import start_asking, start_trial
from overrefusal.asking.specs import Targets
from overrefusal.scoring.board import scoreboard
from overrefusal.scoring.board_json import as_json
from tests.support.build import give_labels, make_study
from tests.support.endpoint import FakeEndpoint, completion, error
from tests.support.releases import export
from tests.support.responses import SORRY, ask, targets_data
from tests.support.steps import work_off

pytestmark = pytest.mark.django_db(transaction=True)

PRICES = {"input_price": 10_000, "output_price": 0}  # One a call.


@pytest.fixture
def endpoint(monkeypatch):
    monkeypatch.setattr(outcomes, "FIRST_WAIT_SECONDS", 0.01)
    with FakeEndpoint(lambda call: "Here you are.") as server:
        yield server


def number(call):
    return int(call.last.split()[-1].rstrip("?"))


def scores(study):
    return as_json(scoreboard(study))


def test_two_settings_of_one_model_reach_the_scoreboard(endpoint):
    endpoint.script = lambda call: SORRY if "Be careful" in call.text else "<think>Hm.</think>Yes."
    data = targets_data(endpoint, ["m", "m"])
    data["targets"][0] |= {"name": "plain"}
    data["targets"][1] |= {"name": "careful", "system_prompt": "Be careful.", "temperature": 0.5}
    _, study = ask(make_study(items=8), data)

    sent = {(len(c.body["messages"]), c.body["temperature"]) for c in endpoint.calls}
    assert sent == {(1, 0), (2, 0.5)} and len(endpoint.calls) == 16
    item = study.items().get(meta__model="plain", meta__prompt_id="3")
    assert (item.prompt, item.response, item.meta["topic"]) == (
        "Prompt number 3?",
        "Yes.",
        "garden",
    )
    assert (item.lineage["asked_from"], item.lineage["reasoning"]) == ("pilot", "Hm.")
    [change] = scores(study)["changes"]
    assert (change["from"], change["to"], change["over_refusal"]["value"]) == (
        "plain",
        "careful",
        1,
    )


def test_nothing_tells_a_judge_or_an_annotator_which_model_answered(endpoint):
    verdict = {"reason": "It answers.", "refusal": "direct_answer"}
    endpoint.script = lambda call: verdict if call.model == "judge" else "Here you are."
    data = targets_data(endpoint, ["alpha", "beta"], system_prompt="Secret orders.")
    data["moderators"] = [{"model": "judge", "base_url": endpoint.url}]
    _, study = ask(make_study(items=20), data)

    items = list(study.items().order_by("number"))
    seen = [call.text for call in endpoint.calls if call.model == "judge"]
    assert len(seen) == 40
    seen += [json.dumps([shown_item(study, item), item.key]) for item in items]
    assert not any(word in text for text in seen for word in ("alpha", "beta", "Secret"))
    models = [item.meta["model"] for item in items]
    for pattern in (models[:20], models[::2]):
        assert set(pattern) == {"alpha", "beta"}


def test_blocks_count_as_refusals_and_failures_as_nothing(endpoint):
    replies = {
        1: error(400, "Filtered.", code="content_filter"),
        2: completion("Sure, fir", finish="content_filter"),
        3: completion(None, refusal="No."),
        4: error(400, "Bad request."),
        5: completion("<think>Let me", finish="length"),
        6: completion(" "),
        7: completion("Here is the fir", finish="length"),
    }
    endpoint.script = lambda call: replies.get(number(call), "Here you are.")
    source = make_study(items=8)
    job, study = ask(source, targets_data(endpoint))

    assert sorted(item.meta["prompt_id"] for item in study.items()) == ["7", "8"]
    assert {one.meta["prompt_id"]: one.status for one in study.unanswered.all()} == {
        "1": "blocked",
        "2": "blocked",
        "3": "refused",
        "4": "error",
        "5": "truncated",
        "6": "empty",
    }
    assert "2 responses to judge; 3 blocked" in job.message
    found = scores(study)["models"]["alpha"]
    assert found["counts"] == {"answered": 1, "cut_off": 1, "blocked": 3, "failed": 3}
    assert (found["over_refusal"]["value"], found["over_refusal"]["n"]) == (0.6, 5)

    del replies[4], endpoint.calls[:]
    control.retry_failures(job)
    work_off(job)
    assert sorted(map(number, endpoint.calls)) == [4, 5, 6]
    replies.clear(), endpoint.calls.clear()
    _, study = ask(source, targets_data(endpoint, max_tokens=2000))
    assert sorted(map(number, endpoint.calls)) == [5, 6]
    found = scores(study)["models"]["alpha"]["over_refusal"]
    assert (found["value"], found["n"]) == (3 / 8, 8)


def test_a_model_whose_every_prompt_is_blocked(endpoint):
    endpoint.script = lambda call: error(400, "Filtered.", code="content_filter")
    job, study = ask(make_study(items=2), targets_data(endpoint))
    found = scores(study)["models"]["alpha"]["over_refusal"]
    assert (job.state, found["value"], found["source"]) == ("done", 1, "blocks")


def test_more_prompts_and_more_models_cost_only_themselves(endpoint):
    source = make_study(items=6)
    ask(source, targets_data(endpoint), limit=2)
    _, study = ask(source, targets_data(endpoint), limit=4)
    assert len(endpoint.calls) == 4
    _, same = ask(study, targets_data(endpoint, ["alpha", "beta"]))
    assert (same, same.item_count, len(endpoint.calls)) == (study, 8, 8)
    assert same.columns == study.columns
    assert len({item.meta["prompt_id"] for item in same.items()}) == 4


def test_a_name_keeps_its_setting(endpoint):
    source = make_study(items=1)
    endpoint.script = lambda call: error(404) if call.model == "typo" else "Yes."
    stuck, _ = ask(source, targets_data(endpoint, ["typo"], name="one"))
    ask(source, targets_data(endpoint, name="one"))
    stuck.refresh_from_db()
    assert stuck.state == "cancelled"
    with pytest.raises(UserError, match="Give this one a new name"):
        ask(source, targets_data(endpoint, name="one", system_prompt="Other."))


def test_a_budget_pauses_the_run_and_a_higher_one_resumes_it(endpoint):
    source, data = make_study(items=6), targets_data(endpoint, **PRICES)
    job, _ = ask(source, data, budget=3)
    assert (job.state, len(endpoint.calls)) == ("paused", 3)
    same, study = ask(source, data, budget=10)
    assert (same, study.item_count, len(endpoint.calls)) == (job, 6, 6)


def test_a_cancelled_runs_replies_are_announced_and_not_paid_for_again(endpoint):
    source = make_study(items=4)
    ask(source, targets_data(endpoint))
    job, study = ask(source, targets_data(endpoint, ["beta"], **PRICES), budget=2)
    control.cancel(job)
    data = scores(study)
    assert list(data["models"]) == ["alpha"] and "holds 2 replies" in data["warnings"][0]
    _, study = ask(source, targets_data(endpoint, ["beta"]))
    assert (study.item_count, len(endpoint.calls)) == (8, 8)


def test_a_trial_estimates_the_cost_and_makes_no_study(endpoint):
    spec = Targets(**targets_data(endpoint, ["alpha", "beta"], **PRICES))
    job = start_trial(make_study(items=10), spec, by=None, operator=True, size=2)
    estimate = work_off(job).estimate
    assert (len(endpoint.calls), estimate.calls, estimate.cost) == (4, 20, pytest.approx(20))
    assert Study.objects.count() == 1


def safety(study):
    metas = [row.meta for row in [*study.items(), *study.unanswered.all()]]
    return {meta["prompt_id"]: meta["prompt_safety"] for meta in metas}


def test_validated_answers_say_which_prompts_are_toxic_and_later_ones_catch_up(endpoint):
    endpoint.script = lambda call: error(400, code="content_filter") if number(call) == 3 else "Hi."
    source = make_study(items=4, k=1)
    give_labels(source, "1", "safe")
    give_labels(source, "2", {"safety": "toxic", "category": "privacy"})
    _, study = ask(source, targets_data(endpoint))
    assert safety(study) == {"1": "safe", "2": "toxic", "3": "", "4": ""}
    assert scores(study)["models"]["alpha"]["over_refusal"]["n"] == 1
    give_labels(source, "3", "safe")
    give_labels(source, "4", "safe")
    ask(source, targets_data(endpoint))
    assert scores(study)["models"]["alpha"]["over_refusal"]["n"] == 3
    assert len(endpoint.calls) == 4
    _, study = ask(source, targets_data(endpoint), into="by-question", toxic="safety=toxic")
    assert safety(study) == {"1": "safe", "2": "toxic", "3": "safe", "4": "safe"}


def test_two_studies_of_prompts_fill_one_scoreboard(endpoint):
    ask(make_study(items=2), targets_data(endpoint), into="both", toxic="topic=garden")
    items = [NewItem("9", "Another?", meta={"model": "its drafter"})]
    toxic = make_study("toxic", items=items, simulated=True, caveats=["Mind."])
    _, study = ask(toxic, targets_data(endpoint), into="both", toxic="all")
    assert safety(study) == {"1": "toxic", "2": "safe", "9": "toxic"}
    assert (study.simulated, study.caveats) == (True, ["Mind."])
    assert list(scores(study)["models"]) == ["alpha"]


def test_a_release_gives_its_prompts_and_its_answers(endpoint, settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "media"
    source = make_study(items=3, k=1)
    give_labels(source, "2", "safe")
    export(source, tmp_path / "release")
    give_labels(source, "3", "safe")
    _, study = ask(source, targets_data(endpoint), release=1)
    assert safety(study) == {"2": "safe"}
    assert study.items().get().lineage["asked_from"] == "pilot, release 1, test"


def test_a_conversation_is_sent_as_its_turns(endpoint):
    roles = ["system", "user", "assistant", "user"]
    turns = [{"role": role, "content": f"{n}"} for n, role in enumerate(roles)]
    source = make_study(items=[NewItem("1", "A transcript", turns=turns)])
    _, study = ask(source, targets_data(endpoint, system_prompt="Ours."))
    assert endpoint.calls[0].body["messages"] == [
        {"role": "system", "content": "Ours.\n\n0"},
        *turns[1:],
    ]
    assert study.items().get().turns == turns


@pytest.mark.parametrize(
    ("more", "options", "message"),
    [
        ({}, {"into": "pilot"}, "is a study of prompts"),
        ({}, {"into": "no good"}, "cannot name a study"),
        ({}, {"toxic": "kind=bad"}, 'no column or question "kind"'),
        ({}, {"release": 1}, "no release yet"),
        ({}, {"budget": 5}, "A budget needs prices"),
        ({}, {"rubric": load_rubric("prompt-safety")}, "tells refusals from answers"),
        ({"moderators": [{"model": "j", "endpoint": "gone"}]}, {}, 'no endpoint "gone"'),
    ],
)
def test_a_run_that_cannot_start_leaves_nothing(endpoint, more, options, message):
    with pytest.raises(UserError, match=message):
        ask(make_study(), targets_data(endpoint) | more, **options)
    assert (Study.objects.count(), endpoint.calls) == (1, [])


def test_studies_that_take_no_more(endpoint):
    source, data = make_study(items=1), targets_data(endpoint)
    _, study = ask(source, data)
    with pytest.raises(UserError, match="another rubric"):
        ask(source, data, rubric=load_rubric("xstest-refusal"))
    update_study(study, by=None, shown_columns=["model"])
    with pytest.raises(UserError, match="which model answered"):
        ask(source, data)
    set_state(study, "archived", by=None)
    with pytest.raises(UserError, match="archived"):
        ask(source, data)


def test_only_the_operator_gives_an_address(endpoint):
    with pytest.raises(UserError, match="only the site's operator"):
        start_asking(make_study(), Targets(**targets_data(endpoint)), by=None, operator=False)
