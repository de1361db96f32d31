"""Which answers to earlier versions of a rubric still stand. It needs no Django."""

from collections import Counter
from collections.abc import Mapping, Sequence
from enum import StrEnum
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from annotate.questions.base import Answer, Answers
from annotate.rubric import Rubric
from annotate.versions.differences import changed_questions
from common.errors import listing


class EarlierAnswers(StrEnum):
    """What the researcher said of a version, about the answers to those before it."""

    WORDING = "wording"  # It means the same as before.
    STAND = "stand"
    AGAIN = "again"


class Version(NamedTuple):
    number: int
    rubric: Rubric
    earlier_answers: str


class Versions:
    """Every version of one rubric, the oldest first."""

    def __init__(self, versions: Sequence[Version]) -> None:
        self.all = {version.number: version for version in versions}
        self.current = versions[-1]

    @cached_property
    def _asked_again_in(self) -> dict[str, int]:
        """By question, the last version that set its earlier answers aside."""
        return {
            key: new.number
            for old, new in pairwise(self.all.values())
            if new.earlier_answers == EarlierAnswers.AGAIN
            for key in changed_questions(old.rubric, new.rubric)
        }

    def standing(self, answers: Mapping[str, Answer], version: int) -> Answers:
        """Without the answers to questions that were retired or asked again since."""
        return {
            question.key: answers[question.key]
            for question in self.current.rubric.questions
            if question.key in answers and self._asked_again_in.get(question.key, 0) <= version
        }

    def still_offered(self, answers: Mapping[str, Answer], version: int) -> Answers:
        """Those that stand and could be given today, to fill in a form with."""
        standing = self.standing(answers, version)
        offered: Answers = {}
        for question in self.current.rubric.questions:
            answer = standing.get(question.key)
            if answer is not None and question.applies(offered) and not question.is_retired(answer):
                offered[question.key] = answer
        return offered

    def is_outdated(self, answers: Mapping[str, Answer], version: int) -> bool:
        """Whether its author would now have a question to answer, so that it cannot count."""
        then = self.all[version].rubric
        # An imported label may leave out a required question, and that does not outdate it.
        was_due = {one.key for one in then.questions if one.required and one.applies(answers)}
        applying: Answers = {}
        for question in self.current.rubric.questions:
            if not question.applies(applying):
                continue
            if self._asked_again_in.get(question.key, 0) > version:
                return True
            if question.key in answers:
                applying[question.key] = answers[question.key]
            elif question.required and question.key not in was_due:
                return True
        return False

    def note(self, answered: Mapping[str, Counter[int]]) -> str:
        """What a reader must know, given how many of each kind of answer each version has."""
        used = sorted({number for counts in answered.values() for number in +counts})
        if used in ([], [self.current.number]):
            return ""
        parts = [
            f"{kind}: {listing(f'{n:,} to version {v}' for v, n in sorted((+counts).items()))}"
            for kind, counts in answered.items()
            if +counts
        ]
        later = [version for number, version in self.all.items() if number > used[0]]
        same = all(version.earlier_answers == EarlierAnswers.WORDING for version in later)
        source = "several versions" if used[1:] else "an earlier version"
        return (
            f"Answers come from {source} of the rubric, which is now at version "
            f"{self.current.number} ({'; '.join(parts)}). "
            + ("Only its wording has changed." if same else "Its meaning may have changed.")
        )
