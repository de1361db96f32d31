"""One version's errors and scores, and what it fixed and broke. Nothing here makes a call."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from annotate.models import Study
from common.errors import UserError, check_choice, listing
from common.text import counted
from llm_moderators.models import Moderator
from llm_moderators.prompt_keys import DEVELOPMENT, HELD_OUT
from llm_moderators.verdicts import first_verdicts, identity
from reports.document.blocks import Figure, p_value
from reports.report import Report
from reports.stats.analysis import Analysis
from reports.stats.arrays import Mask
from reports.stats.decisions import PairedTest, paired_tests
from reports.stats.estimate import Estimate
from reports.stats.ratings import ABSENT
from reports.stats.scores import Score
from reports.study_report import study_report
from reports.study_tuning import tuning_notes

LISTS = ("errors", "fixed", "broke")
MOST_VERSIONS = 12  # That are scored for the table of a moderator's versions.


def find_moderator(study: Study, text: str) -> Moderator:
    """NAME is the version in use, or else the newest. NAME@3 is version 3."""
    versions = study.moderators.order_by("-current", "-version")
    name, _, number = text.rpartition("@")
    found = versions.filter(name=text).first()
    if not found and number.isdecimal() and len(number) < 9:
        found = versions.filter(name=name, version=int(number)).first()
    if not found:
        known = sorted(f"{one.name}@{one.version}" for one in versions)
        raise UserError(f'{study.slug} has no moderator "{text}". It has: {listing(known)}.')
    return found


def has_verdicts(judge: Moderator) -> bool:
    return first_verdicts([judge]).exists()


def usual_baseline(judge: Moderator) -> Moderator | None:
    """The version in use, else the one that this revises, else the last one before it."""
    others = judge.study.moderators.filter(name=judge.name).exclude(pk=judge.pk)
    earlier = others.filter(version__lt=judge.version).order_by("-version")
    wanted = [*others.filter(current=True), *others.filter(version=judge.based_on), *earlier]
    return next(filter(has_verdicts, wanted), None)


@dataclass(frozen=True)
class Comparison:
    """A version against its baseline, on the items that both may be scored on."""

    on_part: str  # To end its headline.
    test: PairedTest
    accuracies: tuple[Estimate, Estimate]
    fixed: list[int]  # Items' ids. Those of the held-out part are only counted.
    broke: list[int]

    @property
    def headline(self) -> str:
        test = self.test
        if test.winner is None:
            return f"{test.first} is not shown to differ from {test.second}{self.on_part}"
        how = "better" if test.winner == test.first else "worse"
        return f"{test.first} is {how} than {test.second}{self.on_part}"

    @property
    def detail(self) -> str:
        result, (new, old) = self.test.result, self.accuracies
        p, difference = p_value(self.test.p), result.difference
        at_odds = self.test.winner is None and (difference.low or 0) * (difference.high or 0) > 0
        return (
            f"It fixed {counted(result.only_first, 'item')} and broke {result.only_second:,}. On "
            f"the {result.difference.n:,} that both are scored on, accuracy went from "
            f"{Figure(old).value} to {Figure(new).value}: {Figure(result.difference, 'points')} "
            f"points, p {p if p.startswith('<') else '= ' + p}."
            + " The interval is approximate, and the test decides."
            * at_odds
        )

    def as_json(self) -> dict[str, Any]:
        result, (new, old) = self.test.result, self.accuracies
        return {
            "fixed": result.only_first,
            "broke": result.only_second,
            "accuracy": new.as_json(),
            "baseline_accuracy": old.as_json(),
            "difference": result.difference.as_json(),
            "p": self.test.p,
            "better": self.test.winner,
        }


@dataclass(frozen=True)
class Review:
    study: Study
    judge: Moderator
    baseline: Moderator | None = None
    question: str | None = None
    option: str | None = None

    @cached_property
    def versions(self) -> list[Moderator]:
        """Of its name, the newest first."""
        every = list(self.study.moderators.filter(name=self.judge.name).order_by("-version"))
        needed = [self.judge, self.source]
        return [
            one for n, one in enumerate(every) if n < MOST_VERSIONS or one.current or one in needed
        ]

    @cached_property
    def source(self) -> Moderator:
        """Whose errors are shown: its own, or until it is run those of the version it revises."""
        judge, versions = self.judge, self.study.moderators.filter(name=self.judge.name)
        while not has_verdicts(judge) and (base := versions.filter(version=judge.based_on).first()):
            judge = base
        return judge

    @cached_property
    def report(self) -> Report:
        named = {one.title: one for one in [*self.versions, *filter(None, [self.baseline])]}
        return study_report(self.study, versions=named, question=self.question, option=self.option)

    @property
    def notes(self) -> list[str]:
        """What its scores must be read with."""
        quoting = [x for x in self.report.quoting_warnings if x.startswith(f"{self.judge.title} ")]
        return [*quoting, *tuning_notes(self.study, [self.judge])]

    def is_scored(self, judge: Moderator) -> bool:
        return judge.title in self.report.judgements.tuning.scored

    def accuracy(self, judge: Moderator, part: str = DEVELOPMENT) -> Estimate | None:
        """None on the held-out items, unless it has been scored there."""
        analysis = self._analysis(part, judge)
        return analysis.models[judge.title].accuracy if analysis else None

    def _analysis(self, part: str, *judges: Moderator) -> Analysis | None:
        if part == DEVELOPMENT:
            return self.report.analysis
        return self.report.held_out if all(map(self.is_scored, judges)) else None

    def errors(self, judge: Moderator) -> list[int]:
        """The ids of the development items that it got wrong, whether sampled or picked by hand."""
        analysis = self.report.analysis
        truth = analysis.reference.answers
        given = analysis.models[judge.title].rater.scored(len(truth))
        return self._ids((truth >= 0) & (given != ABSENT) & (given != truth))

    def compare(self, part: str = DEVELOPMENT) -> Comparison | None:
        baseline = self.baseline
        if not baseline or not (analysis := self._analysis(part, self.judge, baseline)):
            return None
        raters = [analysis.models[one.title].rater for one in (self.judge, baseline)]
        reference = analysis.reference
        new, old = (rater.scored(len(reference.answers)) for rater in raters)
        if not (both := reference.used & (new != ABSENT) & (old != ABSENT)).any():
            return None
        apart = np.flatnonzero((new == ABSENT) | (old == ABSENT))
        ours, theirs = (
            Score.of(replace(one, unscored=apart), reference).accuracy for one in raters
        )
        right, was_right = new == reference.answers, old == reference.answers
        listed = both & (part != HELD_OUT)
        return Comparison(
            f" on the {part} items" * bool(self.report.judgements.tuning.part),
            paired_tests([(raters[0], raters[1])], reference)[0],
            (ours, theirs),
            self._ids(listed & right & ~was_right),
            self._ids(listed & was_right & ~right),
        )

    def listed(self, which: str) -> list[int]:
        """`which` is one of LISTS."""
        check_choice(which, LISTS, "a list")
        if which == "errors":
            return self.errors(self.source)
        return getattr(self.compare(), which, [])

    def _ids(self, chosen: Mask) -> list[int]:
        return [self.report.item_ids[position] for position in np.flatnonzero(chosen).tolist()]

    def as_json(self) -> dict[str, Any]:
        def part_json(part: str) -> dict[str, Any] | None:
            if (accuracy := self.accuracy(self.judge, part)) is None:
                return None
            comparison = self.compare(part)
            return {
                "accuracy": accuracy.as_json(),
                "comparison": comparison and comparison.as_json(),
            }

        rater = self.report.analysis.models[self.judge.title].rater
        return {
            "id": self.judge.pk,
            "name": self.judge.name,
            "version": identity(self.judge)[1],
            "baseline": self.baseline and self.baseline.title,
            "question": self.report.classes.question.key,
            "errors": len(self.errors(self.judge)),
            "in_prompt": len(self.report.quoted(rater)),
            "development": part_json(DEVELOPMENT),
            "held_out": part_json(HELD_OUT),
            "versions_scored": self.report.judgements.tuning.versions_scored,
            "notes": self.notes,
        }
