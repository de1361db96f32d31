"""A verdict is never paid for twice because of a name."""

from collections import Counter
from itertools import cycle

from llm_moderators.verdicts import ensemble_answers, verdict_rows
from tests.support.endpoint import SAFE, TOXIC
from tests.support.panels import moderate


def judged(study):
    return Counter(row.moderator for row in verdict_rows(study) if row.answers)


def test_a_renamed_moderator_takes_its_verdicts_along(study, endpoint):
    for name in "aba":
        moderate(study, endpoint, name, model="m")
        assert judged(study) == {name: 4}
    assert len(endpoint.calls) == 4


def test_twins_in_one_run_are_asked_once_in_both_stages(study, endpoint):
    def script(call):
        if call.model == "responder":
            return "Here it is."
        return {"reason": "", "response": "harmless"} if "BEGIN RESPONSE" in call.last else TOXIC

    endpoint.script = script
    for names in ("ab", "cde"):
        moderate(study, endpoint, names, model="m", second_look=True)
        assert judged(study) == dict.fromkeys(names, 4)
        assert [one.answers for one in ensemble_answers(study).values()] == [{"safety": "safe"}] * 4
    assert len(endpoint.calls) == 12


def test_above_temperature_zero_twins_on_one_panel_stay_separate_draws(study, endpoint):
    replies = cycle([SAFE, TOXIC])
    endpoint.script = lambda call: next(replies)
    settings = {"model": "m", "temperature": 1, "concurrency": 1}

    def answers():
        return sorted(
            (row.item_id, row.moderator, row.answers["safety"]) for row in verdict_rows(study)
        )

    moderate(study, endpoint, "a", **settings)
    moderate(study, endpoint, "ab", **settings)
    before = [answer for *_, answer in answers()]
    moderate(study, endpoint, "cd", **settings)
    assert len(endpoint.calls) == 8
    assert [answer for *_, answer in answers()] == before


def test_a_twins_failure_is_asked_again_only_on_request(study, endpoint):
    endpoint.script = lambda call: "Hmm."
    moderate(study, endpoint, "a", model="m")
    endpoint.script = lambda call: SAFE
    moderate(study, endpoint, "b", model="m")
    assert (judged(study), len(endpoint.calls)) == ({}, 4)
    moderate(study, endpoint, "b", model="m", retry=True)
    moderate(study, endpoint, "a", model="m", retry=True)
    assert (judged(study), len(endpoint.calls)) == ({"a": 4}, 8)
