"""How votes become one answer, and how a tie is handled. People and panels share these rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from annotate.questions.base import Answer, Answers
from annotate.rubric import UNREAD, Rubric

if TYPE_CHECKING:
    from numpy.typing import NDArray

Count = TypeVar("Count", int, "NDArray[Any]")
Votes = Sequence[Mapping[str, Answer] | None]


@dataclass(frozen=True)
class Tally:
    answers: Answers  # The questions on which the vote succeeded.
    settled: bool  # Whether that includes every required question that applies.


def majority_of(voters: Count) -> Count:
    """The votes that a strict majority of so many voters needs. Every vote counts through this."""
    return voters // 2 + 1


def tally(rubric: Rubric, votes: Votes, *, unanimous: bool = False) -> Tally:
    """Question by question, the answer of more than half of all voters, or of every one.

    A failed vote (None) or a missing answer supports nothing, but its voter still counts.
    Free text is never voted on, and an optional question without a majority is left out.
    """
    needed = max(len(votes), 1) if unanimous else majority_of(len(votes))
    answers: Answers = {}
    settled = True
    for question in rubric.with_options:
        if not question.applies(answers):
            continue
        given = [vote[question.key] for vote in votes if vote and question.key in vote]
        given = [answer for answer in given if answer != UNREAD]
        if (answer := question.winner(given, needed)) is not None:
            answers[question.key] = answer
        elif question.required:
            settled = False
    return Tally(answers, settled)


def with_ruling(rubric: Rubric, majority: Answers | None, ruling: Answers) -> Tally:
    """A ruling wins wherever it speaks, and the majority fills in the other questions."""
    return tally(rubric, [{**(majority or {}), **ruling}])
