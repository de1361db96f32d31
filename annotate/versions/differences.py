"""What differs between two rubrics, for those who answer them. It needs no Django."""

import difflib
from collections.abc import Iterator
from typing import Any, NamedTuple

from annotate.questions.base import Question
from annotate.rubric import Rubric


class Difference(NamedTuple):
    what: str
    before: str = ""
    after: str = ""


def changed_questions(old: Rubric, new: Rubric) -> list[str]:
    """The keys of those that now read otherwise. New guidelines bear on every question."""
    before = {question.key: _as_read(question) for question in old.asked.questions}
    return [
        question.key
        for question in new.asked.questions
        if old.guidelines != new.guidelines or before.get(question.key) != _as_read(question)
    ]


def same_questions(old: Rubric, new: Rubric) -> bool:
    """Whether the same answers are valid, so that at most the wording differs."""

    def shape(rubric: Rubric) -> dict[str, object]:
        return {q.key: (q.type, q.required, q.when, set(q.keys)) for q in rubric.asked.questions}

    return shape(old) == shape(new)


def differences(old: Rubric, new: Rubric) -> list[Difference]:
    """All that an annotator can notice. That leaves out the keep rule and the aliases."""
    found = list(_guidelines(old.guidelines, new.guidelines))
    before = {question.key: question for question in old.asked.questions}
    for question in new.asked.questions:
        if earlier := before.pop(question.key, None):
            found += _question(earlier, question)
        else:
            found.append(Difference("New question", after=_told(question.text, question.help)))
    return found + [Difference("Retired question", before=one.text) for one in before.values()]


def _as_read(question: Question) -> tuple[Any, ...]:
    options = [(option.key, option.title, option.help) for option in question.options]
    return question.text, question.help, question.required, question.when, options


def _guidelines(old: str, new: str) -> Iterator[Difference]:
    before, after = old.splitlines(), new.splitlines()
    for action, a, b, c, d in difflib.SequenceMatcher(None, before, after).get_opcodes():
        gone, come = "\n".join(before[a:b]).strip(), "\n".join(after[c:d]).strip()
        if action != "equal" and gone != come:
            yield Difference("Guidelines", gone, come)


def _question(old: Question, new: Question) -> Iterator[Difference]:
    if (was := _told(old.text, old.help)) != (now := _told(new.text, new.help)):
        yield Difference("Reworded question", was, now)
    if (was := _asked_when(old)) != (now := _asked_when(new)):
        yield Difference(f"When “{new.text}” is asked", was, now)
    before = {option.key: _told(option.title, option.help) for option in old.options}
    for option in new.options:
        was, now = before.pop(option.key, ""), _told(option.title, option.help)
        if was != now:
            yield Difference(f"{'Reworded' if was else 'New'} option of “{new.text}”", was, now)
    yield from (Difference(f"Retired option of “{new.text}”", was) for was in before.values())


def _told(title: str, help: str) -> str:
    return f"{title} ({help})" if help else title


def _asked_when(question: Question) -> str:
    need = "Required" if question.required else "Optional"
    return f"{need}, if {question.condition}" if question.when else need
