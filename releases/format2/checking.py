"""Reading a folder of format 2, and checking what it adds."""

import math
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from typing import Any, TypeVar

from annotate.majority import is_decided
from annotate.rubric import Rubric
from annotate.versions.standing import Version, Versions
from common.errors import UserError
from common.text import counted, decoded
from releases.format1.audit_sample import SAMPLE, Check
from releases.format1.check_answers import check_evidence, derived
from releases.format1.evidence import Evidence
from releases.format1.folder import Fault, Folder, reading
from releases.format1.manifest import AuditSummary, Column
from releases.format2 import card, sequential, tasks
from releases.format2 import manifest as format2
from releases.format2.certificate import PLACEMENTS
from releases.format2.check_certificate import read_certificate
from releases.format2.manifest import scored_part
from releases.format2.mix import MIX
from releases.format2.rows import COUNTS, count_columns, label_counts, row_mark, split_digest

T = TypeVar("T")
MOST_PLANNED = 1000  # No study asks for more labels an item.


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
        placements = {PLACEMENTS} if self.manifest.certificate else set()
        with_tasks = set(tasks.NAMES if self.manifest.tasks else ())
        mix = {MIX} if self.manifest.mix and self.manifest.mix.published else set()
        return {format2.rubric_file(number) for number in numbers} | placements | with_tasks | mix

    def evidence(self, place: str, *, unanimous: bool) -> Evidence:
        evidence = super().evidence(place, unanimous=unanimous)
        if place == "audit":
            if self.manifest.certificate:  # It is worked out from the labels.
                check_evidence(evidence)
            read_certificate(self, self.manifest, evidence)
        return evidence

    def more_columns(self, columns: list[Column]) -> list[Column]:
        return count_columns(columns)

    def item_type(self, place: str) -> type[Any]:
        return format2.ItemRecord if place == "audit" else super().item_type(place)

    def asked_in_chat(self, row: Mapping[str, Any]) -> list[str]:
        return [turn["content"] for turn in row["messages"] if turn["role"] == "user"]

    def outcome_of(self, audit: AuditSummary) -> AuditSummary:
        if isinstance(audit, sequential.SequentialAudit):
            return sequential.with_outcome(audit, audit.error_places)
        return super().outcome_of(audit)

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
    current = versions.current.rubric
    if folder.manifest.options.keep_all:
        current = current.model_copy(update={"keep": {}})
    if current.asked.as_data() != evidence.rubric.asked.as_data():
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


def check_rows(folder: Folder2, evidence: Evidence) -> Iterator[str]:
    """After format 1's checks, which hold each row's answers to the evidence."""
    manifest = folder.manifest
    counts = {column.key: column.name for column in manifest.columns[-len(COUNTS) :]}
    answers = [column for column in manifest.columns if column.holds == "answer"]
    digests = {}
    for split in manifest.splits:
        marks = []
        for row in folder.lines(f"data/{split}.jsonl", dict):
            given = {c.key: row[c.name] for c in answers if row[c.name] is not None}
            labels = [decoded(label.answers) for label in evidence.counted(row["id"])]
            due = label_counts(evidence.rubric, given, labels)
            if any(row[name] != due[key] for key, name in counts.items()):
                raise Fault(f'In data/{split}.jsonl, the row "{row["id"]}" miscounts its labels.')
            marks.append(row_mark(row, manifest.columns))
        digests[split] = split_digest(marks)
    if digests != manifest.rows or len(manifest.audited_rows) != len(manifest.audits):
        raise Fault("The digests of the rows in manifest.json are not those of the data.")
    for audit in manifest.audits:
        if audit.release == manifest.rows_of and audit not in manifest.audits_of_rows:
            raise Fault(f"Audit {audit.number} is of these rows, and manifest.json denies it.")
    if scored_part(evidence.items) != (manifest.scored_on or ""):
        raise Fault("manifest.json misstates the part that the moderators are scored on.")
    _check_weights(manifest, evidence)
    _check_independence(folder, evidence)
    _check_error_places(folder, evidence)
    yield "Each row's counts of labels are right, and the weights add up to the covered items."


def check_tasks(folder: Folder2) -> Iterator[str]:
    """People run these files, so they must be exactly those that the manifest gives."""
    if not (manifest := folder.manifest).tasks:
        return
    rows = folder.lines("data/test.jsonl", dict)
    with reading("tasks/"):
        due = tasks.files(manifest.study, manifest.tasks, manifest.columns, rows)
    for name, text in due.items():
        if folder.text(name) != text:
            raise Fault(f"{name} is not what manifest.json and the test split give.")
    yield "The evaluation tasks hold the test split, and no code but Juryroom's own."
    if manifest.tasks.judge:
        yield "The judge's accuracy comes from another study, and cannot be checked from here."


def check_early_stops(manifest: format2.Manifest, evidence: Evidence) -> Iterator[str]:
    items: list[Any] = evidence.items
    if format2.labels_spared(items) != manifest.labels_spared:
        raise Fault("manifest.json miscounts the labels that stopping early spared.")

    @cache
    def could_stop(planned: int, *labels: str) -> bool:
        votes = [*map(decoded, labels)]
        return len(votes) < planned and is_decided(
            evidence.rubric, votes, wanted=planned, unanimous=evidence.unanimous
        )

    for item in items:
        if item.labels_planned and not (
            item.labels_planned <= MOST_PLANNED
            and could_stop(item.labels_planned, *(one.answers for one in evidence.counted(item.id)))
        ):
            raise Fault(f'The item "{item.id}" stopped early, but more labels could change it.')
    if manifest.labels_spared:
        yield "No item stopped early while more labels could have changed its answers."


def _check_weights(manifest: format2.Manifest, evidence: Evidence) -> None:
    items: list[Any] = evidence.items
    covered = [item.weight for item in items if item.stratum is not None]
    if (
        format2.sample_of(items) != manifest.sample
        or any(0 < item.weight < 1 - 1e-9 for item in items)
        or any(not 0 <= (item.stratum or 0) < len(items) for item in items)
        or not math.isclose(sum(covered), len(covered))
        or sum(map(bool, covered)) != manifest.sample.sampled
    ):
        raise Fault("The weights in audit/items.jsonl do not fit the items or manifest.json.")


def _check_independence(folder: Folder2, evidence: Evidence) -> None:
    if not folder.manifest.attached:
        return
    items: list[Any] = evidence.items
    text_of = {item.id: item.text_number for item in items}
    answers: list[dict[str, list[Any]]] = [evidence.labels, evidence.rulings]
    seen = {(text_of[id], one.rater) for by in answers for id, its in by.items() for one in its}
    for check in folder.lines(SAMPLE, Check.model_validate):
        if not check.skipped and (text_of[check.id], check.rater) in seen:
            raise Fault(f'The auditor of "{check.id}" had labelled or ruled on a copy of it.')


def _check_error_places(folder: Folder2, evidence: Evidence) -> None:
    if not (isinstance(audit := folder.manifest.attached, sequential.SequentialAudit)):
        return
    items = {item.id: item for item in evidence.items}
    places = [
        place
        for place, check in enumerate(folder.lines(SAMPLE, Check.model_validate))
        if check.is_error(evidence.rubric, derived(evidence, items[check.id]))
    ]
    if audit.state != "void" and places != audit.error_places:
        raise Fault(f"The errors in {SAMPLE} are not where manifest.json has them.")
