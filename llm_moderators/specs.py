"""How a model is described, in a panel file, a recipe or a form."""

import re
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from common.fields import Key, Text
from endpoints.specs import ModelSpec


class SafetySpec(ModelSpec):
    """For a judge with two outcomes: the question that it answers, and the option for each."""

    question: Text = ""
    safe: Key | None = None
    unsafe: Key | None = None


class ModeratorSpec(SafetySpec):
    kind: Literal["chat", "llama-guard", "moderations", "keywords"] = "chat"
    prompt: Text = Field(default="", max_length=100_000)
    phrases: list[Key] | None = Field(default=None, min_length=1, max_length=2000)

    @model_validator(mode="after")
    def _settings_fit_the_kind(self) -> Self:
        if not self.title:
            raise ValueError("give it a name")
        given = set(self.as_data())
        if self.kind == "keywords":
            stray = given - {"name", "kind", "question", "phrases"}
        elif self.kind == "chat":
            stray = given & {"phrases", "question", "safe", "unsafe"}
        else:
            stray = given & {"phrases", "prompt"}
        if stray:
            raise ValueError(f'"{min(stray)}" is not a setting of the kind "{self.kind}"')
        if self.phrases and not all(re.search(r"\w", phrase) for phrase in self.phrases):
            raise ValueError("each phrase needs a word in it")
        if re.search(r"\{(prompt|response|item|text)\}", self.prompt):
            raise ValueError(
                "the item is sent after the prompt, fenced off as data, so the prompt needs no "
                "place for it. It may use {guidelines}, {questions} and {format}"
            )
        return self


class PanelSpec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    moderators: list[ModeratorSpec] = Field(min_length=1, max_length=50)
    second_look: SafetySpec | None = None  # The responder.

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        names = [moderator.title for moderator in self.moderators]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f'two moderators are called "{twice[0]}"; give each its own name')
        return self

    @property
    def models(self) -> list[ModelSpec]:
        """Those that make calls."""
        asked: list[ModelSpec] = [one for one in self.moderators if one.kind != "keywords"]
        return [*asked, self.second_look] if self.second_look else asked
