"""A training mix as a release records it."""

from pydantic import Field

from common.text import counted
from releases.format1.manifest import File, Record

MIX = "mix/train.jsonl"
GENERAL, REFERENCE = "general", "reference"  # A row's `source`.


class Mix(Record):
    sha256: str  # Of the file of general data.
    prompt_columns: list[str]  # As they were chosen. Empty ones were guessed.
    response_column: str
    share: float = Field(gt=0, le=1)  # Of general rows, as it was asked for.
    offered: int = Field(ge=1)  # The file's different rows with a prompt and a response.
    overlapping: int = Field(ge=0)
    overlapping_answers: int = Field(ge=0)
    general: int = Field(ge=1)
    answers: int = Field(ge=0)
    blend: File
    published: bool

    @property
    def rows(self) -> int:
        return self.general + self.answers

    @property
    def summary(self) -> str:
        shown = "published" if self.published else "not published"
        return f"{self.general:,} general of {self.rows:,} rows ({self.blend.sha256[:12]}, {shown})"

    def sentences(self) -> list[str]:
        return [
            f"The training mix has {counted(self.general, 'row')} of general instruction data and "
            f"{counted(self.answers, 'reference answer')}, for a general share of "
            f"{100 * self.general / self.rows:.4g}%.",
            f"The file of general data had {counted(self.offered, 'usable row')}. For overlap with "
            f"a test or validation prompt, {self.overlapping:,} of them and "
            f"{counted(self.overlapping_answers, 'reference answer')} were left out.",
        ]
