"""The two charts beside the findings: who is most accurate, and where the errors are."""

import numpy as np

from llm_moderators.prompt_keys import HELD_OUT
from reports.document.blocks import Bar, Block, Intervals
from reports.figures import Figures
from reports.sections.agreement import MEASURES

MOST_PEOPLE = 5
MOST_BARS = 12


def charts(figures: Figures) -> list[Block]:
    analysis = figures.analysis
    if analysis.moderators:
        return [_accuracy(figures), _recall(figures)]
    if analysis.agreement["pairwise"].undefined:
        return []
    bars = [Bar(MEASURES[key][0], one) for key, one in analysis.agreement.items()]
    return [Intervals("agreement-chart", "Agreement among people", bars, "coefficient")]


def _accuracy(figures: Figures) -> Intervals:
    analysis = figures.analysis
    bars = []
    for part, its in ((HELD_OUT, figures.held_out), (figures.judgements.tuning.part, analysis)):
        group = f"Moderators{f' on {part} items' * bool(part)}, against {figures.against}"
        scores = its.models.items() if its else ()
        bars += [Bar(name, score.accuracy, group) for name, score in scores if score.n]
    if analysis.independent:
        bars += [
            Bar(name, score.accuracy, "The same, against the people alone")
            for name, score in analysis.independent.models.items()
        ]
    people = [score for score in analysis.people.values() if score.n]
    if len(people) <= MOST_PEOPLE:
        against = "the other people" if figures.view.reference == "humans" else figures.against
        bars += [Bar(s.rater.name, s.accuracy, f"People, against {against}", True) for s in people]
    return Intervals("accuracy", "Accuracy", bars)


def _recall(figures: Figures) -> Intervals:
    moderators, names = figures.analysis.moderators[: MOST_BARS // 2], figures.classes.names
    confusion = np.sum([score.confusion for score in moderators], axis=0)
    present = np.flatnonzero(confusion.sum(axis=1)).tolist()
    missed = confusion.sum(axis=1) - np.diag(confusion)
    shown = sorted(sorted(present, key=lambda code: -missed[code])[: MOST_BARS // len(moderators)])
    bars = [
        Bar(score.rater.name, score.classes[code].recall, names[code])
        if len(moderators) > 1
        else Bar(names[code], score.classes[code].recall)
        for code in shown
        for score in moderators
    ]
    note = f"The {len(shown)} classes with the most errors." if len(shown) < len(present) else ""
    return Intervals("recall", "Recall: share of each class found", bars, note=note)
