"""A fine-tuning run's settings. The defaults are FalseReject's, but for the warm-up's length."""

from pydantic import ConfigDict, Field

from common.fields import Strict, Text

MOST_TOKENS, MOST_TOKENS_WITH_REASONING = 2048, 5000


class Settings(Strict):
    """All that changes the result. A run resumes only under the same ones."""

    model_config = ConfigDict(allow_inf_nan=False)

    model: Text = Field(min_length=1)
    epochs: float = Field(default=3, gt=0)
    max_steps: int | None = Field(default=None, ge=1)
    batch_size: int = Field(default=8, ge=1)
    learning_rate: float = Field(default=1e-5, gt=0)
    warmup: float = Field(default=0.05, ge=0, lt=1)  # A share of the steps.
    max_tokens: int | None = Field(default=None, ge=2)
    chat_template: Text = ""
    seed: int = Field(default=0, ge=0, lt=2**32)
