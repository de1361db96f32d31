"""Where the manifest's figures mean something else than in format 1, by plain counting."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from common.text import decoded
from releases.format1 import definitions as format1
from releases.format1.definitions import FAILED, Counts, Score


class Scoring(format1.Scoring):
    def _coefficients(self, counts: Counts, paired: Counts) -> Iterator[tuple[str, float]]:
        """Items with a single label set the chance of agreeing only if they are few."""
        return super()._coefficients(counts if len(paired) >= 0.9 * len(counts) else paired, paired)

    def scores(self) -> dict[str, Score]:
        """Each item counts by its weight.

        A moderator that answers this question anywhere is wrong where it rules the question out
        and the people do not.
        """
        size = len(self.classes)
        # The sums of weights, and the counts. The last column is for no answer.
        tables: dict[str, Any] = defaultdict(lambda: np.zeros((2, size, size + 1)))
        missed: dict[str, Any] = defaultdict(lambda: np.zeros(2))
        failed, answered = Counter[str](), Counter[str]()
        for item, people, given in self.answers():
            for name, its in given.items():
                failed[name] += its == FAILED
                answered[name] += its is not None
                if people is None or not item.weight:
                    continue
                if its is not None:
                    tables[name][:, people, its] += item.weight, 1
                elif self._ruled_it_out(item.id, name):
                    missed[name] += item.weight, 1
        return {
            name: _score(tables[name], missed[name] * bool(answered[name]), failed[name])
            for name in self.names()
        }

    def _ruled_it_out(self, id: str, name: str) -> bool:
        if not name:
            ensemble = self.evidence.ensemble(id)
            return bool(ensemble and self.rules_out(ensemble.answers))
        verdicts = (one for one in self.evidence.verdicts[id] if not one.second_look)
        return any(
            one.moderator == name and self.rules_out(decoded(one.answers)) for one in verdicts
        )


def _score(table: Any, missed: Any, failed: int) -> Score:
    weights, counts = table
    answered, whole = weights[:, :-1], weights.sum() + missed[0]
    kappa, total = None, answered.sum()
    if np.count_nonzero(answered.sum(axis=0) + answered.sum(axis=1)) > 1:
        chance = answered.sum(axis=0) @ answered.sum(axis=1) / total**2
        kappa = (answered.trace() / total - chance) / (1 - chance)
    accuracy = answered.trace() / whole if whole else None
    judged = round(counts.sum() + missed[1])
    return Score(failed, (accuracy, judged), (kappa, round(counts[:, :-1].sum())), answered)
