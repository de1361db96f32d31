"""What format 2 says of rows: how many labels each has, and which splits hold the same ones."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic_core import to_json

from annotate.majority import contradict
from annotate.questions.base import Answers
from annotate.rubric import Rubric
from releases.format1.manifest import Column

COUNTS = {
    "n_labels": "How many people's labels count for this item",
    "n_agreeing": "How many of those give the row's answers",
}


def count_columns(columns: Sequence[Column]) -> list[Column]:
    """They come last, and give way to any column that has their name."""
    taken, found = {column.name for column in columns}, []
    for key in COUNTS:
        name = key
        while name in taken:
            name += "_"
        found.append(Column(name=name, holds="item", key=key, type="int64"))
    return found


def label_counts(rubric: Rubric, answers: Answers, labels: Sequence[Answers]) -> dict[str, int]:
    agreeing = sum(not contradict(rubric, answers, label) for label in labels)
    return {"n_labels": len(labels), "n_agreeing": agreeing}


def row_mark(row: Mapping[str, Any], columns: Sequence[Column]) -> bytes:
    """Of what an audit checks: the text and the answers. Ids and metadata make no difference."""
    answers = sorted(
        (c.key, row[c.name]) for c in columns if c.holds == "answer" and row[c.name] is not None
    )
    return hashlib.sha256(to_json([row["prompt"], row.get("response"), answers])).digest()


def split_digest(marks: Iterable[bytes]) -> str:
    """The same for the same rows in any order."""
    return hashlib.sha256(b"".join(sorted(marks))).hexdigest()
