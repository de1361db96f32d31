"""The rows that a release gives to train on."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from common.errors import UserError
from releases.format1.check_release import CHAT
from releases.format1.folder import reading
from releases.format1.manifest import MANIFEST, Manifest
from releases.format2.manifest import read_manifest
from releases.format2.mix import MIX, Mix
from releases.mixing import beside, blend_again, sha256_of


@dataclass(frozen=True)
class TrainingData:
    manifest: Manifest
    manifest_sha256: str
    mix: Mix | None
    sha256: str
    rows: list[dict[str, Any]]  # As TRL's prompts and completions, so that only answers are learnt.


def training_data(release: Path, general: Path | None = None) -> TrainingData:
    """Its mix, or its reference answers if it has none. `general` is the file to blend again."""
    if not (release / MANIFEST).is_file():
        raise UserError(f"{release} has no {MANIFEST}. Name the folder that `export` wrote.")
    with reading(MANIFEST):
        manifest = read_manifest((release / MANIFEST).read_text("utf-8"))
    if not manifest.chat:
        raise UserError("This release has nothing to train on. Export one with --answers-from.")
    mix: Mix | None = getattr(manifest, "mix", None)
    due = (mix.blend if mix else manifest.files[CHAT]).sha256
    path = release / CHAT if not mix else release / MIX if mix.published else beside(release)
    if general:
        lines = blend_again(release, general).lines
    elif not path.is_file() and mix and not mix.published:
        raise UserError(f"The release's mix is not at {path}. Name its general data with --mix.")
    elif sha256_of(path) != due:
        raise UserError(f"{path} is not the file that the release records. Export it again.")
    else:
        with path.open(encoding="utf-8") as file:
            lines = list(file)
    talks = (json.loads(line)["messages"] for line in lines)
    rows = [{"prompt": talk[:-1], "completion": talk[-1:]} for talk in talks]
    return TrainingData(manifest, sha256_of(release / MANIFEST), mix, due, rows)
