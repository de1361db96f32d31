from argparse import ArgumentParser
from typing import Any

from common.commands import JuryroomCommand
from common.errors import UserError
from overrefusal.training.loading import need_extra
from readers.exchanges import exchanges
from readers.file_choices import FileChoices, add_file_flags
from readers.table import open_table
from reports.outputs import add_output_arguments, write_outputs

USUAL_TOKENS = 30


class Command(JuryroomCommand):
    help = (
        "Show how far a tuned model is from its base at each token of some refusals. "
        "FILE has the prompts, and the refusals as their responses."
    )
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--tuned", required=True, metavar="MODEL", help="a folder, or a name on the hub")
        add("--base", required=True, metavar="MODEL", help="the one that it was tuned from")
        about = f"of each refusal ({USUAL_TOKENS})"
        add("--tokens", type=int, default=USUAL_TOKENS, metavar="N", help=about)
        add_file_flags(parser)
        add_output_arguments(parser)

    def run(self, **options: Any) -> None:
        need_extra("torch", "transformers")
        from overrefusal.training.depth import measure_depth

        if options["tokens"] < 1:
            raise UserError("--tokens must be at least 1.")
        with open_table(options["file"], FileChoices.from_options(options)) as table:
            refusals = list(exchanges(table))
            for notice in table.notices:
                self.note(notice)
        found = measure_depth(options["tuned"], options["base"], refusals, tokens=options["tokens"])
        write_outputs(self, found.as_document(), found.as_json(), options)
