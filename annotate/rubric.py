"""Rubrics: the questions that people and models answer, and what a valid answer is."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

import tomli_w
from pydantic import Field, SerializeAsAny, model_validator

from annotate.questions.base import Answer, Answers, OptionsQuestion, Question, satisfies
from annotate.questions.types import TYPES
from common.errors import UserError, listing
from common.fields import Keys, Strict, Text, class_from, listed
from common.text import storable
from common.toml import read_toml

BUILT_IN = Path(__file__).parent / "rubrics"
# In an imported verdict that answers other questions: the cell for this one was no option.
UNREAD = "(unparsed)"


AnyQuestion = Annotated[SerializeAsAny[Question], class_from(TYPES, "type", "single")]


class Rubric(Strict):
    title: Text = ""
    guidelines: Text = ""
    questions: list[AnyQuestion] = Field(min_length=1)
    keep: dict[str, Keys] = {}

    @model_validator(mode="after")
    def _check(self) -> Self:
        earlier: dict[str, Question] = {}
        for question in self.questions:
            if question.key in earlier:
                raise ValueError(f'two questions have the key "{question.key}"')
            _check_rule(question.when, earlier, f'"when" of "{question.key}"')
            earlier[question.key] = question
        _check_rule(self.keep, earlier, '"keep"')
        if not any(question.required for question in self.with_options):
            raise ValueError("at least one question must be required and have options")
        return self

    @cached_property
    def with_options(self) -> list[OptionsQuestion]:
        """The questions that can be voted on and measured."""
        return [question for question in self.questions if isinstance(question, OptionsQuestion)]

    @cached_property
    def first_choice(self) -> OptionsQuestion | None:
        """The first question that takes one option. A verdict's confidence is about that one."""
        return next((question for question in self.with_options if question.picks_one), None)

    @cached_property
    def asked(self) -> "Rubric":
        """As people and moderators are shown it: without its retired options."""
        return self.without_retired()

    def without_retired(self, *, but_in: Iterable[Mapping[str, Answer] | None] = ()) -> "Rubric":
        """Without the retired options, but for those that one of these answers has chosen."""
        if not any(question.retired for question in self.questions):
            return self
        chosen = {
            (key, option)
            for answers in but_in
            for key, answer in (answers or {}).items()
            for option in listed(answer)
        }
        data = self.as_data()
        for question in data["questions"]:
            question["options"] = [
                option
                for option in question.get("options", [])
                if not option.get("retired") or (question["key"], option["key"]) in chosen
            ]
        return Rubric.model_validate(data)

    def question(self, key: str | None = None) -> Question:
        """The question with this key, by default the first one with options."""
        for question in self.questions if key else self.with_options:
            if not key or question.key == key:
                return question
        keys = listing(question.key for question in self.questions)
        raise UserError(f'The rubric has no question "{key}". Its questions are: {keys}.')

    def question_with_options(self, key: str | None = None) -> OptionsQuestion:
        if isinstance(question := self.question(key), OptionsQuestion):
            return question
        keys = listing(one.key for one in self.with_options)
        raise UserError(f'"{key}" is free text, which has no options or figures. Try: {keys}.')

    def clean(self, given: object, *, partial: bool = False) -> Answers:
        """Valid answers as they are stored. With `partial`, required ones may be missing."""
        if not isinstance(given, Mapping):
            raise UserError('Answers must map each question to its answer, as in {"key": "yes"}.')
        for key in given:
            self.question(storable(str(key)) or " ")
        answers: Answers = {}
        for question in self.questions:
            value = given.get(question.key)
            blank = value is None or (isinstance(value, str) and not value.strip())
            if not question.applies(answers):
                if not blank and value != []:
                    raise UserError(f'"{question.key}" is asked only when {question.condition}.')
            elif not blank:
                answers[question.key] = question.clean(value)
            elif question.required and not partial:
                raise UserError(f'"{question.key}" needs an answer.')
        return answers

    def keeps(self, answers: Mapping[str, Answer]) -> bool:
        return satisfies(answers, self.keep)

    def describe(self, answers: Mapping[str, Answer]) -> list[tuple[Question, str]]:
        return [(q, q.describe(answers[q.key])) for q in self.questions if q.key in answers]

    def as_data(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)

    def as_toml(self) -> str:
        return tomli_w.dumps(self.as_data(), multiline_strings=True)


def _check_rule(rule: Mapping[str, list[str]], known: Mapping[str, Question], name: str) -> None:
    for key, allowed in rule.items():
        if key not in known:
            raise ValueError(f'{name} names "{key}", but can only name: {listing(known)}')
        offered = [option.key for option in known[key].offered]
        if not allowed or not set(allowed) <= set(offered):
            raise ValueError(f'{name} must list options of "{key}": {listing(offered)}')


def built_in_names() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.toml"))


def load_rubric(name_or_file: str) -> Rubric:
    if name_or_file in built_in_names():
        return read_toml(BUILT_IN / f"{name_or_file}.toml", Rubric)
    if not Path(name_or_file).exists():
        raise UserError(
            f'"{name_or_file}" is neither a file nor a built-in rubric. '
            f"The built-in ones are: {listing(built_in_names())}."
        )
    return read_toml(Path(name_or_file), Rubric)
