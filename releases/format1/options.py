"""What a researcher chooses for a release."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from common.fields import Text

Count = Annotated[int, Field(ge=1, le=10**9)]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    size: Count | None = None
    balance_by: Text = ""
    seed: int = Field(0, ge=0, le=2**53 - 1)
    near_duplicates: bool = False
    similarity: float = Field(0.7, ge=0.5, le=1)
    model_column: Text = ""
    overlap_column: Text = ""
    validation: Count | None = None
    train: bool = False
    answers_from: Text = ""
    reasoning: bool = False
    leave_out: list[Text] = []
    publish: list[Text] = []  # Columns that seem to name people, and do not.

    title: Text = Field("", max_length=200)
    licence: Text = Field("", max_length=100)
    creator: Text = Field("", max_length=200)
    url: Text = Field("", max_length=500, pattern=r"^(https?://[^\s<>]+)?$")
    credits: Text = Field("", max_length=10_000)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.reasoning and not self.answers_from:
            raise ValueError("reasoning comes with reference answers, so name their study too")
        if self.balance_by in self.leave_out:
            raise ValueError(f'"{self.balance_by}" cannot be both balanced by and left out')
        return self
