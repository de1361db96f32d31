"""`manifest.json`: everything that a release claims, from which its card is written."""

import hashlib
import os
from datetime import datetime
from typing import IO, Literal

from pydantic import BaseModel, ConfigDict, Field

from releases.format1.funnel import SPLITS, FunnelRow, Split, funnel_rows
from releases.format1.options import Options

FORMAT = 1
MANIFEST = "manifest.json"

ColumnType = Literal["string", "int64", "float64", "bool", "list"]
AuditState = Literal["unfinished", "abandoned", "void", "passed", "failed"]


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Column(Record):
    name: str
    holds: Literal["item", "meta", "answer"]
    key: str  # Its name in the study, which differs where two columns would share one.
    type: ColumnType


class File(Record):
    bytes: int
    sha256: str


class Figure(Record):
    value: float | None
    low: float | None
    high: float | None
    n: int
    undefined: str | None


class Agreement(Record):
    question: str
    option: str | None  # A multiple choice is scored option by option.
    figures: dict[str, Figure]


class Comparison(Record):
    question: str
    option: str | None
    moderator: str
    failed: int
    accuracy: Figure
    cohen_kappa: Figure


class Protocol(Record):
    """Counts of the evidence behind the test and validation splits."""

    raters: int
    labels: int
    imported_labels: int
    fewest_labels: int
    most_labels: int
    ruled: int
    imported_rulings: int
    excluded_raters: int


class AuditSummary(Record):
    number: int
    release: int  # The version whose rows were sampled.
    split: Split
    population: int = Field(ge=1, le=10**9)
    size: int = Field(ge=1, le=10**9)
    target: float = Field(gt=0, lt=1)
    seed: int
    state: AuditState
    done: int
    errors: int | None = Field(ge=0)  # Skips included. None while it is unfinished.
    skips: int
    by_insiders: int  # Labels by researchers and adjudicators, who can look answers up.
    shown_columns: list[str]
    most_wrong: int | None  # None unless it passed or failed.

    @property
    def bound(self) -> float | None:
        return None if self.most_wrong is None else self.most_wrong / self.population

    @property
    def bound_text(self) -> str:
        """Rounded up, as a bound must be."""
        if self.most_wrong is None:
            return "–"
        return percent(-(-self.most_wrong * 10_000 // self.population) / 10_000)

    @property
    def target_text(self) -> str:
        return percent(self.target)


class Chat(Record):
    study: str
    simulated: bool
    unanimous: bool
    validated: int
    unreviewed: int
    left_out: dict[str, int]

    @property
    def rows(self) -> int:
        return self.validated + self.unreviewed


class Overlap(Record):
    sha256: str
    texts: int


class Counts(Record):
    imported: int
    left_out: dict[str, int]  # Of the test and validation splits; `train` is drawn from these.
    splits: dict[Split, int]
    chat: Chat | None

    @property
    def funnel(self) -> list[FunnelRow]:
        return funnel_rows(self.imported, self.left_out)

    @property
    def sizes(self) -> list[tuple[Split, int]]:
        return [(split, self.splits[split]) for split in SPLITS if split in self.splits]

    @property
    def validated(self) -> int:
        return self.imported - sum(self.left_out.values())


class Manifest(Counts):
    format: int = FORMAT
    juryroom: str
    study: str
    title: str
    version: int
    rows_of: int  # The version that first had these rows; an audit's result repeats them.
    created_at: datetime
    simulated: bool
    caveats: list[str]
    sample_notes: list[str]  # What the report's estimates for the whole study rest on.
    content_warning: str
    unanimous: bool
    shown_columns: list[str]
    options: Options
    overlap: Overlap | None
    columns: list[Column]

    protocol: Protocol
    moderators: list[str]
    agreement: list[Agreement]
    comparison: list[Comparison]

    audit: int | None = None  # The number of the audit that is attached to this version.
    audits: list[AuditSummary] = []
    files: dict[str, File] = {}

    @property
    def attached(self) -> AuditSummary | None:
        return next((audit for audit in self.audits if audit.number == self.audit), None)


def percent(share: float) -> str:
    return f"{share * 100:.6g}%"


def label_source(*, validated: bool, simulated: bool, written: bool = False) -> str:
    """What each row says of itself. `written` is for a model's reference answer."""
    if not validated:
        source = "unreviewed model-written text" if written else "model-labelled"
        return f"{source} (simulated)" if simulated else source
    source = "validated by simulated raters" if simulated else "human-validated"
    return f"model-written, {source}" if written else source


def checksum(file: IO[bytes]) -> File:
    digest = hashlib.file_digest(file, "sha256")  # type: ignore[arg-type]
    return File(bytes=file.seek(0, os.SEEK_END), sha256=digest.hexdigest())
