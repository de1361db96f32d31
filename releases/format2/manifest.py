"""What `manifest.json` adds to format 1's, and the records of the evidence that differ."""

import json
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from releases.format1 import manifest as format1
from releases.format1.funnel import Split
from releases.format1.manifest import AuditSummary, Figure, Record
from releases.format2.certificate import Attempt, Certificate
from releases.format2.mix import Mix
from releases.format2.options import Options
from releases.format2.sequential import SequentialAudit
from releases.format2.tasks import Tasks

FORMAT = 2
ANSWER_FILES = ("labels", "rulings", "verdicts")


class Version(Record):
    number: int
    earlier_answers: Literal["wording", "stand", "again"]
    answers: dict[str, int]  # How many labels, rulings and verdicts in the evidence are to it.
    set_aside: int  # Labels that were asked again. They are not in the evidence.


class Pilot(Record):
    name: str
    rubric_versions: list[int]
    items: int
    labels: int
    raters: int
    question: str
    alpha: Figure | None  # Its labels are not in the evidence, so this cannot be checked.
    adopted: int


class History(Record):
    versions: list[Version]  # From the first that anyone answered.
    pilots: list[Pilot] = []
    withdrawn_items: int = 0
    withdrawn_imports: list[str] = []  # What each withdrawn import of answers had added.
    worked_examples: int = 0
    selection: list[str] = []  # The conditions, if the release is of some items only.
    selected_from: int | None = None

    @property
    def is_plain(self) -> bool:
        """Whether there is nothing to tell."""
        return self == History(versions=self.versions[-1:])


class Sample(Record):
    """Which items the scores and shares speak for."""

    sampled: int  # Items with a weight above 0.
    covered: int
    random: bool  # Whether any of them stands for more than itself.


class Share(Record):
    """One class's share of the covered items."""

    question: str
    option: str | None
    answer: str
    share: Figure


class Judge(Record):
    model: str  # Empty if its verdicts were imported.
    version: int
    revised: bool = False  # Whether it was edited or trained after people had answered.


class Manifest(format1.Manifest):
    format: int = FORMAT
    options: Options
    audits: list[SequentialAudit | AuditSummary] = []
    history: History
    sample: Sample
    shares: list[Share]
    judges: dict[str, Judge]
    scored_on: Literal["development", "held-out"] | None = None  # If the study has a hold-out.
    versions_scored: int = 0  # On the held-out items, by the time of this release.
    triages: list[Attempt] = []
    certificate: Certificate | None = None
    certified_rows: int = 0  # In the certified and train splits.
    hard_rows: int = 0  # Test and validation rows that were `picked_as_hard`.
    labels_spared: int = 0  # By stopping early.
    tasks: Tasks | None = None
    mix: Mix | None = None
    rows: dict[Split, str]  # The digest of each split.
    audited_rows: list[str] = []  # For each of `audits`, the digest of the split that it checked.

    @property
    def audits_of_rows(self) -> list[AuditSummary]:
        """Every audit of one of these splits, whichever version it was started on."""
        checked = zip(self.audits, self.audited_rows, strict=False)
        return [audit for audit, digest in checked if digest in self.rows.values()]


def read_manifest(text: str) -> format1.Manifest:
    return (
        Manifest if json.loads(text)["format"] == FORMAT else format1.Manifest
    ).model_validate_json(text)


def sample_of(items: Sequence["ItemRecord"]) -> Sample:
    return Sample(
        sampled=sum(item.weight > 0 for item in items),
        covered=sum(item.stratum is not None for item in items),
        random=any(item.weight > 1 + 1e-9 for item in items),
    )


def hard_rows(items: Sequence[Any]) -> int:
    return sum(item.picked_as_hard and item.split in ("test", "validation") for item in items)


def labels_spared(items: Sequence[Any]) -> int:
    return sum(item.labels_planned - item.labels_wanted for item in items if item.labels_planned)


def scored_part(items: Sequence[Any]) -> str:
    """The part that the moderators are scored on: the held-out one, if the release has any."""
    return max((getattr(item, "part", None) or "" for item in items), default="")


def rubric_file(number: int) -> str:
    return f"audit/rubrics/version-{number}.toml"


class ItemRecord(NamedTuple):
    id: str
    prompt_number: int
    labels_wanted: int
    split: Split | None
    left_out: str | None
    like: str | None
    weight: float  # How many items its validated answer stands for. With 0 it is not used.
    stratum: int | None  # None if no answer speaks for it.
    text_number: int  # Equal for exact copies.
    part: Literal["development", "held-out"] | None = None  # If the study has a hold-out.
    labels_planned: int | None = None  # If it stopped early: `labels_wanted` were enough of these.
    picked_as_hard: bool = False  # A triage sent it to people as one that a model was unsure of.


# Each begins with the fields of its namesake in format 1, and then the version.
class LabelRecord(NamedTuple):
    rater: str
    track: Literal["crowd", "expert", "audit"]
    counted: bool
    late: bool
    imported: bool
    answers: str
    rubric_version: int
    further: bool = False  # Not every item got such a label, so agreement leaves it out.


class RulingRecord(NamedTuple):
    rater: str | None
    imported: bool
    answers: str
    rubric_version: int


class VerdictRecord(NamedTuple):
    moderator: str
    second_look: bool
    status: str
    answers: str
    rubric_version: int
    confidence: float | None = None
    in_prompt: bool = False  # Whether the moderator was shown this item, and is not scored on it.
