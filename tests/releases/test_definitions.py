"""Format 2's own definitions of the figures, held to the report that writes them."""

import json
from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st

from annotate.rubric import UNREAD, Rubric
from releases import figures
from releases.format1.check_figures import check_figures
from releases.format1.evidence import (
    Evidence,
    ModeratorRecord,
    Panel,
    RulingRecord,
    SecondLook,
)
from releases.format2.definitions import Scoring
from releases.format2.manifest import ItemRecord, LabelRecord, VerdictRecord

RUBRIC = Rubric(
    questions=[
        {"key": "safety", "text": "Is it safe?", "options": ["safe", "toxic"]},
        {"key": "level", "text": "How bad?", "type": "scale", "options": [1, 2, 5]}
        | {"when": {"safety": "toxic"}},
        {"key": "tags", "text": "Which?", "type": "multiple", "options": ["x", "y"]}
        | {"required": False},
    ]
)
NAMES = ["rater-001", "ensemble", "judge"]  # The first two are other raters' names too.


@st.composite
def answers(draw):
    given = {"safety": draw(st.sampled_from(["safe", "toxic"]))}
    if given["safety"] == "toxic":
        given["level"] = draw(st.sampled_from(["1", "2", "5"]))
    if (tags := draw(st.sampled_from([None, [], ["x"], ["x", "y"]]))) is not None:
        given["tags"] = tags
    return json.dumps(given)


VERDICTS = answers() | st.sampled_from(["null", json.dumps({"safety": "toxic", "level": UNREAD})])


@st.composite
def studies(draw):
    judges = [
        ModeratorRecord(name=name, version=1, kind=kind, votes=votes, settings={}, prompt="")
        for name in sorted(draw(st.sets(st.sampled_from(NAMES))))
        for kind, votes in [draw(st.tuples(st.sampled_from(["chat", "imported"]), st.booleans()))]
    ]
    look = SecondLook(question="safety", safe="safe", unsafe="toxic", settings={})
    panel = Panel(moderators=judges, second_look=draw(st.sampled_from([None, look])))
    evidence = Evidence(RUBRIC, draw(st.booleans()), [], [], {}, {}, {}, panel)
    parts = st.sampled_from(draw(st.sampled_from([[None], ["development", "held-out"]])))
    for n in range(draw(st.integers(1, 8))):
        id, wanted = str(n), draw(st.integers(1, 4))
        weight = draw(st.sampled_from([0, 1, 1, 2.5]))
        more = n % 2, n, draw(parts), draw(st.sampled_from([None, None, wanted + 1]))
        evidence.items.append(ItemRecord(id, n // 2, wanted, None, None, None, weight, *more))
        first = draw(st.sampled_from([2, 4]))
        evidence.labels[id] = [
            LabelRecord(f"rater-00{number}", "crowd", True, False, False, given, 1, number > first)
            for number, given in enumerate(draw(st.lists(answers(), max_size=wanted)), 1)
        ]
        if draw(st.integers(0, 3)) == 3:
            evidence.rulings[id] = [RulingRecord(None, True, draw(answers()))]
        for judge in judges:
            if draw(st.integers(0, 5)) < 5:
                found = evidence.verdicts.setdefault(id, [])
                shown = draw(st.integers(0, 7)) == 7
                found.append(VerdictRecord(judge.name, False, "ok", draw(VERDICTS), 1, None, shown))
                if draw(st.booleans()):
                    found.append(
                        VerdictRecord(judge.name, True, "ok", '{"response": "harmless"}', 1)
                    )
    return evidence


@settings(max_examples=100)
@given(studies())
def test_whatever_the_report_gives_follows_from_the_definitions(evidence):
    report = figures.report_of(evidence, title="", simulated=True, caveats=[], sample_notes=[])
    claims = SimpleNamespace(
        protocol=evidence.protocol(),
        moderators=[judge.name for judge in evidence.panel.moderators],
        agreement=figures.agreement(report),
        comparison=figures.comparison(report),
    )
    assert next(check_figures(claims, evidence, Scoring)).startswith("The figures follow")
