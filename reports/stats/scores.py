"""One rater against the reference: everything that follows from a confusion matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from reports.stats.arrays import Floats, Ints, Mask
from reports.stats.confusion import Confusion, column_of
from reports.stats.estimate import Estimate
from reports.stats.intervals import share, weighted_sum, widened
from reports.stats.ratings import ABSENT, FAILED, Rater
from reports.stats.references import Reference

NOT_IN_REFERENCE = "the reference never has this answer"


class ClassScore(NamedTuple):
    precision: Estimate
    recall: Estimate
    f1: Estimate


@dataclass(frozen=True, eq=False)
class Score:
    """A moderator's figures are estimates, by the sample's weights. A person's describe their own
    labels. The intervals are for items like these.
    """

    rater: Rater
    table: Confusion
    extremes: list[Confusion]  # With the open items settled for the rater, and against it.
    scale: Floats | None
    empty: str  # Why there are no figures, if there are none.

    @classmethod
    def of(cls, rater: Rater, reference: Reference) -> Self:
        build = _of_person if rater.kind == "human" else _of_moderator
        table, *extremes = build(rater, reference)
        empty = "it failed on every item" if table.counts[:-1].any() else reference.why_none(rater)
        return cls(rater, table, extremes, reference.ratings.scale, empty)

    @cached_property
    def counts(self) -> Ints:
        """The reference's answers × the rater's, with a last column for no answer."""
        return _shown(self.table.counts).astype(np.int64)

    @cached_property
    def confusion(self) -> Floats:
        """`counts`; but if the weights differ, how many items each cell stands for."""
        return _shown(self.table.counts if self.table.is_even else self.table.totals)

    @property
    def n(self) -> int:
        return int(self.counts.sum())

    @property
    def failed(self) -> int:
        """Over all the items that it rated, with a reference or without."""
        return int((self.rater.codes == FAILED).sum())

    @property
    def ruled_out(self) -> int:
        """Scored items on which it missed a follow-up question, by its earlier answer."""
        return int(self.table.counts[:-1, -1].sum())

    @cached_property
    def failure_rate(self) -> Estimate:
        return share(self.failed, len(self.rater.items), empty="it rated no items")

    @cached_property
    def scored_failure_rate(self) -> Estimate:
        failures = self._asked & (self._column == self.table.classes)
        return self._share(failures, self._asked)

    @cached_property
    def accuracy(self) -> Estimate:
        """A failure counts as wrong."""
        return self._share(self._right, self._asked)

    @cached_property
    def error_rate(self) -> Estimate:
        return self._share(self._asked & ~self._right, self._asked)

    @cached_property
    def accuracy_answered(self) -> Estimate:
        return self._share(self._right, self._asked & (self._column < self.table.classes))

    @cached_property
    def balanced_accuracy(self) -> Estimate:
        """The mean recall over the classes that the reference has."""
        present = np.flatnonzero(self.counts.sum(axis=1))
        if len(present) < 2:
            one_class = "the reference has only one of the answers"
            return Estimate.missing(one_class if self.n else self.empty, self.n)

        def mean_recall(table: Confusion) -> Estimate:
            rows = (self._row == code for code in present)
            recalls = [table.share(row & self._right, row, "") for row in rows]
            values, low, high = np.array([(r.value, r.low, r.high) for r in recalls], float).T
            return weighted_sum(np.full(len(values), 1 / len(values)), values, low, high, self.n)

        return self._figure(mean_recall)

    @cached_property
    def cohen_kappa(self) -> Estimate:
        return self._figure(lambda table: table.kappa(None, self.empty))

    @cached_property
    def weighted_kappa(self) -> Estimate:
        return self._figure(lambda table: table.kappa(self.scale, self.empty))

    @cached_property
    def classes(self) -> list[ClassScore]:
        return [self._of_class(code) for code in range(self.table.classes)]

    def _of_class(self, code: int) -> ClassScore:
        true, given = self._row == code, self._column == code
        return ClassScore(
            self._share(true & given, given, "it never gave this answer"),
            self._share(true & given, true, NOT_IN_REFERENCE),
            _f1(self._share(true & given, true | given, "nobody gave this answer")),
        )

    def binary_rates(self, positive: int) -> dict[str, Estimate]:
        """Of two classes: the shares of each that it got right and wrong. A failure is wrong."""
        rates = {}
        for code, right, wrong in ((positive, "tp", "fn"), (1 - positive, "tn", "fp")):
            true = self._row == code
            rates[right] = self.classes[code].recall
            rates[wrong] = self._share(true & ~self._right, true, NOT_IN_REFERENCE)
        return rates

    @cached_property
    def _row(self) -> Ints:
        return np.indices(self.table.shape)[0]  # type: ignore[no-any-return]

    @cached_property
    def _column(self) -> Ints:
        return np.indices(self.table.shape)[1]  # type: ignore[no-any-return]

    @cached_property
    def _asked(self) -> Mask:
        return self._row < self.table.classes

    @cached_property
    def _right(self) -> Mask:
        right: Mask = self._asked & (self._row == self._column)
        return right

    def _share(self, hits: Mask, among: Mask, empty: str = "") -> Estimate:
        reason = empty if empty and self.n else self.empty
        return self._figure(lambda table: table.share(hits, among, reason))

    def _figure(self, of: Callable[[Confusion], Estimate]) -> Estimate:
        """From the settled items, with limits that hold however the others are settled."""
        return widened(of(self.table), map(of, self.extremes))


def _shown(table: Ints | Floats) -> Floats:
    return np.column_stack([table[:-1, :-2], table[:-1, -2:].sum(axis=1)]).astype(float)


def _of_person(rater: Rater, reference: Reference) -> list[Confusion]:
    truth, classes = reference.of(rater), len(reference.ratings.options)
    known = truth >= 0
    clusters = reference.ratings.clusters_of(rater.items[known])
    weights, steps = np.ones(known.sum()), np.zeros(classes + 2)
    return [Confusion(classes, truth[known], rater.codes[known], weights, clusters, steps)]


def _of_moderator(rater: Rater, reference: Reference) -> list[Confusion]:
    ratings, design = reference.ratings, reference.design_for(rater)
    classes, given = len(ratings.options), rater.scored(ratings.size)
    rated = (given != ABSENT) & (rater is not reference.rater)
    steps = np.zeros(classes + 2)
    if not design.is_even:
        columns = np.where(rated, column_of(given, classes), -1)
        steps = np.array([design.step(columns == n) for n in range(classes + 2)])
    truths, nothing = [reference.answers], np.full(ratings.size, ABSENT)
    if len(reference.unsettled):
        truths.append(reference.settled_for(given, against=nothing))
        truths.append(reference.settled_for(nothing, against=given))
    tables = []
    for truth in truths:
        if reference.name == "humans" and ratings.ruled_out is not None:
            truth = np.where(ratings.ruled_out & (truth < 0) & (given >= 0), classes, truth)
        used = rated & (truth >= 0) & design.sampled
        weights, clusters = design.weight[used], ratings.clusters_of(used)
        tables.append(Confusion(classes, truth[used], given[used], weights, clusters, steps))
    return tables


def _f1(overlap: Estimate) -> Estimate:
    """F1 rises with TP / (TP + FP + FN), a plain share, so that share's limits give F1's."""
    if overlap.value is None or overlap.low is None or overlap.high is None:
        return overlap
    value, low, high = (2 * x / (1 + x) for x in (overlap.value, overlap.low, overlap.high))
    return Estimate.of(value, low, high, overlap.n)
