"""The aims that a budget can serve: how many items each needs, and what fewer would give."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from adjudicate.validated import Validated, validated_answers
from annotate.models import Member, Study
from common.errors import UserError
from common.text import counted
from juryroom.new_round import start_round
from juryroom.planner.rates import ENOUGH
from learning.triage.attempts import check_triage, start_triage
from learning.triage.bound import Lots
from learning.triage.guesses import judges_for, to_train
from llm_moderators.verdicts import panel
from releases.format1.manifest import percent
from reports.selection import Selection

Z = 1.96
Z_OF_POWER = 0.84  # A real gap is then found four times in five.
Z_OF_SPARE = 1.28  # Enough items nine times in ten.
USUALLY_KEPT = 0.8


@dataclass
class Aim(ABC):
    study: Study
    rows: int | None = None
    margin: float | None = None  # In points.
    target: float | None = None
    moderator: str = ""

    title: ClassVar[str]
    needs: ClassVar[tuple[str, str]]  # The field that it must be given, and that in words.
    among: ClassVar[Selection] = Selection(("state=waiting",))
    is_divisible: ClassVar[bool] = True  # Whether a part of its items buys a part of it.

    @abstractmethod
    def items_needed(self) -> int: ...

    @abstractmethod
    def outcome(self, items: int) -> str:
        """What so many more labelled items give."""

    def notes(self) -> list[str]:
        return []

    def step(self, items: int) -> str:
        return f"Draw {counted(items, 'open item')} at random, and pause the main round."

    def start(self, items: int, by: Member | None) -> None:
        among = self.among if self.open_items < self.size else Selection()
        start_round(self.study, by=by, size=items, selection=among)

    @cached_property
    def size(self) -> int:
        return self.study.items().count()

    @cached_property
    def open_items(self) -> int:
        return self.among.items(self.study).count()

    @cached_property
    def answered(self) -> list[Validated]:
        return list(validated_answers(self.study))


class TestSplit(Aim):
    title, needs = "A test split", ("rows", "how many rows the test split is to have")

    @cached_property
    def had(self) -> int:
        return sum(one.complete and self.study.rubric.keeps(one.answers) for one in self.answered)

    @cached_property
    def share_kept(self) -> float:
        seen = len(self.answered)
        return (self.had + 1) / (seen + 2) if seen >= ENOUGH else USUALLY_KEPT

    def items_needed(self) -> int:
        lacking = max((self.rows or 0) - self.had, 0)
        spare = Z_OF_SPARE * math.sqrt(lacking * (1 - self.share_kept))
        return math.ceil((lacking + spare) / self.share_kept)

    def outcome(self, items: int) -> str:
        rows = counted(self.had + round(items * self.share_kept), "validated row")
        return f"a test split of about {rows}" if items else f"a test split of {rows}"

    def notes(self) -> list[str]:
        kept = f"{self.share_kept:.0%} of the labelled items"
        if len(self.answered) < ENOUGH:
            return [f"It is assumed that {kept} will be settled and pass the keep rule."]
        return [f"So far, about {kept} are settled and pass the keep rule."]


class Rate(Aim):
    title, needs = "A rate to within a margin", ("margin", "the margin, in points")

    @cached_property
    def variance(self) -> float:
        """That of the first question's answer whose share is hardest to pin down."""
        question = self.study.rubric.question()
        given = Counter(str(one.answers.get(question.key)) for one in self.answered if one.complete)
        if given.total() < ENOUGH or question.type == "multiple":
            return 0.25
        shares = ((n + 2) / (given.total() + 4) for n in given.values())
        return max(share * (1 - share) for share in shares)

    @cached_property
    def worth(self) -> float:
        """How large a simple random sample would tell as much as the answers so far."""
        from reports.human_sample import human_sample

        design = human_sample(self.study).design
        whole = design.covered.all() and design.sampled.any()
        return float(design.weight.sum() ** 2 / (design.weight**2).sum()) if whole else 0

    def items_needed(self) -> int:
        wanted = 1 / (((self.margin or 0) / 100 / Z) ** 2 / self.variance + 1 / self.size)
        return min(max(math.ceil(wanted - self.worth), 0), self.open_items)

    def outcome(self, items: int) -> str:
        if items >= self.open_items:
            return "each answer's exact share of these items"
        unknown = max(1 / max(self.worth + items, 1) - 1 / self.size, 0)
        points = 100 * Z * math.sqrt(self.variance * unknown)
        return f"each answer's share of these items to about ± {points:.1f} points"

    def notes(self) -> list[str]:
        return ["That is from people alone. A good moderator's verdicts narrow it further."]


class Choice(Aim):
    title = "Choosing between moderators"
    needs = "margin", "the smallest gap in accuracy that matters, in points"
    among = Selection(("moderators=differ", "state=waiting"))

    @cached_property
    def differing(self) -> int:
        if len(panel(self.study)) < 2:
            raise UserError("To choose between moderators, put two or more on the panel.")
        if not (found := Selection(("moderators=differ",)).items(self.study).count()):
            raise UserError("The moderators differ on no item so far. Run them, then plan again.")
        return found

    def _gap(self, items: int) -> float:
        judged = max(self.differing - self.open_items + items, 1)
        return 100 * self.differing / self.size * min((Z + Z_OF_POWER) / math.sqrt(judged), 1)

    def items_needed(self) -> int:
        judged = (100 * self.differing / self.size * (Z + Z_OF_POWER) / (self.margin or 1)) ** 2
        return max(math.ceil(judged) - (self.differing - self.open_items), 0)

    def outcome(self, items: int) -> str:
        gap = f"{self._gap(items):.1f} points"
        return f"a test that finds a gap in accuracy of {gap}, four times in five"

    def notes(self) -> list[str]:
        return [
            f"Only the {counted(self.differing, 'item')} on which the moderators differ can tell "
            "them apart. These labels rank them, and do not give their accuracy on the whole set."
        ]

    def step(self, items: int) -> str:
        return f"Draw {counted(items, 'item')} on which they differ, and pause the main round."


class CertifiedSet(Aim):
    title, needs = "A certified full set", ("target", "the share of all items that may be wrong")
    is_divisible = False

    @cached_property
    def learns(self) -> bool:
        judges = to_train(judges_for(self.study, self.moderator))
        return any(not judge.fit_digest for judge in judges)

    @cached_property
    def kept(self) -> tuple[int, int]:
        """By the model: on average, and in nine cases of ten."""
        from learning.triage.ranking import Ranking

        check_triage(self.study, target=self.target or 0, moderator=self.moderator)
        if self.learns:
            return 0, 0
        return Ranking.of(self.study, self.moderator, Lots(0, 0)).forecast(self.target or 0)[1:]

    def items_needed(self) -> int:
        return max(self.open_items - self.kept[0], 1)

    def outcome(self, items: int) -> str:
        if items < self.items_needed():
            return "no certificate, as that needs all its stages"
        whole = f"a full set of {self.size:,} items with at most {percent(self.target or 0)} wrong"
        return whole if self.learns else f"{whole}. The model keeps about {self.kept[0]:,}"

    def notes(self) -> list[str]:
        if self.learns:
            return ["The moderator is not trained yet, so this is the most that it can take."]
        return [
            "The model's part goes by how sure it is, and by any answers so far. With bad luck, "
            f"people judge {self.open_items - self.kept[1]:,} items, and more if the model is "
            "overconfident. The bound holds either way."
        ]

    def step(self, items: int) -> str:
        return "Start a triage, which pauses the main round."

    def start(self, items: int, by: Member | None) -> None:
        start_triage(self.study, target=self.target or 0, moderator=self.moderator, by=by)


AIMS: dict[str, type[Aim]] = {
    "split": TestSplit,
    "rate": Rate,
    "compare": Choice,
    "certified": CertifiedSet,
}
