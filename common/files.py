"""Writing a text file that appears whole or not at all."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory


def write_whole(path: Path, parts: Iterable[str]) -> None:
    """What a kill leaves behind has a name that begins with a dot."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".partial-") as scratch:
        with (partial := Path(scratch) / "file").open("w", encoding="utf-8", newline="") as file:
            file.writelines(parts)
        partial.replace(path)
