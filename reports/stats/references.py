"""What each rater is scored against."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from common.errors import check_choice
from reports.stats.arrays import Ints, Mask
from reports.stats.design import Design
from reports.stats.ratings import ABSENT, Rater, Ratings, Votes

OUTSIDE_THE_SAMPLE = 0.1


@dataclass(frozen=True, eq=False)
class Reference:
    """`humans`, `all` or `rater:NAME`."""

    ratings: Ratings
    name: str = "humans"

    @cached_property
    def rater(self) -> Rater | None:
        raters = {f"rater:{rater.name}": rater for rater in self.ratings.raters}
        check_choice(self.name, ["humans", "all", *raters], "a reference")
        return raters.get(self.name)

    @cached_property
    def answers(self) -> Ints:
        """For each item, the answer that moderators are scored against, or ABSENT."""
        ratings = self.ratings
        if self.rater:
            given = self.rater.as_scored.dense(ratings.size)
            return np.where(given >= 0, given, ABSENT)
        if self.name == "humans":
            return ratings.validated
        voters = [*ratings.humans, *(one.as_scored for one in filter(None, [ratings.panel_vote]))]
        voters += ratings.further
        labelled = np.zeros(ratings.size, bool)
        for human in ratings.humans:
            labelled[human.items] = True
        majority = Votes.of(voters, ratings.size, len(ratings.options)).majority()
        return np.where(labelled, majority, ABSENT)

    @cached_property
    def design(self) -> Design:
        """The weights of the moderators' scores.

        A rater who is the reference may have rated other items than were sampled. The scores then
        describe that rater's items.
        """
        design, rated = self.ratings.design, self.answers >= 0
        if self.rater and (rated & ~design.sampled).sum() > OUTSIDE_THE_SAMPLE * rated.sum():
            return Design.known(rated)
        return design

    @cached_property
    def used(self) -> Mask:
        """The items that moderators are scored on."""
        return (self.answers >= 0) & self.design.sampled

    def judged_by(self, *raters: Rater) -> tuple[Mask, Mask]:
        """The items that all of these have judged, and those that all may be scored on."""
        judged, allowed = np.zeros(self.ratings.size, int), np.ones(self.ratings.size, bool)
        for rater in raters:
            judged[np.concatenate([rater.items, rater.passed])] += 1
            allowed[rater.unscored] = False
        return judged == len(raters), allowed

    def follows_the_sample(self, *raters: Rater) -> bool:
        """Whether they were run on items because those were sampled, as a version on trial is."""
        judged, allowed = self.judged_by(*raters)
        due, rest = self.used & allowed, self.design.covered & ~self.design.sampled & allowed
        return bool(2 * judged[rest].sum() * due.sum() < judged[due].sum() * rest.sum())

    def design_for(self, *raters: Rater) -> Design:
        """`design`, for moderators that were run on the sample before it grew.

        A later draw changes the earlier items' weights. So in each stratum, the items that they
        have judged also stand for those that they have yet to.
        """
        design, (judged, allowed) = self.design, self.judged_by(*raters)
        due, index = self.used & allowed, design.stratum + 1
        if judged[due].all() or not self.follows_the_sample(*raters):
            return design
        whole, had = (np.bincount(index, design.weight * one) for one in (due, due & judged))
        scale = np.divide(whole, had, out=np.ones(len(had)), where=had > 0)[index]
        return replace(design, weight=design.weight * scale, usual=design.usual * scale)

    @cached_property
    def unsettled(self) -> Ints:
        """The sampled items whose reference answer is still open. They widen the intervals."""
        return self.ratings.unsettled[: None if self.name == "humans" else 0]

    def settled_for(self, codes: Ints, *, against: Ints) -> Ints:
        """`answers`, with each open one settled as `codes` would have it and `against` would not.

        Both have a code for every item, and a negative one asks for nothing.
        """
        answers, open_ones = self.answers.copy(), self.unsettled
        classes = np.arange(len(self.ratings.options))
        liking = 1 + 2 * (codes[open_ones, None] == classes) - (against[open_ones, None] == classes)
        answers[open_ones] = ((liking + 1) * self.ratings.outcomes).argmax(axis=1)
        return answers

    def of(self, rater: Rater) -> Ints:
        """The reference for each item that this rater rated."""
        if rater is self.rater:
            return np.full(len(rater.items), ABSENT)
        if self.name != "humans" or rater.kind != "human":
            return self.answers[rater.items]
        if not rater.votes:
            return self.ratings.all_votes.majority()[rater.items]
        return self.ratings.votes.majority_without(rater)

    def why_none(self, rater: Rater) -> str:
        if rater is self.rater:
            return "this rater is the reference"
        if not len(rater.items):
            return "it rated no items"
        if self.name == "humans" and rater.kind == "human":
            return "no item of theirs has a majority of other people"
        if not len(rater.as_scored.items) or (
            self.used[rater.items].any() and not self.used[rater.as_scored.items].any()
        ):
            return "it may not be scored on any of the labelled items that it judged"
        if rater.kind != "human" and (self.answers[rater.items] >= 0).any():
            return "none of its items is in a random sample"
        return "none of its items has a reference answer"
