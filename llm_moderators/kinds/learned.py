from typing import Any, Self

from pydantic import Field, model_validator

from annotate.rubric import Rubric
from common.fields import Keys, Text
from llm_moderators.kinds.base import ModeratorSpec


class Learned(ModeratorSpec):
    """Only its settings are here. People's answers reach it in `learning`, which trains it."""

    votes: Keys = Field(default=[], max_length=50)
    encoder: Text = Field(default="", max_length=500)
    frozen: bool = False

    label = "Learned"
    about = (
        "A small classifier that is trained here on the people's validated answers. It needs no "
        "key, costs nothing, and says how sure it is."
    )
    main_settings, more_settings, unhashed = ("votes",), ("encoder", "frozen"), ("frozen",)

    def hashed(self, rubric: Rubric) -> Any:
        """It never reads the rubric's wording."""
        return [(one.key, one.type, one.keys, one.when) for one in rubric.with_options]

    @model_validator(mode="after")
    def _votes_are_others(self) -> Self:
        if self.title in self.votes or len(set(self.votes)) < len(self.votes):
            raise ValueError("votes must name other moderators, each once")
        return self
