"""The aims that a budget can serve: how many items each needs, and what fewer would give."""

import math
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

from django.db.models import Avg, QuerySet

from adjudicate.validated import Validated, validated_answers
from annotate.models import Entry, Item, Member, Study, Track
from annotate.rounds.sampling import Pick, random_sample
from annotate.rounds.starting import start_sample
from common.errors import UserError
from common.text import counted
from juryroom.planner.rates import ENOUGH
from learning.triage.attempts import check_triage, start_triage
from learning.triage.bound import Lots
from learning.triage.guesses import judges_for, to_train
from learning.triage.ranking import Ranking
from llm_moderators.verdicts import panel
from releases.format1.manifest import percent
from reports.selection import Selection

Z = 1.96
Z_OF_POWER = 0.84  # A real gap is then found four times in five.
Z_OF_SPARE = 1.28  # Enough items nine times in ten.
USUALLY_KEPT = 0.8
FEWEST_DIFFERING = 10


@dataclass
class Aim(ABC):
    study: Study
    rows: int | None = None
    margin: float | None = None  # In points.
    target: float | None = None
    moderator: str = ""

    title: ClassVar[str]
    needs: ClassVar[tuple[str, str]]  # The field that it must be given, and that in words.
    among: ClassVar[Selection] = Selection()
    is_divisible: ClassVar[bool] = True  # Whether a part of its items buys a part of it.

    @abstractmethod
    def items_needed(self) -> int: ...

    @abstractmethod
    def outcome(self, items: int) -> str:
        """What so many more labelled items give."""

    @abstractmethod
    def notes(self) -> list[str]: ...

    def step(self, items: int) -> str:
        return f"Draw {counted(items, 'open item')} at random, and pause the main round."

    def start(self, items: int, by: Member | None) -> None:
        """The sample is of answered items too, so that estimates can add it to earlier ones."""
        among, seed = self.among.population(self.study), secrets.randbelow(10**6)
        every = random_sample(self.study, size=None, seed=seed, among=among)  # In random order.
        waiting = set(self._waiting.values_list("pk", flat=True))
        places = [n for n, pick in enumerate(every.picks, 1) if pick.item_id in waiting]
        size = max(places[:items], default=1)
        picks = [Pick(pick.item_id, size / len(every.picks)) for pick in every.picks[:size]]
        start_sample(self.study, replace(every, picks=picks), by=by)

    @property
    def _waiting(self) -> QuerySet[Item]:
        return self.among.plus(self.study, state="waiting").items(self.study)

    @cached_property
    def labels_had(self) -> float:
        """By an open item, on average."""
        entries = Entry.objects.filter(item__in=self._waiting, track=Track.CROWD)
        return float(entries.aggregate(mean=Avg("counted", default=0))["mean"])

    @cached_property
    def size(self) -> int:
        return self.study.items().count()

    @cached_property
    def open_items(self) -> int:
        return self._waiting.count()

    @cached_property
    def answered(self) -> list[Validated]:
        return list(validated_answers(self.study))

    @cached_property
    def weights(self) -> dict[int, float]:
        """By item id, how many items each answer stands for. Empty unless they speak for all."""
        from reports.human_sample import human_sample

        ids, design, _ = human_sample(self.study)
        pairs = zip(ids.tolist(), design.weight.tolist(), strict=True)
        return {pk: weight for pk, weight in pairs if weight} if design.covered.all() else {}

    @cached_property
    def worth(self) -> float:
        """How large a simple random sample would tell as much as the answers so far."""
        weights = self.weights.values()
        return sum(weights) ** 2 / sum(weight**2 for weight in weights) if weights else 0

    def share(self, has: Callable[[Validated], bool]) -> float:
        """Of all items, drawn a little towards a half."""
        found = sum(self.weights.get(one.item_id, 0) for one in self.answered if has(one))
        return (found / sum(self.weights.values()) * self.worth + 1) / (self.worth + 2)


class TestSplit(Aim):
    title, needs = "A test split", ("rows", "how many rows the test split is to have")

    def _qualifies(self, one: Validated) -> bool:
        return one.complete and self.study.rubric.keeps(one.answers)

    @cached_property
    def had(self) -> int:
        return sum(map(self._qualifies, self.answered))

    @cached_property
    def share_kept(self) -> float:
        return self.share(self._qualifies) if self.worth >= ENOUGH else USUALLY_KEPT

    def items_needed(self) -> int:
        """With some to spare, both for chance and for what the share so far may be off."""
        lacking, share = max((self.rows or 0) - self.had, 0), self.share_kept
        unsure = lacking / (share * self.worth) if self.worth >= ENOUGH else 0
        spare = Z_OF_SPARE * math.sqrt(lacking * (1 - share) * (1 + unsure))
        return math.ceil((lacking + spare) / share)

    def outcome(self, items: int) -> str:
        rows = counted(self.had + round(items * self.share_kept), "validated row")
        return f"a test split of about {rows}" if items else f"a test split of {rows}"

    def notes(self) -> list[str]:
        kept = f"{self.share_kept:.0%} of the labelled items"
        if self.worth < ENOUGH:
            return [f"It is assumed that {kept} will be settled and pass the keep rule."]
        return [f"So far, about {kept} are settled and pass the keep rule."]


class Rate(Aim):
    title, needs = "A rate to within a margin", ("margin", "the margin, in points")

    @cached_property
    def variance(self) -> float:
        """That of the first question's answer whose share is hardest to pin down."""
        question = self.study.rubric.question()
        if self.worth < ENOUGH or question.type == "multiple":
            return 0.25

        def share_of(key: str) -> float:
            return self.share(lambda one: one.answers.get(question.key) == key)

        return max(share * (1 - share) for share in map(share_of, question.keys))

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
    among = Selection(("moderators=differ",))

    @cached_property
    def differing(self) -> int:
        if len(panel(self.study)) < 2:
            raise UserError("To choose between moderators, put two or more on the panel.")
        if not (found := self.among.items(self.study).count()):
            raise UserError("The moderators differ on no item so far. Run them, then plan again.")
        return found

    @cached_property
    def widest_gap(self) -> float:
        """In points: how often they differ, on the items that they have judged."""
        agreeing = Selection(("moderators=agree",)).items(self.study).count()
        return 100 * self.differing / (self.differing + agreeing)

    def _gap(self, items: int) -> float:
        judged = max(self.differing - self.open_items + items, 1)
        return self.widest_gap * (Z + Z_OF_POWER) / math.sqrt(judged)

    def items_needed(self) -> int:
        judged = (self.widest_gap * (Z + Z_OF_POWER) / (self.margin or 1)) ** 2
        return max(max(math.ceil(judged), FEWEST_DIFFERING) - (self.differing - self.open_items), 0)

    def outcome(self, items: int) -> str:
        if self.differing - self.open_items + items < FEWEST_DIFFERING:
            return "too few items to tell them apart"
        gap = f"{self._gap(items):.1f} points"
        return f"a test that finds a gap in accuracy of {gap}, four times in five"

    def notes(self) -> list[str]:
        return [
            f"Only the {counted(self.differing, 'item')} on which the moderators differ can tell "
            "them apart. Alone, these labels rank them and do not give their accuracy on all items."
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
