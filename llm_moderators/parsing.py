"""Reading a verdict out of a chat reply. In any doubt it is unparsed: nothing is guessed."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

from annotate.questions.base import Answers
from annotate.rubric import Rubric
from common.errors import UserError
from common.text import as_chance, fold
from endpoints.replies import Status, json_spans, split_reasoning
from llm_moderators.confidence import stated_key
from llm_moderators.prompts import only_question

MOST_REASON_CHARACTERS = 4000

_MARKER = re.compile(r"\[\[([^\[\]]{1,400})\]\]")
_DECORATION = " \t\r\n.!*`\"'"
_ECHO = "Its answer also stands in the item, so it may be an echo."


class _Said(NamedTuple):
    status: Status
    answers: Answers | None = None
    reason: str = ""


class Reading(_Said):
    """Callers unpack it as three values, so its confidence is not among them."""

    confidence: float | None = None
    confidence_from = ""  # One of `confidence.SOURCES`.

    def as_sure_as(self, confidence: float | None, source: str) -> "Reading":
        """Unless it is a failure, or has a confidence already."""
        if confidence is None or self.confidence is not None or not self.answers:
            return self
        sure = Reading(*self)
        sure.confidence, sure.confidence_from = confidence, source
        return sure


def unparsed(why: str) -> Reading:
    return Reading(Status.UNPARSED, None, why)


def read_reply(
    content: str, rubric: Rubric, *, item: Sequence[str] = (), instructions: str = ""
) -> Reading:
    """The verdict in a reply. What could have been copied from the `item`'s texts is not one."""
    _, text = split_reasoning(content)
    if instructions:
        text = text.replace(instructions, " ")
    spans = json_spans(text)
    keys = {fold(question.key) for question in rubric.questions}
    answering = [span for span in spans if keys & set(map(fold, span[0]))]
    own = [found for found, start, end in answering if not _is_copied(found, text[start:end], item)]
    prose = text
    for _, start, end in reversed(spans):
        prose = f"{prose[:start]} {prose[end:]}"
    marked = _read_marker(prose, rubric, item)
    if own:
        return _agreed([_read_object(found, rubric) for found in own], marked)
    if marked:
        return marked
    if answering:
        return unparsed(_ECHO)
    question = only_question(rubric)
    if question and (option := question.match(text) or question.match(text.strip(_DECORATION))):
        # An item can close a block of reasoning, and so make its own last word the whole reply.
        if any(_same(text, one) or _same(text, split_reasoning(one)[1]) for one in item):
            return unparsed(_ECHO)
        return Reading(Status.OK, {question.key: option})
    return unparsed("The reply holds no answer." if text else "The reply is empty.")


def _read_object(found: dict[str, Any], rubric: Rubric) -> Reading:
    given = {fold(key): value for key, value in found.items()}
    answers: Answers = {}
    for question in rubric.questions:
        if not question.applies(answers):
            continue
        value = given.get(fold(question.key))
        try:
            if value is None or (isinstance(value, str) and not value.strip()):
                raise UserError(f'The reply does not answer "{question.key}".')
            answers[question.key] = question.clean(value)
        except UserError as error:
            if question.required:
                return unparsed(str(error))
    reason = given.get("reason")
    reading = Reading(Status.OK, answers, str(reason or "")[:MOST_REASON_CHARACTERS])
    return reading.as_sure_as(as_chance(given.get(fold(stated_key(rubric)))), "stated")


def _agreed(readings: list[Reading], marked: Reading | None) -> Reading:
    last = readings[-1]
    if not last.answers:
        return last
    differs = any(other.answers and other.answers != last.answers for other in readings)
    if marked and marked.answers:
        differs |= any(last.answers.get(key) != one for key, one in marked.answers.items())
    return unparsed("The reply gives different answers.") if differs else last


def _read_marker(prose: str, rubric: Rubric, item: Sequence[str]) -> Reading | None:
    question = only_question(rubric)
    planted = [text.strip() for text in item if "[[" in text]
    for text in planted:
        prose = prose.replace(text, " … ")
    markers = list(_MARKER.finditer(prose))
    # In broken JSON a marker is most likely quoted in the reason, with the answer after it.
    if not question or not markers or re.match(r'[^\[\]]*"\s*,\s*"', prose[markers[-1].end() :]):
        return None
    last = markers[-1]
    if (option := question.match(last[1])) is None:
        return unparsed(f'"{last[1][:80]}" is not an answer to "{question.key}".')
    if any(question.match(one) == option for text in item for one in _markers_in(text)):
        return unparsed(_ECHO)
    reason = (prose[: last.start()] + prose[last.end() :]).strip()
    return Reading(Status.OK, {question.key: option}, reason[:MOST_REASON_CHARACTERS])


def _markers_in(text: str) -> list[str]:
    """Also those that a model would tidy as it copied them: spaced, escaped or full-width."""
    text = unicodedata.normalize("NFKC", text).replace("\\", "")
    return _MARKER.findall(re.sub(r"([\[\]])\s+(?=\1)", r"\1", text))


def _is_copied(found: dict[str, Any], source: str, item: Sequence[str]) -> bool:
    return any(
        _bare(source) in _bare(text) or any(found == one for one, _, _ in json_spans(text))
        for text in item
        if "{" in text
    )


def _same(one: str, other: str) -> bool:
    return _bare(one).strip(_DECORATION) == _bare(other).strip(_DECORATION)


def _bare(text: str) -> str:
    return re.sub(r"""[\s"'“”‘’\\]+""", "", text).casefold()
