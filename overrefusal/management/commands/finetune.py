import os
import subprocess
import sys
from argparse import ArgumentParser
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from common.commands import JuryroomCommand
from common.errors import UserError
from common.toml import validate
from overrefusal.training.loading import need_extra
from overrefusal.training.settings import Settings


class Command(JuryroomCommand):
    help = (
        "Fine-tune a model on a release's training mix. "
        "Run it again to go on from the last checkpoint."
    )
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("release", metavar="RELEASE", type=Path, help="the folder that export wrote")
        add("folder", metavar="DIR", type=Path, help="for the tuned model")
        add("--model", required=True, help="a folder, or a name on the Hugging Face hub")
        add("--mix", type=Path, metavar="FILE", help="the general data, if the mix is not at hand")
        add("--chat-template", metavar="MODEL_OR_FILE", help="for a model that has none")
        add = parser.add_argument_group("training").add_argument
        add("--epochs", type=float, metavar="N", help="(3)")
        add("--max-steps", type=int, metavar="N", help="in place of the epochs")
        add("--batch-size", type=int, metavar="N", help="rows a step, over all devices (8)")
        add("--learning-rate", type=float, metavar="RATE", help="the highest (1e-5)")
        add("--warmup", type=float, metavar="SHARE", help="of the steps (0.05)")
        add("--max-tokens", type=int, metavar="N", help="a row (2048, or 5000 with reasoning)")
        add("--seed", type=int, metavar="S", help="(0)")
        add = parser.add_argument_group("memory and disk").add_argument
        add("--at-once", type=int, default=1, metavar="N", help="rows on a device at a time (1)")
        add("--save-every", type=int, default=100, metavar="STEPS", help="a checkpoint (100)")

    def run(self, **options: Any) -> None:
        need_extra("trl")
        from overrefusal.training.data import training_data
        from overrefusal.training.finetuning import finetune

        given = {name: options[name] for name in Settings.model_fields if options[name] is not None}
        settings, folder = validate(given, Settings, source="The flags"), options["folder"]
        pace = {name: options[name] for name in ("at_once", "save_every")}
        if min(pace.values()) < 1:
            raise UserError("--at-once and --save-every must be at least 1.")
        if folder.resolve().is_relative_to(options["release"].resolve()):
            raise UserError("A release never changes. Name a folder outside it for the model.")
        _spread_over_gpus()
        data = training_data(options["release"], options["mix"])
        with redirect_stdout(sys.stderr):  # The trainer prints its progress.
            outcome = finetune(data, folder, settings, tell=self.note, **pace)
        if os.environ.get("RANK", "0") == "0":
            self.say(f"{outcome or 'This run is finished already.'} The model is in {folder}.")


def _spread_over_gpus() -> None:
    """With several, Accelerate runs this command again on each, unless a launcher has done so."""
    import torch

    if (gpus := torch.cuda.device_count()) > 1 and "RANK" not in os.environ:
        launch = ["-m", "accelerate.commands.launch", "--multi_gpu", f"--num_processes={gpus}"]
        sys.exit(subprocess.call([sys.executable, *launch, "-m", "juryroom", *sys.argv[1:]]))
