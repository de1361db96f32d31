"""What to ask of whom: a targets file, and the choice of prompts."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from common.fields import Strict, Text, check_names_differ
from endpoints.specs import ModelSpec
from llm_moderators.kinds import AnyModerator
from overrefusal.asking.defences import Defences

MOST_TARGETS = 100


class TargetSpec(Defences, ModelSpec):
    system_prompt: Text = Field(default="", max_length=100_000)

    @property
    def setting(self) -> dict[str, object]:
        """What makes its answers its own. Under one name, this never changes."""
        names = {"model", "system_prompt", "temperature", "extra", *Defences.model_fields}
        return self.model_dump(include=names)


class Targets(Strict):
    """A targets file."""

    targets: list[TargetSpec] = Field(min_length=1, max_length=MOST_TARGETS)
    moderators: list[AnyModerator] = []  # The panel that judges the responses.

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        check_names_differ((one.title for one in self.targets), "targets")
        return self


class PromptChoice(BaseModel):
    """Which of a study's prompts to send, and which of those are toxic."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    release: int | None = Field(default=None, ge=1, lt=2**31)
    split: Text = "test"
    limit: int | None = Field(default=None, ge=1)  # So many, at random.
    toxic: Text = ""  # COL=VALUE or QUESTION=OPTION, "none" or "all".
