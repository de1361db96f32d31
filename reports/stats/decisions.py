"""Which moderator is better, and whether one can replace an annotator."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from reports.stats.alt_test import AltTest, alt_test, constant_baseline
from reports.stats.estimate import SIGNIFICANT
from reports.stats.paired import Paired, holm, paired
from reports.stats.ratings import ABSENT, Rater, Ratings
from reports.stats.references import Reference


@dataclass(frozen=True)
class PairedTest:
    first: str
    second: str
    result: Paired  # Of being right, on the items that both rated.
    p: float  # Corrected over the tests that were made together.

    @property
    def winner(self) -> str | None:
        if self.p > SIGNIFICANT:
            return None
        return self.first if self.result.only_first > self.result.only_second else self.second


def paired_tests(pairs: Sequence[tuple[Rater, Rater]], reference: Reference) -> list[PairedTest]:
    truth, results = reference.answers, []
    for pair in pairs:
        first, second = (rater.dense(len(truth)) for rater in pair)
        both = (truth >= 0) & (first != ABSENT) & (second != ABSENT)
        results.append(paired((first == truth)[both], (second == truth)[both]))
    corrected = holm([result.p for result in results])
    return [
        PairedTest(first.name, second.name, result, p)
        for (first, second), result, p in zip(pairs, results, corrected, strict=True)
    ]


@dataclass(frozen=True)
class Replacement:
    """A moderator's alternative annotator test, beside that of always giving one answer."""

    test: AltTest
    constant: int
    baseline: AltTest

    @classmethod
    def of(cls, moderator: Rater, ratings: Ratings, epsilon: float) -> Self:
        answers = moderator.dense(ratings.size)
        test = alt_test(ratings, answers, epsilon=epsilon)
        return cls(test, *constant_baseline(ratings, answers, epsilon=epsilon))

    @property
    def result(self) -> Literal["undefined", "fails", "inconclusive", "passes"]:
        if self.test.undefined:
            return "undefined"
        if not self.test.passed:
            return "fails"
        return "inconclusive" if self.baseline.passed else "passes"
