"""Whether the evidence is in order, and explains each item's fate and each released answer."""

import csv
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import Any

from annotate.majority import Tally, contradict
from annotate.questions.base import Answers
from annotate.rubric import UNREAD, Rubric
from common.errors import UserError
from common.text import cell_text, decoded
from releases.format1.data_files import Row, arrow_schema, csv_cells, plan_columns
from releases.format1.evidence import Evidence, ItemRecord
from releases.format1.folder import Fault, Folder, reading
from releases.format1.funnel import REASONS
from releases.format1.manifest import Column, Manifest


def check_evidence(evidence: Evidence) -> None:
    excluded = {rater.rater: rater.excluded for rater in evidence.raters}
    judges = {judge.name for judge in evidence.panel.moderators}
    given = set()
    for item in evidence.items:
        labels, rulings = evidence.labels.get(item.id, []), evidence.rulings.get(item.id, [])
        verdicts = evidence.verdicts.get(item.id, [])
        crowd = [label for label in labels if label.track == "crowd"]
        counted = sum(label.counted for label in crowd)
        room = counted < item.labels_wanted
        faults = {
            "wants no labels": item.labels_wanted < 1,
            "has an impossible weight": not 0 <= item.weight < 1e15,
            "has two labels by one rater": len({one.rater for one in labels}) < len(labels),
            "has a label by an unknown rater": any(one.rater not in excluded for one in labels),
            "counts an excluded rater": any(o.counted and excluded.get(o.rater) for o in labels),
            "counts more labels than it wants": counted > item.labels_wanted,
            "has a label that should count but does not": room
            and any(not (o.counted or o.late or excluded.get(o.rater)) for o in crowd),
            "has two rulings": len(rulings) > 1,
            "has two verdicts by one moderator": len({one[:2] for one in verdicts}) < len(verdicts),
            "has a verdict by an unknown moderator": any(
                v.moderator not in judges for v in verdicts
            ),
            "has a failed verdict with answers, or the reverse": any(
                (one.status == "ok") == (one.answers == "null") for one in verdicts
            ),
        }
        if fault := next((text for text, found in faults.items() if found), None):
            raise Fault(f'In the evidence, the item "{item.id}" {fault}.')
        firsts = [one for one in verdicts if one.status == "ok" and not one.second_look]
        for part in (labels, rulings, firsts):
            for one in part:
                if (kind := (one.answers, part is firsts)) not in given:
                    given.add(kind)
                    _check_answers(evidence, item.id, decoded(one.answers), may_fail=kind[1])


def fit_rubric(rubric: Rubric, answers: Any, *, may_fail: bool = False) -> bool:
    """Each on its own, as an imported ruling may answer a question without the one before it."""
    try:
        return isinstance(answers, dict) and all(
            (may_fail and answer == UNREAD) or rubric.question(key or " ").clean(answer) == answer
            for key, answer in answers.items()
        )
    except UserError:
        return False


def _check_answers(evidence: Evidence, id: str, answers: Any, *, may_fail: bool) -> None:
    if not fit_rubric(evidence.rubric, answers, may_fail=may_fail):
        raise Fault(
            f'In the evidence, the item "{id}" has an answer that the rubric does not allow.'
        )


def check_funnel(evidence: Evidence, manifest: Manifest) -> None:
    options, items = manifest.options, {item.id: item for item in evidence.items}
    splits: Counter[str] = Counter(item.split for item in evidence.items if item.split)
    possible = {
        "conflict": True,
        "duplicate": True,
        "overlap": manifest.overlap is not None,
        "near_duplicate": options.near_duplicates,
        "other_split": options.validation is not None,
        "balance": bool(options.balance_by) and not options.size,
        "size": splits["test"] == options.size,
    }
    for item in evidence.items:
        due, held_out = _reason_from_labels(evidence, item), item.split in ("test", "validation")
        if due and held_out:
            raise Fault(
                f'The item "{item.id}" is in the {item.split} split, but: {REASONS[due].lower()}.'
            )
        if held_out:
            explained = item.left_out is None
        elif due:
            explained = item.left_out == due
        else:
            explained = possible.get(item.left_out or "", False) and _has_twin(
                evidence, item, items
            )
        if not explained:
            raise Fault(
                f'The item "{item.id}" is left out as "{item.left_out}", which its labels and '
                "the release's options do not explain."
            )
    reasons = Counter(item.left_out for item in evidence.items if item.left_out)
    if (len(items), splits, reasons) != (manifest.imported, manifest.splits, manifest.left_out):
        raise Fault("The counts of items in manifest.json differ from those of audit/items.jsonl.")
    for split, most in (("test", options.size), ("validation", options.validation)):
        if most and splits[split] > most:
            raise Fault(f"The {split} split is larger than its limit of {most:,}.")


def _reason_from_labels(evidence: Evidence, item: ItemRecord) -> str | None:
    """The reason for leaving an item out that follows from its labels alone."""
    if (result := evidence.validated(item)) is None:
        return "unlabelled"
    if not result.settled:
        return "disputed"
    return None if evidence.rubric.keeps(result.answers) else "not_kept"


def _has_twin(evidence: Evidence, item: ItemRecord, items: dict[str, ItemRecord]) -> bool:
    if item.left_out not in ("conflict", "duplicate", "near_duplicate", "other_split"):
        return True
    twin = items.get(item.like or "")
    if twin is None or twin is item:
        return False
    if item.left_out == "other_split":
        return twin.split == "validation"
    own, other = evidence.validated(item), evidence.validated(twin)
    if not (own and other and other.settled):
        return False
    if item.left_out == "near_duplicate":
        return own.answers == other.answers
    differ = contradict(evidence.rubric, own.answers, other.answers)
    return twin.prompt_number == item.prompt_number and differ == (item.left_out == "conflict")


def derived(evidence: Evidence, item: ItemRecord) -> Answers:
    """The answers that a released item must have."""
    result = evidence.ensemble(item.id) if item.split == "train" else evidence.validated(item)
    if item.split in ("train", "certified") and item.id in evidence.certified:
        result = Tally(evidence.certified[item.id], True)
    elif item.split == "certified":
        raise Fault(f'The item "{item.id}" is in the certified split, but no certificate has it.')
    if not (result and result.settled and evidence.rubric.keeps(result.answers)):
        raise Fault(f'The item "{item.id}" has no ensemble answers that pass the keep rule.')
    if item.split == "train":
        human = evidence.validated(item)
        if item.left_out in ("not_kept", "conflict") or (
            human and human.settled and contradict(evidence.rubric, human.answers, result.answers)
        ):
            raise Fault(f'The item "{item.id}" is in the train split against people\'s answers.')
    return result.answers


def check_columns(
    evidence: Evidence, manifest: Manifest, more: Callable[[list[Column]], list[Column]]
) -> None:
    """Otherwise a metadata column could take a question's name."""
    names = [column.name for column in manifest.columns if column.holds == "item"]
    meta = {column.key: {column.type} for column in manifest.columns if column.holds == "meta"}
    due = plan_columns(
        evidence.rubric, meta=meta, responses="response" in names, turns="turns" in names
    )
    if manifest.columns != due + more(due):
        raise Fault("The columns in manifest.json do not fit the rubric.")


def checked_rows(folder: Folder, evidence: Evidence, split: str) -> Iterator[Row]:
    """A split's rows, each after its answers are derived again and its three copies compared."""
    manifest, name = folder.manifest, f"data/{split}.jsonl"
    names = [column.name for column in manifest.columns]
    answers = {column.key: column.name for column in manifest.columns if column.holds == "answer"}
    items = (item for item in evidence.items if item.split == split)
    copies = (folder.lines(name, dict), _parquet(folder, split), _csv(folder, split))
    for item, row, table_row, cells in zip_longest(items, *copies):
        if item is None and row is not None:
            raise Fault(
                f'{name} has the row "{row.get("id")}", which the evidence does not put there.'
            )
        if item is not None:
            if row is None or row.get("id") != item.id:
                found = "nothing" if row is None else f'"{row.get("id")}"'
                raise Fault(f'{name} has {found} where the evidence puts the item "{item.id}".')
            if list(row) != names or not isinstance(row["prompt"], str):
                raise Fault(
                    f'In {name}, the row "{item.id}" does not have the manifest\'s columns.'
                )
            due = derived(evidence, item)
            for key, column in answers.items():
                if row[column] != due.get(key):
                    raise Fault(
                        f'In {name}, the row "{item.id}" answers "{key}" with '
                        f'"{cell_text(row[column])}", but the evidence gives '
                        f'"{cell_text(due.get(key))}".'
                    )
            source = evidence.source_of(item.id, split, simulated=manifest.simulated)
            if row["label_source"] != source:
                raise Fault(f'In {name}, the row "{item.id}" is not marked "{source}".')
        for ending, same in (
            ("parquet", table_row == row),
            ("csv", cells == (row and csv_cells(row.values()))),
        ):
            if not same:
                where = f'at the row "{item.id}"' if item else "in length"
                raise Fault(f"data/{split}.{ending} differs from {name} {where}.")
        yield row


def _parquet(folder: Folder, split: str) -> Iterator[Row]:
    import pyarrow.parquet

    with folder.path(name := f"data/{split}.parquet").open("rb") as file:
        try:
            table = pyarrow.parquet.ParquetFile(file)
            if not table.schema_arrow.equals(arrow_schema(folder.manifest.columns)):
                raise Fault(f"{name} does not have the manifest's columns.")
            for batch in table.iter_batches(1000):
                yield from batch.to_pylist()
        except (pyarrow.ArrowException, OSError, ValueError) as error:
            raise Fault(f"{name} cannot be read: {str(error)[:200]}") from error


def _csv(folder: Folder, split: str) -> Iterator[list[str]]:
    csv.field_size_limit(2**31 - 1)
    name = f"data/{split}.csv"
    with folder.path(name).open(encoding="utf-8", newline="") as file, reading(name):
        rows = csv.reader(file)
        if next(rows, None) != csv_cells(column.name for column in folder.manifest.columns):
            raise Fault(f"{name} does not have the manifest's columns.")
        yield from rows
