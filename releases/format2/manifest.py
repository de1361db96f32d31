"""What `manifest.json` says of a study's history, and the records that carry a version."""

import json
from typing import Literal, NamedTuple

from releases.format1 import manifest as format1
from releases.format1.manifest import Figure, Record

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
        """Whether there is nothing to tell, so that format 1 says it all."""
        return self == History(versions=self.versions[-1:])


class Manifest(format1.Manifest):
    format: int = FORMAT
    history: History


def read_manifest(text: str) -> format1.Manifest:
    return (
        Manifest if json.loads(text)["format"] == FORMAT else format1.Manifest
    ).model_validate_json(text)


def rubric_file(number: int) -> str:
    return f"audit/rubrics/version-{number}.toml"


# Each has the fields of its namesake in format 1, and then the version.
class LabelRecord(NamedTuple):
    rater: str
    track: Literal["crowd", "expert", "audit"]
    counted: bool
    late: bool
    imported: bool
    answers: str
    rubric_version: int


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
