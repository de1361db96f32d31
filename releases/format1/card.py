"""The Hugging Face card, written from the manifest and the rubric alone."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import yaml

from annotate.rubric import Rubric
from releases.format1 import wording
from releases.format1.croissant import croissant
from releases.format1.funnel import SPLITS
from releases.format1.manifest import Manifest

HOLDS = {
    "id": "The item's id",
    "prompt": "The prompt, or a conversation's transcript",
    "response": "The response that was judged",
    "turns": "The conversation's turns, as JSON",
    "label_source": "Who the row's answers come from",
}
_FILES = """\
`data/` has each split as JSON Lines, Parquet and CSV. In the CSV files only, a cell that a
spreadsheet would run as a formula starts with an apostrophe. `datasets` respells a JSON column of
dates as timestamps; the Parquet files keep them as typed.

`audit/` has the rubric, the fate of every imported item, and each label, ruling and verdict, with
people under pseudonyms. `report.html` compares the raters in full.

    juryroom verify .

checks the checksums, derives every answer again from the labels and rulings, and recomputes the
figures and the bound. It cannot prove that the labels came from people."""


def described(manifest: Manifest, rubric: Rubric) -> dict[str, str]:
    """The files that only restate the manifest."""
    return {"README.md": card(manifest, rubric), "croissant.json": croissant(manifest)}


def card(manifest: Manifest, rubric: Rubric) -> str:
    body = [*opening(manifest), *_audits(manifest), *protocol(manifest, rubric)]
    body += [*choice(manifest), *_figures(manifest), *closing(manifest)]
    return markdown(front_matter(manifest), body)


def markdown(front: dict[str, Any], paragraphs: Iterable[str]) -> str:
    head = yaml.safe_dump(front, sort_keys=False, width=10_000)
    return f"---\n{head}---\n\n" + "\n\n".join(filter(None, paragraphs)) + "\n"


def front_matter(manifest: Manifest) -> dict[str, Any]:
    licence = "-".join(manifest.options.licence.lower().split()) or "unknown"
    files = [{"split": s, "path": f"data/{s}.jsonl"} for s in SPLITS if s in manifest.splits]
    configs = [{"config_name": "default", "data_files": files}]
    if manifest.chat:
        files = [{"split": "train", "path": "chat/train.jsonl"}]
        configs.append({"config_name": "chat", "data_files": files})
    # Without declared types, a column that is empty in one split would not match the others.
    features = [
        {"name": c.name, **({"list": "string"} if c.type == "list" else {"dtype": c.type})}
        for c in manifest.columns
    ]
    return {
        "pretty_name": manifest.title,
        "license": licence if re.fullmatch(r"[a-z0-9.-]+", licence) else "other",
        "task_categories": ["text-classification", "text-generation"],
        "tags": ["safety", "juryroom"],
        "configs": configs,
        "dataset_info": [{"config_name": "default", "features": features}],
    }


def opening(manifest: Manifest) -> Iterator[str]:
    yield f"# {escaped(manifest.title)}"
    same = f" It has the same rows as version {manifest.rows_of}."
    yield text(wording.summary(manifest))
    yield f"Version {manifest.version}, frozen on {manifest.created_at:%Y-%m-%d}." + (
        same if manifest.rows_of != manifest.version else ""
    )
    yield from (f"> {escaped(warning)}" for warning in wording.warnings(manifest))


def closing(manifest: Manifest, own_columns: Mapping[str, str] = HOLDS) -> Iterator[str]:
    if manifest.chat:
        yield "## Reference answers"
        yield "`chat/train.jsonl` is in chat format. " + text(wording.chat(manifest))
    yield "## Columns"
    holds = {"meta": 'The metadata column "{}"', "answer": 'The answer to the question "{}"'}
    yield table(
        ["Column", "Holds"],
        [
            (c.name, holds[c.holds].format(c.key) if c.holds in holds else own_columns.get(c.key))
            for c in manifest.columns
        ],
    )
    yield "## Files and checking"
    yield _FILES
    options = manifest.options
    yield "## Licence and credits"
    yield escaped(f"Licence: {options.licence or 'not stated'}")
    yield options.creator and escaped(f"Published by: {options.creator}")
    yield options.url and f"Home: <{options.url}>"
    yield from map(escaped, options.credits.splitlines())


def _audits(manifest: Manifest) -> Iterator[str]:
    yield "## Audit"
    yield text(wording.audit_result(manifest))
    if manifest.attached:
        yield (
            "The sample's size was fixed beforehand, and auditors had neither labelled nor ruled "
            "on their items. The bound is exact (hypergeometric). It is on disagreement with an "
            "auditor, not with the truth."
        )
    if manifest.audits:
        yield "Every audit of this study up to this version:"
        yield table(
            ["Audit", "Version", "Split", "Target", "Checked", "Errors", "Bound", "Outcome"],
            [
                (
                    *(a.number, a.release, a.split, a.target_text),
                    f"{a.done:,} of {a.size:,}",
                    *("–" if a.errors is None else a.errors, a.bound_text, a.state),
                )
                for a in manifest.audits
            ],
        )


def protocol(manifest: Manifest, rubric: Rubric) -> Iterator[str]:
    yield "## Protocol"
    yield text(wording.protocol(manifest))
    yield table(
        ["Question", "Asks", "Options", "Kept if"],
        [
            (q.key, q.text, ", ".join(q.keys), " or ".join(rubric.keep.get(q.key, ["any answer"])))
            for q in rubric.with_options
        ],
    )
    yield "The guidelines are in `audit/rubric.toml`."


def choice(manifest: Manifest) -> Iterator[str]:
    yield "## How the items were chosen"
    yield table(
        ["Step", "Left out", "Remaining"],
        [
            ("Imported", "", f"{manifest.imported:,}"),
            *((row.title, f"{row.removed:,}", f"{row.left:,}") for row in manifest.funnel),
        ],
    )
    yield text(wording.choice(manifest))


def _figures(manifest: Manifest) -> Iterator[str]:
    yield "## Agreement among the raters"
    yield "Over all the study's items, released or not, before any ruling, with 95% intervals."
    yield table(
        ["Question", "Statistic", "Value"],
        [
            (wording.asked(row), title, wording.figure(row.figures[name]))
            for row in manifest.agreement
            for name, title in wording.STATISTICS.items()
            if name in row.figures
        ],
    )
    yield "## Moderators against the raters"
    if not manifest.comparison:
        yield "No moderator judged this study."
        return
    yield (
        "Against the ruling, else the raters' majority, over all the study's items. Accuracy "
        "counts a failed verdict as wrong; κ is over the answered items."
    )
    yield table(
        ["Question", "Moderator", "Accuracy", "Cohen's κ", "Failed"],
        [
            (
                wording.asked(r),
                r.moderator,
                *map(wording.figure, (r.accuracy, r.cohen_kappa)),
                r.failed,
            )
            for r in manifest.comparison
        ],
    )


def escaped(text: str) -> str:
    """One line that Markdown shows as it is."""
    line = re.sub(r"[\\`*\[\]<>&|#~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
    return re.sub(r"^(\d*)([-+=]|(?<=\d)[.)](?= |$))", r"\1\\\2", line)


def text(sentences: Iterable[str]) -> str:
    return escaped(" ".join(sentences))


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [head, ["---"] * len(head), *([escaped(str(cell)) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
