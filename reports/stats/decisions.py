"""Which moderator is better, and whether one can replace an annotator."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

from reports.stats.alt_test import AltTest, alt_test, constant_baseline
from reports.stats.arrays import Ints
from reports.stats.estimate import SIGNIFICANT
from reports.stats.intervals import widened
from reports.stats.paired import Paired, holm, paired
from reports.stats.ratings import ABSENT, FAILED, RULED_OUT, Rater, Ratings
from reports.stats.references import Reference


@dataclass(frozen=True)
class PairedTest:
    first: str
    second: str
    result: Paired  # Of being right, on the items that both rated.
    p: float  # Corrected for shared prompts, open items and the tests that were made together.

    @property
    def winner(self) -> str | None:
        difference = self.result.difference
        if self.p > SIGNIFICANT or not difference.excludes_zero:
            return None
        return self.first if (difference.value or 0) > 0 else self.second


def paired_tests(pairs: Sequence[tuple[Rater, Rater]], reference: Reference) -> list[PairedTest]:
    results = [_compared(first, second, reference) for first, second in pairs]
    corrected = holm([result.strict_p for result in results])
    return [
        PairedTest(first.name, second.name, result, p)
        for (first, second), result, p in zip(pairs, results, corrected, strict=True)
    ]


def _compared(one: Rater, other: Rater, reference: Reference) -> Paired:
    """A difference counts only if it holds however the open items are settled."""
    ratings, design = reference.ratings, reference.design_for(one, other)
    first, second = one.scored(ratings.size), other.scored(ratings.size)
    rated = (first != ABSENT) & (second != ABSENT)
    step = 0 if design.is_even else design.step(rated & (first != second))

    def against(truth: Ints) -> Paired:
        used = rated & (truth >= 0) & design.sampled
        weights, clusters = design.weight[used], ratings.clusters_of(used)
        return paired((first == truth)[used], (second == truth)[used], weights, clusters, step=step)

    found = against(reference.answers)
    if not len(reference.unsettled):
        return found
    most = against(reference.settled_for(first, against=second))
    least = against(reference.settled_for(second, against=first))
    difference = widened(found.difference, [most.difference, least.difference])
    same_way = (most.difference.value or 0) * (least.difference.value or 0) > 0
    p = max(found.strict_p, most.strict_p, least.strict_p) if same_way else 1.0
    return replace(found, difference=difference, strict_p=p)


@dataclass(frozen=True)
class Replacement:
    """A moderator's alternative annotator test, beside that of always giving one answer."""

    test: AltTest
    constant: int
    baseline: AltTest

    @classmethod
    def of(cls, moderator: Rater, ratings: Ratings, epsilon: float) -> Self:
        answers = moderator.scored(ratings.size)
        answers[answers == RULED_OUT] = FAILED
        test = alt_test(ratings, answers, epsilon=epsilon)
        return cls(test, *constant_baseline(ratings, answers, epsilon=epsilon))

    @property
    def result(self) -> Literal["undefined", "fails", "inconclusive", "passes"]:
        if self.test.undefined:
            return "undefined"
        if not self.test.passed:
            return "fails"
        return "inconclusive" if self.baseline.passed else "passes"
