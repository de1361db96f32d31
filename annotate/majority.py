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
        if (answer := question.winner(_given(question.key, votes), needed)) is not None:
            answers[question.key] = answer
        elif question.required:
            settled = False
    return Tally(answers, settled)


def fewest_labels(wanted: int, *, unanimous: bool) -> int:
    """How many of its labels every item gets when a study stops early."""
    return min(wanted, 2) if unanimous else majority_of(wanted)


def is_decided(rubric: Rubric, votes: Votes, *, wanted: int, unanimous: bool) -> bool:
    """Whether all `wanted` votes would have the tally of these, whatever the others say.

    That is so if each question that applies has its winner already, or can no longer get one.
    """
    missing, needed = wanted - len(votes), wanted if unanimous else majority_of(wanted)
    if missing <= 0 or missing >= needed:
        return missing <= 0
    answers = tally(rubric, [*votes, *[None] * missing], unanimous=unanimous).answers
    return not any(
        question.winner(_given(question.key, votes), needed - missing) is not None
        for question in rubric.with_options
        if question.key not in answers and question.applies(answers)
    )


def _given(key: str, votes: Votes) -> list[Answer]:
    return [vote[key] for vote in votes if vote and vote.get(key, UNREAD) != UNREAD]


def with_ruling(rubric: Rubric, majority: Answers | None, ruling: Answers) -> Tally:
    """A ruling wins wherever it speaks, and the majority fills in the other questions."""
    return tally(rubric, [{**(majority or {}), **ruling}])


def contradict(rubric: Rubric, one: Answers, other: Answers) -> bool:
    """Whether two sets of answers differ. Leaving an optional question blank is no difference."""
    return one is not other and any(
        one.get(q.key) != other.get(q.key) and (q.required or (q.key in one and q.key in other))
        for q in rubric.with_options
    )
