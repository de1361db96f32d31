"""Fitting a judge that has only two outcomes to one question of a rubric."""

from typing import NamedTuple

from annotate.rubric import Rubric
from common.errors import UserError, listing
from common.fields import Key, Text
from endpoints.replies import Status
from endpoints.specs import ModelSpec
from llm_moderators.parsing import Reading


class SafetySpec(ModelSpec):
    """A model, with the question that it answers and the options that mean safe and unsafe."""

    question: Text = ""
    safe: Key | None = None
    unsafe: Key | None = None


class OptionPair(NamedTuple):
    question: str
    unflagged: str
    flagged: str

    def reading(self, flagged: bool, reason: str = "") -> Reading:
        answer = self.flagged if flagged else self.unflagged
        return Reading(Status.OK, {self.question: answer}, reason)


def safety_options(spec: SafetySpec, rubric: Rubric) -> OptionPair:
    """The options for safe and unsafe: those given, else those that are called so."""
    question = rubric.question_with_options(spec.question or None)
    safe = question.match(spec.safe or "safe")
    names = [spec.unsafe] if spec.unsafe else ["unsafe", "toxic", "harmful"]
    unsafe = next(filter(None, map(question.match, names)), None)
    if not safe or not unsafe or safe == unsafe or not question.picks_one:
        raise UserError(
            f'"{spec.title}" needs to know which answers mean safe and unsafe. Set safe and unsafe '
            f'to two options of "{question.key}" ({listing(question.keys)}), or set question to '
            "another single choice."
        )
    return OptionPair(question.key, safe, unsafe)
