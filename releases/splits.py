"""Writing a release's rows."""

from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from common.db import as_text, chunks
from common.text import decoded
from releases.contents import Contents
from releases.format1.data_files import SplitWriter, json_line, make_row
from releases.format1.evidence import Evidence
from releases.format1.funnel import Split
from releases.format2.rows import label_counts, row_mark, split_digest


def write_splits(folder: Path, contents: Contents, evidence: Evidence) -> dict[Split, str]:
    """Write `data/` and the rows' lineage, and give each split's digest."""
    study, columns = contents.study, contents.columns
    chosen = {one.pk: (one, one.split) for one in contents.candidates if one.split}
    splits = contents.splits
    fields: list[Any] = ["pk", "prompt", "response", "turns", as_text("meta"), "lineage"]
    items = study.items().order_by("number").values_list(*fields).iterator(1000)

    @cache
    def counts(answers: str, *labels: str) -> dict[str, int]:
        return label_counts(study.rubric, decoded(answers), [*map(decoded, labels)])

    marks: dict[Split, list[bytes]] = {split: [] for split in splits}
    (folder / "data").mkdir()
    (folder / "audit").mkdir()
    with ExitStack() as stack:
        writers = {
            split: stack.enter_context(SplitWriter(folder, split, columns)) for split in splits
        }
        path = folder / "audit/lineage.jsonl"
        lineages = stack.enter_context(path.open("w", encoding="utf-8", newline=""))
        for chunk in chunks((row for row in items if row[0] in chosen), 4000):
            rows: dict[Split, list[Any]] = {split: [] for split in splits}
            for pk, prompt, response, turns, meta, lineage in chunk:
                one, split = chosen[pk]
                item = {"id": one.key, "prompt": prompt, "response": response, "turns": turns}
                item["label_source"] = evidence.source_of(one.key, split, simulated=study.simulated)
                labels = (label.answers for label in evidence.counted(one.key))
                item |= counts(to_json(one.answers).decode(), *labels)
                row = make_row(columns, item=item, meta=from_json(meta), answer=one.answers)
                rows[split].append(row)
                marks[split].append(row_mark(row, columns))
                if lineage:
                    lineages.write(json_line({"id": one.key, "lineage": lineage}))
            for split, batch in rows.items():
                if batch:
                    writers[split].write(batch)
    return {split: split_digest(its) for split, its in marks.items()}
