"""The alternative annotator test (Calderon, Reichart and Dror 2025).

Leave each person out in turn. Does the moderator match the remaining people as well as that
person does, give or take ε?
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from reports.stats.arrays import Floats, Ints
from reports.stats.estimate import SIGNIFICANT
from reports.stats.paired import benjamini_yekutieli
from reports.stats.ratings import ABSENT, FAILED, Rater, Ratings, Votes

FEWEST_ITEMS = 30
PASS_MARK = 0.5
RAREST_CONSTANT = 0.1  # Of the commonest class. A rarer one cannot do better, except on a scale.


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
    votes, weight = ratings.votes, _weights(ratings)
    usable = (votes.voters[votes.pattern] > 1) & (answers != ABSENT) & (weight > 0)
    found, p_values = [], []
    for human in ratings.crowd:
        kept = usable[human.items]
        if kept.sum() < FEWEST_ITEMS:
            continue
        shared = Rater(human.name, human.kind, human.items[kept], human.codes[kept])
        lead = _fit(ratings, shared, shared.codes) - _fit(ratings, shared, answers[shared.items])
        signs = np.sign(lead.round(9))
        weights = weight[shared.items]
        found.append((human.name, len(signs), float(np.average(signs <= 0, weights=weights))))
        p_values.append(_p_below(signs, weights, epsilon))
    corrected = benjamini_yekutieli(p_values)
    return AltTest(
        epsilon, [AgainstPerson(*one, p) for one, p in zip(found, corrected, strict=True)]
    )


def constant_baseline(ratings: Ratings, answers: Ints, *, epsilon: float) -> tuple[int, AltTest]:
    """The one answer that does best if always given on the moderator's items, and its test.

    On a scale that is often a middle point, and not the commonest.
    """
    votes, rated = ratings.votes, answers != ABSENT
    totals = np.bincount(votes.pattern[rated], minlength=len(votes.counts)) @ votes.counts
    tried = np.flatnonzero(totals >= RAREST_CONSTANT * totals.max(initial=0))
    tried = tried if ratings.scale is None else np.arange(len(totals))
    tests = {
        code: alt_test(ratings, np.where(rated, code, ABSENT), epsilon=epsilon)
        for code in tried.tolist() or [0]
    }
    return max(tests.items(), key=lambda one: (one[1].wins, one[1].advantage or 0))


def _weights(ratings: Ratings) -> Floats:
    """The sample's. Where they would change nothing, items that await labels can enter too."""
    design = ratings.design
    picked_by_hand = (ratings.validated >= 0) & ~design.sampled & ratings.labelled
    return np.ones(ratings.size) if design.is_even and not picked_by_hand.any() else design.weight


def _everyones(ratings: Ratings) -> Votes:
    """The votes that a person and the moderator compete to match.

    In a study that stops early, fewer others would shrink a person's lead, and so flatter the
    moderator. With two labels an item it is on average what it is with three. With more, the
    further labels join the others, which can only favour the person.
    """
    return ratings.all_votes if ratings.votes.voters.max(initial=0) > 2 else ratings.votes


def _fit(ratings: Ratings, left_out: Rater, codes: Ints) -> Floats:
    """How well answers fit the other people's. It ranks as the share of matches, or −RMSE, does."""
    votes, scale = _everyones(ratings), ratings.scale
    pattern = votes.pattern[left_out.items]
    if scale is None:
        matches = votes.counts[pattern, codes] - (codes == left_out.codes)
        return np.where(codes == FAILED, 0.0, matches)
    others = (votes.counts @ scale)[pattern] - scale[left_out.codes]
    mean = others / (votes.voters[pattern] - 1)
    return np.where(codes == FAILED, -np.inf, -np.abs(scale[codes] - mean))


def _p_below(signs: Floats, weights: Floats, epsilon: float) -> float:
    """The one-sided t-test against a mean of ε or more, on Kish's effective number of items."""
    from scipy.special import stdtr

    shares = weights / weights.sum()
    freedom, mean = max(1 / (shares @ shares) - 1, 1), shares @ signs
    error = np.linalg.norm(shares * (signs - mean).round(12)) * np.sqrt(1 + 1 / freedom)
    return float(stdtr(freedom, (mean - epsilon) / error) if error else mean >= epsilon)
