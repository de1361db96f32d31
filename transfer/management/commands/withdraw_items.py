from argparse import ArgumentParser
from typing import Any

from annotate.studies import find_study
from common.commands import JuryroomCommand
from common.text import counted
from reports.selection import Selection, add_selection_flags
from transfer.withdrawing import withdraw_selected


class Command(JuryroomCommand):
    help = "Take items out of the queue, the figures and later releases. Nothing is deleted."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("study", metavar="STUDY")
        add_selection_flags(parser)
        parser.add_argument("--undo", action="store_true", help="restore them, with their labels")
        parser.add_argument("--reason", default="", help="for the study's history")

    def run(self, **options: Any) -> None:
        study, undo = find_study(options["study"]), options["undo"]
        selection = Selection.from_flags(options)
        changed = withdraw_selected(study, selection, by=None, undo=undo, reason=options["reason"])
        self.say(f"{'Restored' if undo else 'Withdrew'} {counted(changed, 'item')}.")
        if not changed:
            self.note(
                "No withdrawn item matches. Those have no validated answer to select by; "
                "--where state=withdrawn selects them all."
                if undo
                else "No item matches that was not withdrawn already."
            )
