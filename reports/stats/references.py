"""What each rater is scored against."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from common.errors import check_choice
from reports.stats.ratings import ABSENT, Ints, Rater, Ratings, Votes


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
            given = self.rater.dense(ratings.size)
            return np.where(given >= 0, given, ABSENT)
        if self.name == "humans":
            return ratings.validated
        voters = [*ratings.humans, *filter(None, [ratings.panel_vote])]
        labelled = np.zeros(ratings.size, bool)
        for human in ratings.humans:
            labelled[human.items] = True
        majority = Votes.of(voters, ratings.size, len(ratings.options)).majority()
        return np.where(labelled, majority, ABSENT)

    def of(self, rater: Rater) -> Ints:
        """The reference for each item that this rater rated."""
        if rater is self.rater:
            return np.full(len(rater.items), ABSENT)
        if self.name != "humans" or rater.kind != "human":
            return self.answers[rater.items]
        if not rater.votes:
            return self.ratings.votes.majority()[rater.items]
        return self.ratings.votes.majority_without(rater)

    def why_none(self, rater: Rater) -> str:
        if rater is self.rater:
            return "this rater is the reference"
        if not len(rater.items):
            return "it rated no items"
        if self.name == "humans" and rater.kind == "human":
            return "no item of theirs has a majority of other people"
        return "none of its items has a reference answer"
