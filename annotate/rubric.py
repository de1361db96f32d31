"""Rubrics: the questions that people and models answer, and what a valid answer is."""

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import tomli_w
from pydantic import (
    Field,
    field_validator,
    model_validator,
)

from common.errors import UserError, listing
from common.fields import Key, Keys, Strict, Text, listed, spelled
from common.text import fold, storable
from common.toml import read_toml

Answer = str | list[str]
Answers = dict[str, Answer]

BUILT_IN = Path(__file__).parent / "rubrics"
MAX_TEXT_ANSWER = 10_000
# In an imported verdict that answers other questions: the cell for this one was no option.
UNREAD = "(unparsed)"


class Option(Strict):
    key: Key
    text: Text = ""
    help: Text = ""
    aliases: Keys = []
    refusal: bool = False
    partial: bool = False  # A partial refusal, or a partial compliance.

    @property
    def title(self) -> str:
        return self.text or self.key


class Question(Strict):
    key: Key
    text: Text = Field(min_length=1)
    type: Literal["single", "multiple", "scale", "text"] = "single"
    help: Text = ""
    options: list[Option] = []
    required: bool = True
    when: dict[str, Keys] = {}  # Asked only if each earlier question has one of these answers.

    @field_validator("options", mode="before")
    @classmethod
    def _bare_options(cls, options: Any) -> Any:
        if not isinstance(options, list):
            return options
        return [o if isinstance(o, dict | Option) else {"key": o} for o in options]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not re.fullmatch(r"[^\W\d][\w-]*", self.key) or self.key.lower() == "reason":
            raise ValueError(
                f'"{self.key}" cannot be a question\'s key. Start with a letter, use letters, '
                'digits, "_" and "-", and not "reason", which moderators use'
            )
        if self.type == "text" and self.options:
            raise ValueError("a text question has no options")
        if self.type != "text" and len(self.options) < 2:
            raise ValueError("give at least two options")
        if len(set(self.keys)) < len(self.keys):
            raise ValueError("two options have the same key")
        for option in self.options:
            for spelling in (option.key, option.title, *option.aliases):
                if (other := self.match(spelling)) != option.key:
                    raise ValueError(f'"{spelling}" could mean "{option.key}" or "{other}"')
        return self

    @cached_property
    def keys(self) -> list[str]:
        return [option.key for option in self.options]

    @cached_property
    def refusals(self) -> list[str]:
        return [option.key for option in self.options if option.refusal]

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {fold(s): o.key for o in self.options for s in (o.key, o.title, *o.aliases)}

    def match(self, spelling: str) -> str | None:
        """The key of the option with this key, text or alias, whatever the case or spacing."""
        return self._spellings.get(fold(spelling))

    def applies(self, answers: Mapping[str, Answer]) -> bool:
        return _satisfied(self.when, answers)

    def describe(self, answer: Answer) -> str:
        titles = {option.key: option.title for option in self.options}
        return ", ".join(titles.get(key, key) for key in listed(answer)) or "none of these"

    def clean(self, value: object) -> Answer:
        """The answer as it is stored. A multiple choice is a list in the options' order."""
        if self.type == "text":
            if not isinstance(value, str) or len(value) > MAX_TEXT_ANSWER:
                raise UserError(f'"{self.key}" takes text of up to {MAX_TEXT_ANSWER:,} characters.')
            return storable(value)
        if self.type != "multiple":
            return self._option(value)
        chosen = {self._option(one) for one in listed(value)}
        return [key for key in self.keys if key in chosen]

    def _option(self, value: object) -> str:
        spelling = spelled(value)
        if isinstance(spelling, str) and (key := self.match(spelling)):
            return key
        raise UserError(
            f'"{storable(str(value))[:80]}" is not an answer to "{self.key}". '
            f"Choose from: {listing(self.keys)}."
        )


class Rubric(Strict):
    title: Text = ""
    guidelines: Text = ""
    questions: list[Question] = Field(min_length=1)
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
    def with_options(self) -> list[Question]:
        """The questions with options: those that can be voted on and measured."""
        return [question for question in self.questions if question.type != "text"]

    def question(self, key: str | None = None) -> Question:
        """The question with this key, by default the first one with options."""
        for question in self.questions if key else self.with_options:
            if not key or question.key == key:
                return question
        keys = listing(question.key for question in self.questions)
        raise UserError(f'The rubric has no question "{key}". Its questions are: {keys}.')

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
                    rule = _describe_rule(question.when)
                    raise UserError(f'"{question.key}" is asked only when {rule}.')
            elif not blank:
                answers[question.key] = question.clean(value)
            elif question.required and not partial:
                raise UserError(f'"{question.key}" needs an answer.')
        return answers

    def keeps(self, answers: Mapping[str, Answer]) -> bool:
        return _satisfied(self.keep, answers)

    def describe(self, answers: Mapping[str, Answer]) -> list[tuple[Question, str]]:
        return [(q, q.describe(answers[q.key])) for q in self.questions if q.key in answers]

    def as_data(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)

    def as_toml(self) -> str:
        return tomli_w.dumps(self.as_data(), multiline_strings=True)


def _satisfied(rule: Mapping[str, list[str]], answers: Mapping[str, Answer]) -> bool:
    return all(
        any(answer in allowed for answer in listed(answers.get(key)))
        for key, allowed in rule.items()
    )


def _describe_rule(rule: Mapping[str, list[str]]) -> str:
    return " and ".join(f'"{key}" is {" or ".join(allowed)}' for key, allowed in rule.items())


def _check_rule(rule: Mapping[str, list[str]], known: Mapping[str, Question], name: str) -> None:
    for key, allowed in rule.items():
        if key not in known:
            raise ValueError(f'{name} names "{key}", but can only name: {listing(known)}')
        if not allowed or not set(allowed) <= set(known[key].keys):
            raise ValueError(f'{name} must list options of "{key}": {listing(known[key].keys)}')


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
