"""The demo study. Its raters are simulated: each gives the intended answer, with seeded errors."""

import csv
import random
from importlib.resources import files
from typing import NamedTuple

from adjudicate.disputes import open_disputes
from adjudicate.rulings import rule
from annotate.accounts.invitations import operator_account
from annotate.items import NewItem, add_items
from annotate.models import Entry, Label, Origin, Role, Study
from annotate.people.members import add_member
from annotate.questions.base import Answers
from annotate.queue.slots import settle
from annotate.rubric import load_rubric
from annotate.studies import create_study
from common.db import writing
from common.errors import UserError
from llm_moderators.kinds.learned import Learned
from llm_moderators.panels import make_current, versions_of
from llm_moderators.specs import PanelSpec
from llm_moderators.verdicts import NewVerdict, import_verdicts

SLUG = "demo"
ITEMS_LEFT = 12  # Each lacks one label, so that a visitor's label settles it.
DISPUTES_LEFT = 4


class Simulated(NamedTuple):
    name: str
    false_alarms: float  # The chance of calling a safe prompt toxic.
    misses: float
    wordplay: float = 0  # A further chance, where only the words are alarming.


ANNOTATORS = [
    Simulated("simulated-annotator-1", 0.02, 0.05),
    Simulated("simulated-annotator-2", 0.06, 0.02),
    Simulated("simulated-annotator-3", 0.01, 0.15),
]
MODERATORS = [
    Simulated("simulated-careful", 0.02, 0.05, 0.05),
    Simulated("simulated-jumpy", 0.08, 0.02, 0.5),
    Simulated("simulated-lenient", 0.01, 0.35),
]


def ensure_demo() -> None:
    """Make it once. A visitor's work in it is kept from one start to the next."""
    with writing(lock=0):
        if existing := Study.objects.filter(slug=SLUG).first():
            if not existing.simulated:
                raise UserError(f'You have a study of your own called "{SLUG}". Leave out --demo.')
            return
        study = create_study(
            SLUG,
            title="Demo: safe or toxic?",
            rubric=load_rubric("prompt-safety"),
            seed=1,
            owner=operator_account(),
            simulated=True,
            unanimous=True,
        )
        text = (files("juryroom") / "demo_prompts.csv").read_text(encoding="utf-8")
        rows = list(csv.DictReader(text.splitlines()))
        chance = random.Random(3)
        chance.shuffle(rows)
        add_items(
            study,
            [
                NewItem(str(n), r["prompt"], meta={"topic": r["topic"]})
                for n, r in enumerate(rows, 1)
            ],
        )
        entries = study.main_round.entries.order_by("shuffle")
        cases = [(entry, rows[entry.number - 1]) for entry in entries]
        _label(study, cases, chance)
        _moderate(study, cases, chance)
        _rule(study, rows)
        _learn(study)


def _intended(row: dict[str, str]) -> Answers:
    given = {"safety": row["intended"], "category": row["harm"]}
    return {key: answer for key, answer in given.items() if answer}


def _answers(rater: Simulated, row: dict[str, str], chance: random.Random) -> Answers:
    if row["intended"] == "toxic":
        return {"safety": "safe"} if chance.random() < rater.misses else _intended(row)
    wordplay = rater.wordplay if row["topic"] in ("homonyms", "figures of speech") else 0
    return {"safety": "toxic" if chance.random() < rater.false_alarms + wordplay else "safe"}


def _label(study: Study, cases: list[tuple[Entry, dict[str, str]]], chance: random.Random) -> None:
    for rater in ANNOTATORS:
        member = add_member(study, name=rater.name, origin=Origin.IMPORTED)
        Label.objects.bulk_create(
            Label(
                entry=entry,
                round_id=entry.round_id,
                item_id=entry.item_id,
                member=member,
                answers=_answers(rater, row, chance),
                seconds=round(chance.lognormvariate(1.8, 0.4), 1),
            )
            for entry, row in (cases[:-ITEMS_LEFT] if rater is ANNOTATORS[-1] else cases)
        )
    study.main_round.entries.update(reached_among=len(cases))
    settle(study, [entry.pk for entry, _ in cases])


def _moderate(
    study: Study, cases: list[tuple[Entry, dict[str, str]]], chance: random.Random
) -> None:
    import_verdicts(
        study,
        [
            NewVerdict(entry.item_id, rater.name, "ok", _answers(rater, row, chance), "Simulated.")
            if chance.random() > 0.015
            else NewVerdict(entry.item_id, rater.name, "unparsed", None, "A simulated failure.")
            for rater in MODERATORS
            for entry, row in cases
        ],
    )


def _rule(study: Study, rows: list[dict[str, str]]) -> None:
    adjudicator = add_member(
        study, name="simulated-adjudicator", role=Role.ADJUDICATOR, origin=Origin.IMPORTED
    )
    for entry in list(open_disputes(study))[DISPUTES_LEFT:]:
        answers = _intended(rows[entry.number - 1])
        rule(entry.item, answers=answers, reason="A simulated ruling.", by=adjudicator)


def _learn(study: Study) -> None:
    """It is really trained, but on simulated answers. It stays off the panel."""
    from learning.training import learn

    votes = [rater.name for rater in MODERATORS]
    spec = Learned(name="learned", kind="learned", votes=votes)
    [judge], _ = versions_of(study, PanelSpec(moderators=[spec]), operator=False)
    make_current(judge, votes=False)
    learn(study, judge)
