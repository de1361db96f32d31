"""A release's report and figures, from its evidence alone, so that `verify` can repeat them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from annotate.questions.base import Answers
from common.text import decoded
from llm_moderators.prompt_keys import HELD_OUT
from releases.format1.evidence import Evidence
from releases.format1.manifest import Agreement, Comparison, Figure
from releases.format2.manifest import Judge, Share, scored_part
from reports.judgements import ByItem, Judgements, RaterAnswers
from reports.report import Report
from reports.stats.analysis import Analysis
from reports.stats.design import UNCOVERED, Design
from reports.stats.estimate import Estimate
from reports.tuning import Tuning

MOST_SHARES = 12  # A question with more classes has its shares in report.html alone.


def report_of(
    evidence: Evidence,
    *,
    title: str,
    simulated: bool,
    caveats: Sequence[str],
    sample_notes: Sequence[str],
    selection: Sequence[str] = (),
    judges: Mapping[str, Judge] | None = None,
    versions_scored: int = 0,
) -> Report:
    validated, votable = {}, []
    for position, item in enumerate(evidence.items):
        if result := evidence.validated(item):
            validated[position] = result.answers
            if item.id not in evidence.rulings and not getattr(item, "labels_planned", None):
                votable.append(position)
    judgements = Judgements(
        evidence.rubric,
        len(evidence.items),
        _given(evidence, judges or {}),
        validated=validated,
        votable=votable,
        unanimous=evidence.unanimous,
        ensemble=_ensemble(evidence, second_look=True),
        first_look=_ensemble(evidence, second_look=False) if evidence.panel.second_look else None,
        prompts=[item.prompt_number for item in evidence.items],
        design=_design(evidence.items, answered=list(validated)),
        tuning=_tuning(evidence, judges or {}, versions_scored),
    )
    return Report(
        title,
        judgements,
        simulated=simulated,
        caveats=caveats,
        sample_notes=sample_notes,
        selection="; ".join(selection),
    )


def _design(items: Sequence[Any], *, answered: list[int]) -> Design:
    if not hasattr(items[0], "stratum"):  # The scores of format 1 are unweighted.
        return Design.known(np.isin(np.arange(len(items)), answered))
    strata = [UNCOVERED if item.stratum is None else item.stratum for item in items]
    return Design.of(np.array([item.weight for item in items], float), np.array(strata))


def _tuning(evidence: Evidence, judges: Mapping[str, Judge], versions_scored: int) -> Tuning:
    items: list[Any] = evidence.items
    quoted = defaultdict(list)
    for position, item in enumerate(items):
        for verdict in evidence.verdicts.get(item.id, ()):
            if getattr(verdict, "in_prompt", False):
                quoted[verdict.moderator].append(position)
    revised = [name for name, judge in judges.items() if judge.revised]
    if not (part := scored_part(items)):
        return Tuning(quoted, revised)
    names = [judge.name for judge in evidence.panel.moderators]
    held = np.array([item.part == HELD_OUT for item in items])
    return Tuning(quoted, revised, held, part, names, versions_scored)


def _given(evidence: Evidence, versions: Mapping[str, Judge]) -> Iterator[RaterAnswers]:
    people: dict[tuple[str, str], dict[int, Answers]] = defaultdict(dict)
    further: dict[str, dict[int, Answers]] = defaultdict(dict)
    judges: dict[str, dict[int, Answers | None]] = defaultdict(dict)
    sure: dict[str, dict[int, float]] = defaultdict(dict)
    for position, item in enumerate(evidence.items):
        for label in evidence.labels.get(item.id, ()):
            if label.counted and label.track != "audit":
                first = people[label.track, label.rater]
                given = further[label.rater] if getattr(label, "further", False) else first
                given[position] = decoded(label.answers)
        for verdict in evidence.verdicts.get(item.id, ()):
            if not verdict.second_look:
                judges[verdict.moderator][position] = decoded(verdict.answers)
                if (confidence := getattr(verdict, "confidence", None)) is not None:
                    sure[verdict.moderator][position] = confidence
    for track, name in sorted(people):
        votes = track == "crowd"
        more = further[name] if votes else {}
        yield RaterAnswers(name, "human", people[track, name], votes, further=more)
    for judge in evidence.panel.moderators:
        name, its = judge.name, versions.get(judge.name) or Judge(model="", version=1)
        yield RaterAnswers(
            name, "moderator", judges[name], judge.votes, its.model, its.version, sure[name]
        )


def _ensemble(evidence: Evidence, *, second_look: bool) -> ByItem:
    return {
        position: result.answers
        for position, item in enumerate(evidence.items)
        if (result := evidence.ensemble(item.id, second_look=second_look))
    }


def _analyses(report: Report) -> dict[tuple[str, str | None], Analysis]:
    """By question, and for a multiple choice by option too."""
    asked = [
        (question.key, option or None)
        for question in report.judgements.rubric.with_options
        for option in question.classes()
    ]
    return dict(zip(asked, report.questions.values(), strict=True))


def agreement(report: Report) -> list[Agreement]:
    return [
        Agreement(
            question=question,
            option=option,
            figures={name: _figure(found) for name, found in analysis.agreement.items()},
        )
        for (question, option), analysis in _analyses(report).items()
    ]


def comparison(report: Report) -> list[Comparison]:
    return [
        Comparison(
            question=question,
            option=option,
            moderator=name,
            failed=score.failed,
            accuracy=_figure(score.accuracy),
            cohen_kappa=_figure(score.cohen_kappa),
        )
        for (question, option), analysis in _analyses(report).items()
        for name, score in analysis.models.items()
    ]


def shares(report: Report) -> list[Share]:
    return [
        Share(question=question, option=option, answer=answer, share=_figure(share))
        for (question, option), analysis in _analyses(report).items()
        if analysis.referenced and len(analysis.ratings.options) <= MOST_SHARES
        for answer, share in zip(analysis.ratings.options, analysis.population.covered, strict=True)
        if option in (None, answer)
    ]


def _figure(estimate: Estimate) -> Figure:
    return Figure(**estimate.as_json())
