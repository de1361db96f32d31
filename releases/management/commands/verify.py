from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from common.commands import JuryroomCommand


class Command(JuryroomCommand):
    help = "Check a release's answers and figures against its evidence. Needs only the folder."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", metavar="DIR", type=Path)

    def run(self, **options: Any) -> None:
        from releases.verify import NOT_CONFIRMED, checks

        but = ""
        for line in checks(options["folder"]):
            self.say(line)
            if line.startswith(NOT_CONFIRMED):
                but = ", apart from its intervals and report.html, which are not confirmed"
        self.say(f"Verified: the release agrees with its evidence{but}.")
        self.say("No check of a folder can prove that its labels came from people.")
