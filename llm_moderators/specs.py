"""A panel file."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from endpoints.specs import ModelSpec
from llm_moderators.kinds import AnyModerator
from llm_moderators.kinds.base import CallingKind
from llm_moderators.kinds.two_outcomes import SafetySpec


class PanelSpec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    moderators: list[AnyModerator] = Field(min_length=1, max_length=50)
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
        asked: list[ModelSpec] = [one for one in self.moderators if isinstance(one, CallingKind)]
        return [*asked, self.second_look] if self.second_look else asked
