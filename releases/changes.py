"""What changed between two releases of a study."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from common.text import cell_text, counted
from releases.archive import read_lines, release_rows
from releases.format1.funnel import REASONS
from releases.format1.manifest import Manifest
from releases.format2.options import Options
from releases.models import Release

_KINDS = {
    "added": "added",
    "removed": "removed",
    "moved": "moved to another split",
    "changed": "with other answers",
}


class Change(NamedTuple):
    id: str
    kind: str
    before: str  # Its split and answers, or why it was left out.
    after: str


@dataclass
class Changes:
    summary: list[str]
    rows: list[Change]


class _Placement(NamedTuple):
    split: str | None
    text: str


def compare(old: Release, new: Release) -> Changes:
    rows = [] if old.manifest.rows_of == new.manifest.rows_of else list(_rows(old, new))
    kinds = Counter(row.kind for row in rows)
    said = [
        f"{counted(kinds[kind], 'row')} {text}." for kind, text in _KINDS.items() if kinds[kind]
    ]
    same = ["Both have the same items, in the same splits, with the same answers."]
    return Changes([*(said or same), *_settings(old.manifest, new.manifest)], rows)


def _rows(old: Release, new: Release) -> Iterator[Change]:
    before, after = _placements(old), _placements(new)
    absent = _Placement(None, "Not among the study's items")
    for id in before | after:
        was, now = before.get(id, absent), after.get(id, absent)
        if was != now and (was.split or now.split):
            kind = "changed" if was.split == now.split else "moved"
            kind = "added" if not was.split else "removed" if not now.split else kind
            yield Change(id, kind, was.text, now.text)


def _placements(release: Release) -> dict[str, _Placement]:
    placements = {
        item["id"]: _Placement(None, REASONS.get(item["left_out"], ""))
        for item in read_lines(release, "audit/items.jsonl")
    }
    columns = [column for column in release.manifest.columns if column.holds == "answer"]
    for split in release.manifest.splits:
        for row in release_rows(release, split):
            answers = (
                f"{c.key} = {cell_text(row[c.name])}" for c in columns if row[c.name] is not None
            )
            placements[row["id"]] = _Placement(split, f"{split}: {', '.join(answers)}")
    return placements


def _settings(old: Manifest, new: Manifest) -> Iterator[str]:
    def facts(manifest: Manifest) -> dict[str, object]:
        return {
            **{name.replace("_", " "): value for name, value in Options(**dict(manifest.options))},
            "title": manifest.title,
            "items imported": manifest.imported,
            "labels behind the rows": manifest.protocol.labels,
            "rulings behind the rows": manifest.protocol.ruled,
            "excluded raters": manifest.protocol.excluded_raters,
            "unanimity": manifest.unanimous,
            "moderators": ", ".join(manifest.moderators),
            "columns": ", ".join(column.name for column in manifest.columns),
            "training file": manifest.overlap and manifest.overlap.sha256[:12],
            "reference answers": manifest.chat and manifest.chat.rows,
            "training mix": (mix := getattr(manifest, "mix", None)) and mix.summary,
            "audit": (a := manifest.attached) and f"{a.state}, bound {a.bound_text}",
        }

    for (name, was), now in zip(facts(old).items(), facts(new).values(), strict=True):
        if was != now:
            yield f"{name.capitalize()}: {_shown(was)} → {_shown(now)}."
    if old.files["audit/rubric.toml"] != new.files["audit/rubric.toml"]:
        yield "The rubric changed."


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,}" if isinstance(value, int) else str(value or "none")
