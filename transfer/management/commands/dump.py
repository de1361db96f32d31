import io
import sys
from argparse import ArgumentParser
from contextlib import closing
from typing import Any

from annotate.studies import find_study
from common.commands import JuryroomCommand
from common.errors import UserError
from reports.selection import Selection, add_selection_flags
from transfer.downloads import download_lines


class Command(JuryroomCommand):
    help = "Print a study's items, labels, verdicts and rulings as JSON Lines, or as a table."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("study", metavar="STUDY")
        add = parser.add_mutually_exclusive_group().add_argument
        add("--full", action="store_true", help="the whole study, for restore_study")
        add("--long", action="store_true", help="a row for each label, verdict and ruling")
        add("--wide", action="store_true", help="a row for each item, a column for each rater")
        parser.add_argument("--csv", action="store_true", help="with --long or --wide: as CSV")
        add_selection_flags(parser)

    def run(self, **options: Any) -> None:
        study = find_study(options["study"])
        what = next((name for name in ("full", "long", "wide") if options[name]), "dump")
        if options["csv"]:
            if what not in ("long", "wide"):
                raise UserError("--csv needs a table: add --long or --wide.")
            if isinstance(sys.stdout, io.TextIOWrapper):
                sys.stdout.reconfigure(encoding="utf-8", newline="")
        name = f"{what}.{'csv' if options['csv'] else 'jsonl'}"
        write = self.say_line if self.stdout.isatty() else self.stdout.write
        with closing(download_lines(study, name, Selection.from_flags(options))) as lines:
            for line in lines:
                write(line)

    def say_line(self, line: str) -> None:
        self.say(line.rstrip("\r\n"))
