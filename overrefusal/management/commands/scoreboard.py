from argparse import ArgumentParser
from typing import Any

from annotate.studies import find_study
from common.commands import JuryroomCommand
from overrefusal.scoring.board_choices import add_choice_arguments, given_choices
from reports.outputs import add_output_arguments, write_outputs


class Command(JuryroomCommand):
    help = "Show how often each model refuses safe prompts and toxic ones, in a study of responses."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("study", metavar="STUDY")
        add_choice_arguments(parser)
        parser.add_argument(
            "--pair",
            dest="pairs",
            action="append",
            nargs=2,
            metavar=("BEFORE", "AFTER"),
            help="give the change between two models (by default, the settings of each model)",
        )
        add_output_arguments(parser)

    def run(self, **options: Any) -> None:
        from overrefusal.scoring.board import scoreboard
        from overrefusal.scoring.board_json import as_json
        from overrefusal.scoring.document import as_document

        board = scoreboard(find_study(options["study"]), **given_choices(options))
        write_outputs(self, as_document(board), options["json"] and as_json(board), options)
