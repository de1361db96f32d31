from argparse import ArgumentParser
from typing import Any

from annotate.studies import find_study
from common.commands import JuryroomCommand
from common.errors import UserError
from transfer.deleting import delete_study


class Command(JuryroomCommand):
    help = "Delete a study for good, with its labels, releases and files."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("study", metavar="STUDY")
        parser.add_argument("--confirm", metavar="STUDY", help="its name once more")

    def run(self, **options: Any) -> None:
        study = find_study(options["study"])
        if options["confirm"] is None:
            raise UserError(
                f"This cannot be undone. To keep a copy: juryroom dump {study.slug} --full > FILE. "
                f"Then run this again with --confirm {study.slug}."
            )
        delete_study(study, confirm=options["confirm"])
        self.say(f"Deleted {options['study']}.")
