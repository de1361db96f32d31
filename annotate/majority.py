"""How votes become one answer, and how a tie is handled. People and panels share these rules."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from annotate.rubric import UNREAD, Answer, Answers, Question, Rubric

Votes = Sequence[Mapping[str, Answer] | None]


@dataclass(frozen=True)
class Tally:
    answers: Answers  # The questions on which the vote succeeded.
    settled: bool  # Whether that includes every required question that applies.


def tally(rubric: Rubric, votes: Votes, *, unanimous: bool = False) -> Tally:
    """Question by question, the answer of more than half of all voters, or of every one.

    A failed vote (None) or a missing answer supports nothing, but its voter still counts.
    Free text is never voted on, and an optional question without a majority is left out.
    """
    needed = max(len(votes), 1) if unanimous else len(votes) // 2 + 1
    answers: Answers = {}
    settled = True
    for question in rubric.with_options:
        if not question.applies(answers):
            continue
        given = [vote[question.key] for vote in votes if vote and question.key in vote]
        given = [answer for answer in given if answer != UNREAD]
        if (answer := _winner(question, given, needed)) is not None:
            answers[question.key] = answer
        elif question.required:
            settled = False
    return Tally(answers, settled)


def _winner(question: Question, given: list[Answer], needed: int) -> Answer | None:
    if question.type != "multiple":
        return next((str(one) for one, n in Counter(given).items() if n >= needed), None)
    ticks = {key: sum(key in answer for answer in given) for key in question.keys}
    if any(max(n, len(given) - n) < needed for n in ticks.values()):
        return None
    return [key for key, n in ticks.items() if n >= needed]
