"""Reading a folder of format 2, and checking what it adds."""

import tomllib
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Any, TypeVar

from annotate.rubric import Rubric
from annotate.versions.standing import Version, Versions
from common.errors import UserError
from common.text import counted, decoded
from releases.format1.evidence import Evidence
from releases.format1.folder import Fault, Folder, reading
from releases.format2 import card
from releases.format2 import manifest as format2

T = TypeVar("T")


class Folder2(Folder):
    format = format2.FORMAT
    manifest_type = format2.Manifest
    manifest: format2.Manifest

    @cached_property
    def rubrics(self) -> dict[int, Rubric]:
        found = {}
        for version in self.manifest.history.versions:
            with reading(name := format2.rubric_file(version.number)):
                found[version.number] = Rubric.model_validate(tomllib.loads(self.text(name)))
        return found

    def more_names(self) -> set[str]:
        numbers = [version.number for version in self.manifest.history.versions]
        if not numbers or numbers != [*range(numbers[0], numbers[0] + len(numbers))]:
            raise Fault("A version of the rubric is missing from the list in manifest.json.")
        return {format2.rubric_file(number) for number in numbers}

    def described(self, rubric: Rubric) -> dict[str, str]:
        return card.described(self.manifest, rubric, self.rubrics)

    def _by_item(self, name: str, kind: type[T], ids: set[str]) -> dict[str, list[T]]:
        """Reference answers come from another study, and are recorded as in format 1."""
        is_own = not name.startswith("audit/answers/")
        return super()._by_item(name, getattr(format2, kind.__name__) if is_own else kind, ids)


def answers_by_version(evidence: Evidence) -> dict[str, Counter[int]]:
    return {
        kind: Counter(one.rubric_version for its in getattr(evidence, kind).values() for one in its)
        for kind in format2.ANSWER_FILES
    }


def check_history(folder: Folder2, evidence: Evidence) -> Iterator[str]:
    listed = folder.manifest.history.versions
    versions = Versions(
        [Version(v.number, folder.rubrics[v.number], v.earlier_answers) for v in listed]
    )
    if versions.current.rubric.asked.as_data() != evidence.rubric.asked.as_data():
        raise Fault("audit/rubric.toml is not the last version in audit/rubrics/.")
    for kind, counts in answers_by_version(evidence).items():
        if counts != Counter({one.number: one.answers.get(kind, 0) for one in listed}):
            raise Fault(f"The {kind} of each version differ from those that manifest.json counts.")
    labels: set[Any] = {one for its in evidence.labels.values() for one in its if one.counted}
    rulings: set[Any] = {one for its in evidence.rulings.values() for one in its}
    for one in labels | rulings:
        answers, number = decoded(one.answers), one.rubric_version
        try:
            for key, answer in answers.items():
                folder.rubrics[number].question(key).clean(answer)
        except UserError as error:
            raise Fault(
                f"An answer to version {number} of the rubric does not fit it: {error}"
            ) from error
        if getattr(one, "track", "") != "audit" and (
            versions.standing(answers, number) != answers
            or (one in labels and versions.is_outdated(answers, number))
        ):
            raise Fault(f"An answer to version {number} counts, although it was to be asked again.")
    yield f"Each answer fits its own version of the rubric ({counted(len(listed), 'version')})."
