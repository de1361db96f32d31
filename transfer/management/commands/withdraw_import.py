from argparse import ArgumentParser
from typing import Any

from annotate.studies import find_study
from common.commands import JuryroomCommand
from transfer.withdrawing import find_batch, state_of_batch, withdraw_batch


class Command(JuryroomCommand):
    help = "Take back all that one import added. Without a number, list the imports."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("study", metavar="STUDY")
        parser.add_argument("number", metavar="N", type=int, nargs="?")
        parser.add_argument("--undo", action="store_true", help="restore it")

    def run(self, **options: Any) -> None:
        study, undo = find_study(options["study"]), options["undo"]
        if options["number"] is None:
            for one in study.batches.order_by("number"):
                self.say(
                    f"{one.number:>4}  {one.added}  {one.source}{'  (withdrawn)' * one.withdrawn}"
                )
            return
        batch = find_batch(study, options["number"])
        if withdraw_batch(batch, by=None, undo=undo):
            self.say(state_of_batch(batch))
        else:
            self.say(
                f"Import {batch.number} is {'not withdrawn' if undo else 'withdrawn already'}."
            )
