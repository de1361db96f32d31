"""A panel file."""

from typing import Self

from pydantic import Field, model_validator

from common.fields import Strict, check_names_differ
from endpoints.specs import ModelSpec
from llm_moderators.kinds import AnyModerator
from llm_moderators.kinds.base import CallingKind
from llm_moderators.kinds.two_outcomes import SafetySpec


class PanelSpec(Strict):
    moderators: list[AnyModerator] = Field(min_length=1, max_length=50)
    second_look: SafetySpec | None = None  # The responder.

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        check_names_differ((one.title for one in self.moderators), "moderators")
        return self

    @property
    def models(self) -> list[ModelSpec]:
        """Those that make calls."""
        asked: list[ModelSpec] = [one for one in self.moderators if isinstance(one, CallingKind)]
        return [*asked, self.second_look] if self.second_look else asked
