"""The open items in the model's order, and what a sample of them is expected to save."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from adjudicate.validated import validated_answers
from annotate.models import Study
from learning.triage import sizes
from learning.triage.bound import Lots, Ranked
from learning.triage.guesses import corrected, guesses_of
from reports.stats.exact import tolerated


@dataclass(frozen=True)
class Ranking:
    ids: Mapping[str, int]  # Of all the study's items, by key.
    order: list[Ranked]  # Those that people have not answered, the surest first.
    experience: sizes.Experience

    @classmethod
    def of(cls, study: Study, moderator: str, lots: Lots, *, batches: int = 0) -> Self:
        """Call inside `snapshot()`. `batches` is how many unsure ones it has learned from."""
        guesses, errors, scale = guesses_of(study, moderator), 0, sizes.RISK_AFTER_A_BATCH**batches
        if not batches:
            guesses, errors = corrected(study, guesses)
        ids = dict(study.items().values_list("key", "pk"))
        answered = {one.item_id for one in validated_answers(study)}
        ranked = (
            Ranked(key, guess.answers, round(1 - scale * guess.risk, 6))
            if (guess := guesses.get(pk))
            else Ranked(key, None, 0)
            for key, pk in ids.items()
            if pk not in answered
        )
        return cls(ids, lots.in_order(ranked), sizes.Experience(errors, errors))

    def most_wrong(self, target: float) -> int:
        return tolerated(len(self.ids), target)

    def forecast(self, target: float) -> sizes.Forecast:
        return sizes.forecast(
            [min(1 - one.sureness, 1) for one in self.order if one.answers],
            population=len(self.order),
            most_wrong=self.most_wrong(target),
            seen=self.experience,
        )
