"""A model's answer to each item, and the risk that people would give another."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from adjudicate.validated import validated_answers
from annotate.majority import contradict, tally
from annotate.models import Study
from annotate.questions.base import Answers
from common.db import as_text
from common.errors import UserError, listing
from common.text import decoded
from learning.triage.sizes import Experience
from llm_moderators import verdicts
from llm_moderators.models import Moderator

LEAST_RISK = 0.01  # However sure a model says that it is.
UNSTATED = 0.9  # The confidence of a verdict that gives none.


class Guess(NamedTuple):
    answers: Answers
    risk: float


def judges_for(study: Study, name: str) -> list[Moderator]:
    """The moderator of this name, or with none the panel."""
    known = verdicts.moderators(study)
    if found := [one for one in known if (one.name == name if name else one.votes)]:
        return found
    if not known:
        raise UserError(f"{study.slug} has no moderator. Add one, or import its verdicts.")
    lacking = f'moderator "{name}"' if name else "panel"
    names = listing(one.name for one in known)
    raise UserError(f"{study.slug} has no {lacking}. Choose a moderator from: {names}.")


def to_train(judges: Sequence[Moderator]) -> list[Moderator]:
    return [one for one in judges if one.is_learned and not one.settings.get("frozen")]


def guesses_of(study: Study, name: str) -> dict[int, Guess]:
    """By item id, where the model has a whole answer.

    Its sureness is the mean support of its judges: a verdict's confidence if it agrees, else 0.
    One moderator without confidences takes its support from the panel too.
    """
    judges, versions = judges_for(study, name), study.versions()
    decided = verdicts.ensemble_answers(study, judges=judges, second_look=not name)
    if not verdicts.first_verdicts(judges).filter(confidence__isnull=False).exists():
        judges = [*{*judges, *verdicts.panel(study)}]

    def usable(answers: Answers) -> Answers | None:
        result = tally(study.rubric, [versions.still_offered(answers, study.rubric_version)])
        return result.answers if result.settled else None

    # Equal tallies are one object, so each is looked at once.
    whole = {id(one): usable(one.answers) for one in {id(t): t for t in decided.values()}.values()}

    @cache
    def agrees(tally_id: int, verdict: str) -> bool:
        return not contradict(study.rubric, whole[tally_id] or {}, decoded(verdict))

    support: dict[int, float] = defaultdict(float)
    rows = verdicts.first_verdicts(judges).order_by("moderator__name")
    for pk, said, sure in rows.values_list("item", as_text("answers"), "confidence").iterator(5000):
        if said and pk in decided and agrees(id(decided[pk]), said):
            support[pk] += UNSTATED if sure is None else sure
    return {
        pk: Guess(answers, LEAST_RISK + 1 - support[pk] / len(judges))
        for pk, one in decided.items()
        if (answers := whole[id(one)])
    }


def corrected(study: Study, guesses: dict[int, Guess]) -> tuple[dict[int, Guess], int]:
    """With each answer's risks scaled to how often people have differed, and how often that is."""
    key, seen = study.rubric.question().key, defaultdict[str, Experience](Experience)
    for one in validated_answers(study):
        if one.complete and (guess := guesses.get(one.item_id)):
            errors, expected = seen[answer := str(guess.answers.get(key))]
            wrong = contradict(study.rubric, guess.answers, one.answers)
            seen[answer] = Experience(errors + wrong, expected + guess.risk)
    scaled = {
        pk: Guess(answers, risk * seen[str(answers.get(key))].factor)
        for pk, (answers, risk) in guesses.items()
    }
    return scaled, sum(one.errors for one in seen.values())
