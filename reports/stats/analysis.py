"""Every figure about one question's ratings. Each is worked out when it is first asked for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np

from reports.stats.agreement import agreement
from reports.stats.dawid_skene import Profile, dawid_skene
from reports.stats.decisions import PairedTest, Replacement, paired_tests
from reports.stats.estimate import Estimate
from reports.stats.intervals import design_effect
from reports.stats.kappa import cohen_kappa, cross_table
from reports.stats.population import Population
from reports.stats.ratings import Rater, Ratings
from reports.stats.references import Reference
from reports.stats.scores import Score

MOST_PAIRED = 45  # Raters in the table of pairwise κ, which grows as their square.
MOST_GROUPS = 60
FEWEST_PROFILED = 3  # With two people, nothing tells whose the errors are.


def has_too_few(score: Score, others: Sequence[Score]) -> bool:
    """Whether another was scored on far more items, and has as high a lower limit.

    Such a moderator is ranked after the others, whatever its own figure.
    """
    low = score.accuracy.low or 0
    return any(one.n > 2 * score.n and (one.accuracy.low or 0) >= low for one in others)


@dataclass(frozen=True, eq=False)
class Analysis:
    ratings: Ratings
    reference_name: str
    epsilon: float
    first_look: Rater | None = None

    @cached_property
    def reference(self) -> Reference:
        return Reference(self.ratings, self.reference_name)

    @cached_property
    def referenced(self) -> int:
        return int(self.reference.used.sum())

    @cached_property
    def scored_items(self) -> int:
        """Those of `referenced` that moderators are scored on."""
        used, part = self.reference.used, self.ratings.in_part
        return int((used if part is None else used & part).sum())

    @cached_property
    def left_out(self) -> int:
        """How many items have labels, and lack a reference answer that they should have."""
        ratings = self.ratings
        lacking = ratings.labelled & (self.reference.answers < 0)
        return int((lacking if ratings.unasked is None else lacking & ~ratings.unasked).sum())

    @cached_property
    def picked_by_hand(self) -> int:
        """How many items have a reference answer that no random draw asked for."""
        return int((self.reference.answers >= 0).sum()) - self.referenced

    @cached_property
    def uneven(self) -> bool:
        """Whether the labelled items are a sample in which some had a far better chance."""
        design = self.ratings.design
        drawn = design.weight[design.sampled]
        return not design.is_even and bool(drawn.std() > 0.25 * drawn.mean())

    @cached_property
    def agreement(self) -> dict[str, Estimate]:
        return agreement(self.ratings)

    @cached_property
    def models(self) -> dict[str, Score]:
        """The moderators' and the ensemble's scores, the most accurate first."""
        scores = [Score.of(rater, self.reference) for rater in self.ratings.models]

        ranked = sorted(
            scores,
            key=lambda s: (
                not s.n,
                has_too_few(s, scores),
                -round(s.accuracy.value or 0, 12),
                s.rater.name,
            ),
        )
        return {score.rater.name: score for score in ranked}

    @cached_property
    def people(self) -> dict[str, Score]:
        return {rater.name: Score.of(rater, self.reference) for rater in self.ratings.humans}

    @cached_property
    def scores(self) -> dict[str, Score]:
        return self.models | self.people

    @cached_property
    def moderators(self) -> list[Score]:
        """Those that could be scored, the most accurate first."""
        return [one for one in self.models.values() if one.n and one.rater.kind == "moderator"]

    @cached_property
    def independent(self) -> Self | None:
        """The same under `humans`, where the chosen reference holds the votes that it scores."""
        circular = self.reference_name == "all"
        return replace(self, reference_name="humans") if circular else None

    @cached_property
    def replacements(self) -> dict[str, Replacement]:
        return {
            name: Replacement.of(score.rater, self.ratings, self.epsilon)
            for name, score in self.models.items()
        }

    @cached_property
    def paired_tests(self) -> list[PairedTest]:
        """Between moderators, the more accurate one first."""
        return paired_tests(
            list(combinations((one.rater for one in self.moderators), 2)), self.reference
        )

    @cached_property
    def ensemble_tests(self) -> list[PairedTest]:
        """Against every member, so that picking the best one afterwards is corrected for."""
        vote = self.ratings.panel_vote
        if self.independent:  # Under `all`, the ensemble's own vote would decide the matter.
            return self.independent.ensemble_tests
        if not vote or vote.kind != "ensemble" or not self.models[vote.name].n:
            return []
        members = [one.rater for one in self.moderators if one.rater.votes]
        return paired_tests([(vote, member) for member in members], self.reference)

    @cached_property
    def second_look(self) -> PairedTest | None:
        vote = self.ratings.panel_vote
        if self.independent:
            return self.independent.second_look
        return (
            paired_tests([(vote, self.first_look)], self.reference)[0]
            if vote and self.first_look
            else None
        )

    @cached_property
    def population(self) -> Population:
        return Population(self.ratings)

    @cached_property
    def paired_raters(self) -> list[Rater]:
        """Everyone, or in a large study the moderators, the experts and the busiest people."""
        raters = [one.as_scored for one in self.ratings.raters if len(one.as_scored.items)]
        ranked = sorted(raters, key=lambda r: (r.kind == "human", r.votes, -len(r.items), r.name))
        return [rater for rater in raters if rater in ranked[:MOST_PAIRED]]

    @cached_property
    def pairwise_kappa(self) -> dict[tuple[str, str], Estimate]:
        found, classes = {}, len(self.ratings.options)
        for n, first in enumerate(self.paired_raters):
            codes = first.dense(self.ratings.size)
            for second in self.paired_raters[n + 1 :]:
                both = (codes[second.items] >= 0) & (second.codes >= 0)
                items, theirs = second.items[both], second.codes[both]
                effect = design_effect(codes[items] == theirs, self.ratings.clusters_of(items))
                table = cross_table(codes[items], theirs, classes)[:, :-1]
                found[first.name, second.name] = cohen_kappa(table, effect=effect)
        return found

    @cached_property
    def profiles(self) -> dict[str, Profile]:
        """Empty unless enough people's labels overlap."""
        people = [rater for rater in self.ratings.crowd if len(rater.items)]
        if len(people) < FEWEST_PROFILED or self.agreement["krippendorff_alpha"].undefined:
            return {}
        fit = dawid_skene(people, len(self.ratings.options))
        return {rater.name: fit.profile(n) for n, rater in enumerate(people)}

    def split(self, values: Sequence[str]) -> dict[str, Self]:
        """By a value for each item. Beyond MOST_GROUPS, the rarest values are taken together."""
        values = [value.strip() or "(empty)" for value in values]
        sizes = Counter(values)
        names = sorted(sorted(sizes, key=lambda name: (-sizes[name], name))[:MOST_GROUPS])
        numbers = {name: n for n, name in enumerate(names)}
        group = np.array([numbers.get(value, len(names)) for value in values])
        if rest := len(sizes) - len(names):
            names.append(f"({rest:,} rarer values)")
        return {
            name: replace(self, ratings=self.ratings.subset(group == n), first_look=None)
            for n, name in enumerate(names)
        }
