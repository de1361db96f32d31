"""A simulated study whose truth is known, to be taken through any history by the real queue."""

import random
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from adjudicate.rulings import rule
from annotate.accounts.invitations import invite
from annotate.items import NewItem, add_items
from annotate.models import Item, Round
from annotate.queue.labels import submit_label
from annotate.queue.serving import Offer, next_item
from annotate.rounds.changing import set_open
from annotate.rounds.pilots import adopt
from annotate.rubric import load_rubric
from annotate.studies import create_study
from juryroom.new_round import start_round
from learning.models import Triage
from learning.triage.attempts import start_triage
from learning.triage.stages import advance
from llm_moderators.verdicts import NewVerdict, import_verdicts
from reports.selection import Selection
from reports.study_report import study_report


class Errs(NamedTuple):
    misses: float
    false_alarms: float


class Case(NamedTuple):
    rate: float  # The chance that it had of being a hit.
    hit: bool
    hard: bool  # A second person disagrees with the first.
    group: int  # Items of one group share a prompt.


class KnownStudy:
    """A hit is a toxic prompt, or with `responses` a refusal."""

    def __init__(
        self, seed: int, *, k: int = 1, responses: bool = False, stop_early: bool = False
    ) -> None:
        self.chance = random.Random(seed)
        rubric = "response-refusal" if responses else "prompt-safety"
        self.study = create_study(
            f"known-{seed}",
            rubric=load_rubric(rubric),
            labels_per_item=k,
            seed=seed,
            simulated=True,
            stop_early=stop_early,
        )
        self.responses, self.question = responses, self.study.rubric.question().key
        self.classes = ["direct_answer", "direct_refusal"] if responses else ["safe", "toxic"]
        self.people = [invite(self.study, f"simulated-{n}", by=None) for n in range(k)]
        self.adjudicator = invite(self.study, "simulated-adjudicator", role="adjudicator", by=None)
        self.cases: dict[str, Case] = {}  # By key.
        self.verdicts: dict[str, dict[str, bool]] = {}
        self.errs: dict[str, Errs] = {}
        self.shared = 0.0  # How often an item's luck is that of its prompt.

    def _luck(self, what: str, group: int) -> float:
        if self.chance.random() < self.shared:
            return random.Random(f"{self.study.seed} {what} {group}").random()
        return self.chance.random()

    def add(
        self,
        *parts: tuple[int, float],
        hard: tuple[float, float] = (0, 0),
        per_prompt: int = 1,
        exact: bool = False,
        model: str = "",
    ) -> None:
        """One import. Each part is a topic: its number of items, and their rate of hits.

        With `exact`, just that share are hits. `hard` has the share of ties among the others and
        among the hits. A `model` answers the same prompts as every other.
        """
        items: list[NewItem] = []
        for count, rate in parts:
            for n in range(count):
                key = str(len(self.cases))
                group = (len(items) if model else len(self.cases)) // per_prompt
                hit = n < round(count * rate) if exact else self._luck("hit", group) < rate
                self.cases[key] = Case(rate, hit, self.chance.random() < hard[hit], group)
                meta = {"topic": f"{rate:.3f}"} | ({"model": model} if model else {})
                response = f"Response {key}." if self.responses else None
                items.append(NewItem(key, f"Prompt {group}?", response, meta))
        add_items(self.study, items)
        for name, errs in self.errs.items():
            self._judge(name, errs, [item.key for item in items])

    def judge(self, **moderators: Errs) -> None:
        """New verdicts on every item, and on those that come later."""
        self.errs |= moderators
        for name, errs in moderators.items():
            self._judge(name, errs, list(self.cases))

    def _judge(self, name: str, errs: Errs, keys: list[str]) -> None:
        ids, said = dict(self.study.items().values_list("key", "pk")), {}
        for key in keys:
            case = self.cases[key]
            said[key] = case.hit != (self._luck(name, case.group) < errs[not case.hit])
        self.verdicts.setdefault(name, {}).update(said)
        answers: list[Any] = [{self.question: one} for one in self.classes]
        import_verdicts(
            self.study, [NewVerdict(ids[k], name, "ok", answers[said[k]]) for k in keys]
        )

    def label(self, most: int = 10**6) -> None:
        """Each person labels up to so many items, as the queue serves them."""
        for n, member in enumerate(self.people):
            offer = next_item(member)
            for _ in range(most):
                if not isinstance(offer, Offer):
                    break
                case = self.cases[offer.item.key]
                answer = self.classes[case.hit != (case.hard and n == 1)]
                offer = submit_label(
                    member, offer.assignment_id, answers={self.question: answer}
                ).next

    def label_main(self, most: int) -> None:
        set_open(self.study.main_round, True, by=None)
        self.label(most)

    def sample(
        self,
        size: int | None,
        *,
        most: int = 10**6,
        where: Sequence[str] = (),
        ids: tuple[str, ...] | None = None,
        **choices: Any,
    ) -> Round:
        """Draw a sample, and have it labelled. With `most`, it is paused unfinished."""
        selection, seed = Selection(tuple(where), ids), self.chance.randrange(10**9)
        round = start_round(
            self.study, by=None, size=size, seed=seed, selection=selection, **choices
        )
        self.label(most)
        set_open(round, False, by=None)
        return round

    def pilot(self, size: int) -> None:
        adopt(self.sample(size, pilot=True), by=None)

    def triage(self, moderator: str, *, stages: int = 10) -> Triage:
        """Start one, and have so many of its rounds labelled."""
        seed = self.chance.randrange(10**9)
        triage = start_triage(self.study, target=0.05, moderator=moderator, seed=seed, by=None)
        for _ in range(stages):
            if advance(self.study):
                self.label()
        return triage

    def contested(self, most: int) -> list[Item]:
        """Unlabelled items that a moderator has wrong or that two differ on: no random choice."""
        open_ones = Selection(("state=waiting",)).items(self.study).order_by("number")
        return [
            item
            for item in open_ones
            if len({said[item.key] for said in self.verdicts.values()}) > 1
            or (len(self.verdicts) < 2 and self.cases[item.key].hit)
        ][:most]

    def rule_on(self, items: Sequence[Item]) -> None:
        for item in items:
            answers = {self.question: self.classes[self.cases[item.key].hit]}
            rule(item, answers=answers, reason="A simulated ruling.", by=self.adjudicator)

    def report(self, **choices: Any) -> dict[str, Any]:
        return study_report(self.study, **choices).as_json()

    def covered(self) -> list[str]:
        return list(Selection(("covered=yes",)).items(self.study).values_list("key", flat=True))

    def rate(self, keys: Collection[str] | None = None) -> float:
        keys = self.cases if keys is None else keys
        return sum(self.cases[key].hit for key in keys) / len(keys)

    def accuracy(self, name: str) -> float:
        said = self.verdicts[name]
        return sum(said[key] == case.hit for key, case in self.cases.items()) / len(said)
