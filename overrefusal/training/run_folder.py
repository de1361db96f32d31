"""A fine-tuning run's folder: whose it is, and where to go on from."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from common.errors import UserError, listing
from common.files import write_whole

RECORD, CHECKPOINTS, CARD = "training.json", "checkpoints", "README.md"


def claim(folder: Path, run: dict[str, Any]) -> None:
    """Begin there, unless it holds anything but this same run."""
    record = folder / RECORD
    if not record.is_file():
        if any(not path.name.startswith(".") for path in folder.iterdir()):
            raise UserError(
                f"{folder} holds other files, and is never overwritten. Name a new one."
            )
        write_whole(record, [json.dumps(run, indent=2)])
    earlier = json.loads(record.read_text("utf-8"))
    if other := [f"{name} {earlier.get(name)}" for name in run if earlier.get(name) != run[name]]:
        if is_finished(folder) or last_checkpoint(folder):
            raise UserError(
                f"{folder} holds a run with other settings ({listing(other)}). "
                "Give those to go on with it, or name a new folder."
            )
        write_whole(record, [json.dumps(run, indent=2)])  # That one came to nothing.


def is_finished(folder: Path) -> bool:
    return (folder / CARD).is_file()


def last_checkpoint(folder: Path) -> Path | None:
    """The trainer's state is written last, so one that was cut short by a kill lacks it."""
    whole = {}
    for path in (folder / CHECKPOINTS).glob("checkpoint-*"):
        with suppress(OSError, ValueError):
            whole[json.loads((path / "trainer_state.json").read_bytes())["global_step"]] = path
    return whole[max(whole)] if whole else None
