from argparse import ArgumentParser
from typing import Any

from annotate.studies import find_study
from common.commands import JuryroomCommand
from transfer.copying import copy_setup


class Command(JuryroomCommand):
    help = "Create a study with another's rubric, settings, panel, and gold and practice items."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("study", metavar="STUDY")
        parser.add_argument("new", metavar="NEW", help="the new study's short name")
        parser.add_argument("--title", default="", help="the name that people see")

    def run(self, **options: Any) -> None:
        study = copy_setup(find_study(options["study"]), options["new"], title=options["title"])
        self.say(f"Created {study.slug}.")
        self.note(f"Next: juryroom import_items {study.slug} FILE")
