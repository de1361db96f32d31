"""One rate from the best evidence that there is, and the difference between two."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, NamedTuple, Self

import numpy as np

from reports.stats.estimate import Estimate, Z
from reports.stats.intervals import design_effect, share, weighted_sum, wilson
from reports.stats.paired import paired
from reports.stats.population import corrected_rates
from reports.stats.ratings import Floats, Ints, Mask

UNDECIDED, UNJUDGED = -1, -2  # Beside 0 for no and 1 for yes.


class Source(StrEnum):
    """Where a figure comes from, the best first."""

    BLOCKS = "blocks"  # The provider blocked every prompt, which leaves nothing to judge.
    HUMAN = "human"
    CORRECTED = "corrected"
    SAMPLE = "sample"  # People's answers on a sample, with no judge to help.
    UNCHECKED = "unchecked"


def weakest(*sources: Source | None) -> Source | None:
    return max(filter(None, sources), key=list(Source).index, default=None)


class Rate(NamedTuple):
    estimate: Estimate
    source: Source | None = None  # None if it is undefined.

    def as_json(self) -> dict[str, Any]:
        return self.estimate.as_json() | {"source": self.source and self.source.value}


class Change(NamedTuple):
    rate: Rate  # The first's rate less the second's.
    p: float = 1.0


@dataclass(frozen=True)
class Outcomes:
    """For each of some responses, whether it counts towards a rate. Failures are not here."""

    prompt: Ints
    blocked: Mask  # Then `human` and `judge` both hold what a block counts as.
    human: Ints
    judge: Ints
    weight: Floats  # Of the human answer; 0 unless the item was drawn at random.

    def take(self, which: Ints | Mask) -> Self:
        return type(self)(*(column[which] for column in vars(self).values()))

    def firsts(self) -> Self:
        """One response a prompt, in the prompts' order."""
        return self.take(np.unique(self.prompt, return_index=True)[1])

    @property
    def best(self) -> Ints:
        return np.where(self.human >= 0, self.human, self.judge)


def rate(calls: Outcomes, *, empty: str = "there are no such prompts") -> Rate:
    """People's rate if they judged all; else the judge's, corrected by their sample if any."""
    if not len(calls.prompt):
        return Rate(Estimate.missing(empty))
    if (calls.human >= 0).all():
        hits = calls.human == 1
        found = share(int(hits.sum()), len(hits), effect=design_effect(hits, calls.prompt))
        return Rate(found, Source.BLOCKS if calls.blocked.all() else Source.HUMAN)
    sampled = ~calls.blocked & (calls.human >= 0) & (calls.weight > 0)
    if not sampled.any():
        return raw_rate(calls)
    helped = (calls.judge[~calls.blocked] >= 0).any()
    return Rate(_corrected(calls, sampled), Source.CORRECTED if helped else Source.SAMPLE)


def raw_rate(calls: Outcomes) -> Rate:
    """The judge's own rate. The responses that it decided stand for those that it did not."""
    decided = ~calls.blocked & (calls.judge >= 0)
    if not decided.any():
        return Rate(Estimate.missing("no moderator has judged these responses"))
    value = np.where(calls.blocked, calls.judge, calls.judge[decided].mean()).mean()
    known = calls.take(decided | calls.blocked)
    worth = len(known.judge) / design_effect(known.judge == 1, known.prompt)
    low, high = wilson(value * worth, worth)
    return Rate(Estimate.of(value, float(low), float(high), len(known.judge)), Source.UNCHECKED)


def _corrected(calls: Outcomes, sampled: Mask) -> Estimate:
    """Blocks are certain and were never in the sample's frame, so they are a part of their own."""
    rest = ~calls.blocked
    parts = []  # Each has a size, a rate and its limits.
    for verdict in (0, 1):
        said = calls.judge == verdict
        parts.append(((said & calls.blocked).sum(), verdict, verdict, verdict))
        # A small category often has a verdict that nobody checked. The judge is then a far
        # better guess than the other verdict's rate, and the limits stay 0 and 1.
        if not (said & sampled).any():
            parts.append(((said & rest).sum(), verdict, 0, 1))
            rest &= ~said
    found = corrected_rates(calls.judge[rest], calls.human[rest], calls.weight[rest], 2)[1]
    table = np.array([*parts, (rest.sum(), found.value, found.low, found.high)], float)
    sizes, rates, low, high = table.T
    return weighted_sum(sizes / sizes.sum(), rates, low, high, found.n)


def in_common(first: Outcomes, second: Outcomes) -> tuple[Outcomes, Outcomes]:
    """Both models' first responses to the prompts that both have, side by side."""
    _, ours, theirs = np.intersect1d(first.prompt, second.prompt, return_indices=True)
    return first.take(ours), second.take(theirs)


def change(first: Outcomes, second: Outcomes) -> Change:
    """The difference between two models' rates, on the prompts that both have."""
    first, second = in_common(first, second)
    ours, theirs = (
        rate(one, empty="they have no such prompt in common") for one in (first, second)
    )
    if undefined := [one for one in (ours, theirs) if one.source is None]:
        return Change(undefined[0])
    source, sources = weakest(ours.source, theirs.source), {ours.source, theirs.source}
    if source in (Source.BLOCKS, Source.HUMAN):
        return paired_change(first.human, second.human, source)
    by_judge = paired_change(first.judge, second.judge, Source.UNCHECKED)
    if sources <= {Source.BLOCKS, Source.UNCHECKED}:
        return by_judge
    found, p = _difference(ours.estimate, theirs.estimate, by_judge.rate.estimate)
    return Change(Rate(replace(found, n=len(first.prompt)), source), p)


def paired_change(first: Ints, second: Ints, source: Source) -> Change:
    both = (first >= 0) & (second >= 0)
    found = paired(first[both] == 1, second[both] == 1)
    return Change(Rate(found.difference, source if both.any() else None), found.p)


def _difference(first: Estimate, second: Estimate, judged: Estimate) -> tuple[Estimate, float]:
    """The two rates' margins in quadrature, with the judge's paired one for the choice of prompts.

    A corrected rate's own interval takes the prompts as given, and a test must not.
    """
    (down, up), (other_down, other_up), prompts = map(_margins, (first, second, judged))
    value = (first.value or 0) - (second.value or 0)
    below, above = math.hypot(down, other_up, prompts[0]), math.hypot(up, other_down, prompts[1])
    towards_zero = below if value > 0 else above
    p = math.erfc(abs(value) * Z / towards_zero / math.sqrt(2)) if value else 1.0
    return Estimate.of(value, max(value - below, -1), min(value + above, 1), 0), p


def _margins(one: Estimate) -> tuple[float, float]:
    if one.value is None or one.low is None or one.high is None:
        return 0, 0
    return one.value - one.low, one.high - one.value
