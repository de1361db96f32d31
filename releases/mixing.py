"""Blending a release's reference answers with general instruction data. No database is needed."""

import heapq
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

from common.errors import UserError
from common.files import write_whole
from readers import limits
from readers.exchanges import Exchange, exchanges
from readers.file_choices import FileChoices
from readers.table import open_table
from releases.choosing import digest
from releases.format1.check_release import CHAT
from releases.format1.data_files import json_line
from releases.format1.manifest import MANIFEST, File, checksum
from releases.format1.options import Options
from releases.format2.check_mix import HeldOut, held_out_in, sizes
from releases.format2.checking import Folder2
from releases.format2.manifest import read_manifest
from releases.format2.mix import GENERAL, REFERENCE, Mix

USUAL_SHARE = 0.9


@dataclass
class Mixer:
    """The choices for a mix. After `blend` it has the mix's `lines`, and `notices` on the file."""

    path: Path
    share: float = USUAL_SHARE
    prompt_columns: list[str] = field(default_factory=list)
    response_column: str = ""
    publish: bool = False

    lines: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not 0 < self.share <= 1:
            raise UserError("The share of general data must be above 0 and at most 1, as in 0.9.")

    def blend(
        self, answers: list[dict[str, Any]], held_out: Iterable[str], options: Options
    ) -> Mix:
        """Rows are drawn and ordered by the seed and their text, whatever the file's order."""
        whole_file, overlaps = sha256_of(self.path), HeldOut(held_out, options.similarity).overlaps
        released, seen, overlapping = len(answers), set[str](), 0
        answers = [one for one in answers if not overlaps(one["messages"])]
        if not answers and self.share < 1:
            raise UserError("Every reference answer overlaps a test or validation prompt.")

        def place(row: dict[str, Any], purpose: str = "draw") -> bytes:
            return digest(str(options.seed), purpose, row["source"], row["id"])

        def usable(found: Iterator[Exchange]) -> Iterator[dict[str, Any]]:
            nonlocal overlapping
            for one in found:
                if (id := digest(json_line(one.messages)).hex()) not in seen:
                    seen.add(id)
                    if overlaps(one.messages):
                        overlapping += 1
                    else:
                        yield {"id": id, "messages": one.messages, "source": GENERAL}

        most = sizes(self.share, general=limits.ROWS, answers=len(answers))[0]
        choices = {"prompt": self.prompt_columns, "response": self.response_column}
        with _with_our_flags(), open_table(self.path, FileChoices.from_options(choices)) as table:
            drawn = heapq.nsmallest(most, usable(exchanges(table)), key=place)
            self.notices = [_renamed(notice) for notice in table.notices]
        if not drawn:
            raise UserError(f"Every row of {self.path.name} overlaps a test or validation prompt.")
        general, wanted = sizes(self.share, general=len(seen) - overlapping, answers=len(answers))
        if 0 < wanted < len(answers):
            self.notices.append(
                f"To keep the share, the mix takes only {wanted:,} of the {len(answers):,} "
                f"reference answers. All of them would need {most:,} general rows."
            )
        own = (
            {"id": one["id"], "messages": one["messages"], "source": REFERENCE} for one in answers
        )
        rows = [*drawn, *heapq.nsmallest(wanted, own, key=place)]
        self.lines = [json_line(row) for row in sorted(rows, key=lambda row: place(row, "order"))]
        whole = "".join(self.lines).encode()
        return Mix(
            sha256=whole_file,
            prompt_columns=self.prompt_columns,
            response_column=self.response_column,
            share=self.share,
            offered=len(seen),
            overlapping=overlapping,
            overlapping_answers=released - len(answers),
            general=general,
            answers=wanted,
            blend=File(bytes=len(whole), sha256=sha256(whole).hexdigest()),
            published=self.publish,
        )

    def write(self, target: Path) -> None:
        write_whole(target, self.lines)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        if not file.seekable():
            raise UserError(f"{path} is a pipe, and a mix reads its file twice. Save it first.")
        return checksum(file).sha256


def beside(folder: Path) -> Path:
    """Where a mix goes that is not published: outside the release, so that no upload takes it."""
    folder = folder.resolve()
    return folder.with_name(f"{folder.name}-mix.jsonl")


def blend_again(root: Path, path: Path) -> Mixer:
    """The very mix that the release records, from the same file of general data."""
    manifest = read_manifest((root / MANIFEST).read_text("utf-8"))
    if not (mix := getattr(manifest, "mix", None)):
        raise UserError(f"Release {manifest.version} has no mix. Freeze a new one with --mix.")
    if sha256_of(path) != mix.sha256:
        raise UserError(
            f"{path} is not the file that was mixed in: general data whose SHA-256 is {mix.sha256}."
        )
    folder, mixer = Folder2(root), Mixer(path, mix.share, mix.prompt_columns, mix.response_column)
    again = mixer.blend([*folder.lines(CHAT, dict)], held_out_in(folder), manifest.options)
    if again.blend != mix.blend:
        raise UserError(
            f"The mix comes out otherwise than the release records. Check {root} with `verify`, "
            f"or use Juryroom {manifest.juryroom}, which made it."
        )
    return mixer


def _renamed(message: str) -> str:
    return re.sub("--(prompt|response)", r"--mix-\1", message)


@contextmanager
def _with_our_flags() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(_renamed(str(error))) from error
