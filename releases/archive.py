"""A release's zip archive in Django's storage: packing it, reading it, and writing it out."""

import json
import os
import secrets
import shutil
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from annotate.models import Study
from common.errors import UserError, listing
from releases.format1.manifest import MANIFEST, File, checksum
from releases.models import Release


def find_release(study: Study, version: int | None = None) -> Release:
    """By default the newest."""
    releases = study.releases.order_by("version")
    if release := (releases if version is None else releases.filter(version=version)).last():
        return release
    if versions := list(releases.values_list("version", flat=True)):
        raise UserError(f"{study.slug} has no release {version}. It has: {listing(versions)}.")
    raise UserError(f"{study.slug} has no release yet. Make one with `export`.")


def checksums(folder: Path) -> dict[str, File]:
    found = {}
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        with path.open("rb") as file:
            found[path.relative_to(folder).as_posix()] = checksum(file)
    return found


def pack(target: IO[bytes], folder: Path, texts: Mapping[str, str]) -> None:
    """The folder's files, then `texts`. Those hold the manifest, which no scratch folder has."""
    with ZipFile(target, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for path in sorted(path for path in folder.rglob("*") if path.is_file()):
            packing = ZIP_STORED if path.suffix == ".parquet" else None
            archive.write(path, path.relative_to(folder).as_posix(), packing)
        for name, text in texts.items():
            archive.writestr(name, text)


def open_archive(release: Release) -> IO[bytes]:
    try:
        return release.archive.storage.open(release.archive.name or "")
    except FileNotFoundError as error:
        raise UserError(_lost(release, "missing")) from error


@contextmanager
def opened(release: Release) -> Iterator[ZipFile]:
    with open_archive(release) as file:
        try:
            with ZipFile(file) as archive:
                yield archive
        except (BadZipFile, zlib.error) as error:
            raise UserError(_lost(release, "damaged")) from error


def _lost(release: Release, how: str) -> str:
    return (
        f"The stored copy of release {release.version} is {how}. "
        f"Restore {release.archive.name} from a backup of the site's files."
    )


def read_lines(release: Release, name: str) -> Iterator[dict[str, Any]]:
    with opened(release) as archive, archive.open(name) as file:
        yield from map(json.loads, file)


def release_rows(release: Release, split: str = "test") -> Iterator[dict[str, Any]]:
    """The rows of a split, as in its JSON Lines file. `manifest.columns` says what each holds."""
    if split not in (splits := release.manifest.splits):
        raise UserError(
            f'Release {release.version} has no split "{split}". It has: {listing(splits)}.'
        )
    return read_lines(release, f"data/{split}.jsonl")


def unpack(release: Release, folder: Path, names: list[str]) -> None:
    """Copy out files in this order, each checked against the manifest and on disk in turn."""
    with opened(release) as archive:
        for name in names:
            path = folder / name
            if not path.resolve().is_relative_to(folder.resolve()):
                raise UserError(_lost(release, "damaged"))
            path.parent.mkdir(parents=True, exist_ok=True)
            with archive.open(name) as source, path.open("xb+") as file:
                shutil.copyfileobj(source, file, 2**20)
                file.seek(0)
                if name != MANIFEST and checksum(file) != release.manifest.files[name]:
                    raise UserError(_lost(release, "damaged"))
                os.fsync(file.fileno())


def check_free(target: Path) -> None:
    if target.is_symlink() or (target.exists() and not _is_spare(target)):
        raise UserError(f"{target} already exists, and is never overwritten. Name a new folder.")


def _is_spare(folder: Path) -> bool:
    return folder.is_dir() and not any(folder.iterdir()) and not folder.samefile(".")


def write_folder(release: Release, target: Path) -> None:
    """The folder appears whole or not at all, and what a kill leaves behind has no manifest."""
    check_free(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.partial")
    partial.mkdir()
    try:
        unpack(release, partial, [*release.manifest.files, MANIFEST])
        check_free(target)
        if target.exists():
            target.rmdir()
        partial.rename(target)  # Fails if someone has filled the folder meanwhile.
    finally:
        shutil.rmtree(partial, ignore_errors=True)
