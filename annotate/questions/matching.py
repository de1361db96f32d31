"""Matching a file's cells to a question's options."""

import re
import shlex
from collections import Counter
from collections.abc import Mapping
from difflib import get_close_matches

from annotate.rubric import MAX_TEXT_ANSWER, Answer, Question
from common.errors import UserError, listing
from common.text import fold

# What spreadsheets and scripts make of a yes-or-no answer. 0 and 1 could go either way.
_SAME = {"true": "yes", "false": "no", "yes": "true", "no": "false"}


def shortened(cell: str) -> str:
    return cell if len(cell) <= 50 else f"{cell[:49]}…"


def ticks_in(cell: str) -> list[str]:
    """The parts of a multiple choice that is written in one cell."""
    return [part.strip(" '\"") for part in re.split(r"[;,|\n]", cell.strip("[]"))]


class UnknownAnswers(UserError):
    def __init__(self, message: str, values: Counter[str]) -> None:
        super().__init__(message)
        self.commonest = {cell: n for cell, n in values.most_common(30) if len(cell) <= 1000}


class Matcher:
    """Matches by key, text or alias, and keeps the cells that people wrote and nothing matches."""

    def __init__(self, question: Question, mapping: Mapping[str, str]) -> None:
        """`mapping` is `FileChoices.mapping()`, for the single ticks of a multiple choice."""
        self.question, self.mapping = question, mapping
        self.unknown: Counter[str] = Counter()
        self.first_unknown = ""
        self._matched: dict[str | tuple[str, ...], tuple[Answer, list[str]]] = {}
        self._spellings: dict[str, str] = {}

    def match(self, cell: str | list[str]) -> Answer | None:
        answer, strange = self._match(cell)
        return None if strange else answer

    def require(self, cell: str | list[str], place: str) -> Answer | None:
        """`match`, where no match is a mistake that `check` will report."""
        answer, strange = self._match(cell)
        for value in strange:
            self.unknown[self._spellings.setdefault(fold(value), value)] += 1
            self.first_unknown = self.first_unknown or place
        return None if strange else answer

    def check(self, file_name: str) -> None:
        if not self.unknown:
            return
        question, values = self.question, self.unknown.most_common()
        if question.type == "text":
            raise UserError(
                f"{file_name}, {self.first_unknown}: the answer to "
                f'"{question.key}" is longer than {MAX_TEXT_ANSWER:,} characters. Shorten it.'
            )
        found = listing((f'"{shortened(value)}" ({n:,})' for value, n in values), most=10)
        mends = " ".join(
            f"--map{'=' if value.startswith('-') else ' '}"
            + shlex.quote(f"{value}={self._nearest(value)}")
            for value, _ in values[:5]
            if len(value) <= 200
        )
        mends = mends or "--map OLD=NEW"
        raise UnknownAnswers(
            f'{file_name} has answers that are no option of "{question.key}", first at '
            f"{self.first_unknown}: {found}. The options are: {listing(question.keys)}. Say what "
            f'each means, as in {mends}. With nothing after the "=", it is read as not rated.',
            self.unknown,
        )

    def _match(self, cell: str | list[str]) -> tuple[Answer, list[str]]:
        """The answer, and the parts of the cell that are no option."""
        if self.question.type == "text":
            text = cell if isinstance(cell, str) else "\n".join(cell)
            return text, [text] if len(text) > MAX_TEXT_ANSWER else []
        key = cell if isinstance(cell, str) else tuple(cell)
        if key not in self._matched:
            self._matched[key] = self._options(cell)
        return self._matched[key]

    def _options(self, cell: str | list[str]) -> tuple[Answer, list[str]]:
        if self.question.type != "multiple":
            text = cell if isinstance(cell, str) else "; ".join(cell) or "[]"
            option = self._option(text) or self._option(text.strip("[]'\""))
            return (option, []) if option else ("", [text])
        if isinstance(cell, list) or self._option(cell):
            parts = cell if isinstance(cell, list) else [cell]
        else:
            parts = [self.mapping.get(fold(part), part) for part in ticks_in(cell)]
        ticks = {part: self._option(part) for part in parts if part}
        strange = [part for part, option in ticks.items() if option is None]
        return [key for key in self.question.keys if key in ticks.values()], strange

    def _option(self, text: str) -> str | None:
        # Our own downloads put an apostrophe before "-1", so that it is no formula.
        spellings = (
            text,
            text.removeprefix("'"),
            text.removesuffix("."),
            _SAME.get(fold(text), text),
        )
        return next(filter(None, map(self.question.match, spellings)), None)

    def _nearest(self, value: str) -> str:
        """Only a slip of the finger is guessed at: "unsafe" is near "safe", but is its opposite."""
        alike = [key for key in self.question.keys if fold(key)[:1] == fold(value)[:1]]
        return next(iter(get_close_matches(fold(value)[:60], alike, 1, 0.7)), "OPTION")
