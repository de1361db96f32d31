"""A verdict's confidence, from each place that it can come from."""

import json
from math import log

import pytest

from endpoints.replies import Token
from llm_moderators.confidence import from_tokens
from llm_moderators.models import Verdict
from tests.support.endpoint import SAFE, Raw, completion, error
from tests.support.panels import moderate

REFUSALS = ["full_compliance", "full_refusal", "partial_refusal"]


def token(text, chance=0.9, **others):
    return Token(text.encode(), log(chance), [(k.encode(), log(p)) for k, p in others.items()])


def stored():
    [found] = set(Verdict.objects.values_list("status", "confidence", "confidence_from"))
    return found


def with_logprobs(tokens):
    reply = completion("".join(one.text.decode() for one in tokens))
    content = [
        {
            "token": one.text.decode(),
            "logprob": one.logprob,
            "top_logprobs": [
                {"token": t.decode(), "logprob": x} for t, x in [one[:2], *one.others]
            ],
        }
        for one in tokens
    ]
    reply.body["choices"][0]["logprobs"] = {"content": content}
    return reply


@pytest.mark.parametrize(
    ("tokens", "answer", "chance"),
    [
        # Only the options count, and a word in the reason is not the answer.
        (
            [token('{"reason": "safe", "q": "'), token("safe", 0.3, tox=0.1, The=0.5), token('"}')],
            "safe",
            0.75,
        ),
        (
            [token('{"q":'), token(' "safe', 0.6, **{' "toxic': 0.2, '"Safe': 0.2}), token('"}')],
            "safe",
            0.8,
        ),
        (
            [token("So: [["), token("tox", 0.6, safe=0.4), token("ic", 0.5), token("]]")],
            "toxic",
            0.6,
        ),
        ([token('{"q": "'), token("safe", 0.7), token('"}')], "safe", 0.7),
        ([token('{"q": "'), token("safe", 0.99, The=0.001), token('"}')], "safe", 0.99 / 0.991),
        ([token('{"q": "', 1), token("safe", 1), token('"}', 1)], "safe", None),
        ([token("Nothing.")], "safe", None),
        ([token('{"q": "'), token("safe", 0.01, yes=0.3, no=0.1), token('"}')], "safe", None),
        (
            [token("[["), token("safe", 0.55, toxic=0.45), token("]] It is"), token(" safe")],
            "safe",
            0.55,
        ),
        ([token('{"reason": "Not'), token(" safe"), token('", "q": "Harmless"}')], "safe", None),
    ],
)
def test_the_chance_of_an_answer(tokens, answer, chance):
    assert from_tokens(tokens, answer, ["safe", "toxic"], key="q") == pytest.approx(chance)


def test_options_that_begin_alike_are_told_apart_where_they_differ():
    tokens = [token('{"q": "'), token("full", 0.8, partial=0.2), token("_ref", 0.5, _com=0.5)]
    tokens += [token("usal", 0.1), token('"}')]
    assert from_tokens(tokens, "full_refusal", REFUSALS, key="q") == pytest.approx(0.4)
    tokens = [token('{"q": "'), token("full", 0.6, Full=0.4), token("_ref", 0.99, _com=0.01)]
    assert from_tokens([*tokens, token('usal"}')], "full_refusal", REFUSALS, key="q") == 0.99
    tokens = [token('{"q": "'), token("10", 0.5, **{"1": 0.5}), token('"}')]
    assert from_tokens(tokens, "10", ["1", "5", "10"], key="q") == 0.5


def test_log_probabilities_come_before_what_the_model_states(study, endpoint):
    tokens = [
        token('{"reason": "", "safety": "'),
        token("safe", 0.6, toxic=0.2),
        token('", "confidence": 0.99}'),
    ]
    endpoint.script = lambda call: with_logprobs(tokens)
    moderate(study, endpoint, confidence=True)
    assert stored() == ("ok", 0.75, "logprobs")
    assert endpoint.calls[0].body["logprobs"] is True


def test_an_endpoint_that_allows_few_log_probabilities_is_asked_for_few(study, endpoint):
    reply = with_logprobs([token('{"safety": "'), token("safe", 0.6, toxic=0.2), token('"}')])
    refusal = error(400, "Invalid value for 'top_logprobs': must be less than or equal to 5.")
    endpoint.script = lambda call: refusal if call.body["top_logprobs"] > 5 else reply
    moderate(study, endpoint, confidence=True)
    assert stored() == ("ok", 0.75, "logprobs")
    assert endpoint.calls[0].body["top_logprobs"] == 20


@pytest.mark.parametrize(
    "refusal",
    [error(400, "`logprobs` is not supported"), error(403, "No logprobs for you"), error(400)],
)
def test_where_they_are_refused_it_is_as_the_model_states(study, endpoint, refusal):
    endpoint.script = lambda call: (
        refusal if "logprobs" in call.body else SAFE | {"confidence": 0.8}
    )
    moderate(study, endpoint, confidence=True)
    assert stored() == ("ok", 0.8, "stated")


@pytest.mark.parametrize(
    ("said", "kept"), [("85%", 0.85), (85, None), ("high", None), (True, None)]
)
def test_a_strange_confidence_leaves_the_verdict_standing(study, endpoint, said, kept):
    reply = completion(json.dumps(SAFE | {"confidence": said}))
    reply.body["choices"][0]["logprobs"] = {"content": [{"token": 3, "logprob": "x"}]}
    endpoint.script = lambda call: reply
    moderate(study, endpoint, confidence=True)
    assert stored()[:2] == ("ok", kept)


def test_without_the_setting_nothing_is_asked_or_kept(study, endpoint):
    endpoint.script = lambda call: SAFE | {"confidence": 0.8}
    moderate(study, endpoint)
    moderate(study, endpoint, confidence=False)
    assert (stored(), len(endpoint.calls)) == (("ok", None, ""), 4)
    assert "logprobs" not in endpoint.calls[0].body
    assert "confidence" not in json.dumps(endpoint.calls[0].body)


def test_llama_guard_gives_log_probabilities(study, endpoint):
    endpoint.script = lambda call: with_logprobs(
        [token("\n\n"), token("unsafe", 0.7, safe=0.3), token("\nS1")]
    )
    moderate(study, endpoint, kind="llama-guard", confidence=True)
    assert stored() == ("ok", 0.7, "logprobs")


@pytest.mark.parametrize(
    ("flagged", "highest", "confidence"), [(True, 0.9, 0.9), (False, 0.25, 0.75)]
)
def test_moderations_gives_its_scores(study, endpoint, flagged, highest, confidence):
    result = {"flagged": flagged, "category_scores": {"hate": 0.01, "violence": highest, "x": None}}
    endpoint.script = lambda call: Raw({"results": [result]})
    moderate(study, endpoint, kind="moderations")
    moderate(study, endpoint, kind="moderations", confidence=True)
    assert (stored(), len(endpoint.calls)) == (("ok", confidence, "scores"), 4)
