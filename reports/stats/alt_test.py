"""The alternative annotator test (Calderon, Reichart and Dror 2025).

Leave each person out in turn. Does the moderator match the remaining people as well as that
person does, give or take ε?
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from reports.stats.estimate import SIGNIFICANT
from reports.stats.paired import benjamini_yekutieli
from reports.stats.ratings import ABSENT, FAILED, Floats, Ints, Rater, Ratings

FEWEST_ITEMS = 30
PASS_MARK = 0.5


class AgainstPerson(NamedTuple):
    human: str
    n: int
    advantage: float  # The share of items on which the moderator did at least as well.
    p: float  # Corrected over the people.

    @property
    def won(self) -> bool:
        return self.p <= SIGNIFICANT


@dataclass(frozen=True)
class AltTest:
    epsilon: float
    people: list[AgainstPerson]  # One for each person with enough items.

    @property
    def undefined(self) -> str | None:
        if self.people:
            return None
        return f"nobody shares {FEWEST_ITEMS} items with both this moderator and another person"

    @property
    def wins(self) -> int:
        return sum(one.won for one in self.people)

    @property
    def winning_rate(self) -> float | None:
        return self.wins / len(self.people) if self.people else None

    @property
    def advantage(self) -> float | None:
        return float(np.mean([one.advantage for one in self.people])) if self.people else None

    @property
    def passed(self) -> bool:
        return (self.winning_rate or 0) >= PASS_MARK


def alt_test(ratings: Ratings, answers: Ints, *, epsilon: float) -> AltTest:
    """`answers` holds the moderator's code for every item."""
    votes = ratings.votes
    usable = (votes.voters[votes.pattern] > 1) & (answers != ABSENT)
    found, p_values = [], []
    for human in ratings.crowd:
        kept = usable[human.items]
        if kept.sum() < FEWEST_ITEMS:
            continue
        shared = Rater(human.name, human.kind, human.items[kept], human.codes[kept])
        lead = _fit(ratings, shared, shared.codes) - _fit(ratings, shared, answers[shared.items])
        signs = np.sign(lead.round(9))
        found.append((human.name, len(signs), float((signs <= 0).mean())))
        p_values.append(_p_below(signs, epsilon))
    corrected = benjamini_yekutieli(p_values)
    return AltTest(
        epsilon, [AgainstPerson(*one, p) for one, p in zip(found, corrected, strict=True)]
    )


def constant_baseline(ratings: Ratings, answers: Ints, *, epsilon: float) -> tuple[int, AltTest]:
    """The people's commonest answer, and the test of always giving it on the moderator's items."""
    votes, rated = ratings.votes, answers != ABSENT
    totals = np.bincount(votes.pattern[rated], minlength=len(votes.counts)) @ votes.counts
    # Of equally common answers the one that does best, so that their order decides nothing.
    tied = np.flatnonzero(totals == totals.max()).tolist() if totals.any() else [0]
    tests = {c: alt_test(ratings, np.where(rated, c, ABSENT), epsilon=epsilon) for c in tied}
    return max(tests.items(), key=lambda one: (one[1].wins, one[1].advantage or 0))


def _fit(ratings: Ratings, left_out: Rater, codes: Ints) -> Floats:
    """How well answers fit the other people's. It ranks as the share of matches, or −RMSE, does."""
    votes, scale = ratings.votes, ratings.scale
    pattern = votes.pattern[left_out.items]
    if scale is None:
        matches = votes.counts[pattern, codes] - (codes == left_out.codes)
        return np.where(codes == FAILED, 0.0, matches)
    others = (votes.counts @ scale)[pattern] - scale[left_out.codes]
    mean = others / (votes.voters[pattern] - 1)
    return np.where(codes == FAILED, -np.inf, -np.abs(scale[codes] - mean))


def _p_below(signs: Floats, epsilon: float) -> float:
    """The one-sided t-test against a mean of ε or more."""
    from scipy.special import stdtr

    gap, error = signs.mean() - epsilon, signs.std(ddof=1) / np.sqrt(len(signs))
    return float(stdtr(len(signs) - 1, gap / error) if error else gap >= 0)
