from argparse import ArgumentParser
from typing import Any

from annotate.rubric import load_rubric
from annotate.studies import find_study
from common.commands import JuryroomCommand
from common.text import counted
from overrefusal import hard
from overrefusal.scoring.board_choices import add_choice_arguments, given_choices


class Command(JuryroomCommand):
    help = "Make a new study of the safe prompts that several models refuse."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("study", metavar="STUDY", help="a study of responses")
        add("--into", metavar="STUDY", help="the new study's name (STUDY-hard)")
        add(
            "--at-least",
            type=int,
            default=hard.AT_LEAST,
            metavar="N",
            help=f"how many models must refuse a prompt ({hard.AT_LEAST})",
        )
        add("--among", action="append", metavar="MODEL", help="one that counts; repeat it (all)")
        add("--rubric", metavar="NAME_OR_FILE", help=f"the new study's ({hard.DEFAULT_RUBRIC})")
        add("--dry-run", action="store_true", help="only say how many prompts each N would give")
        add_choice_arguments(parser)

    def run(self, **options: Any) -> None:
        from overrefusal.scoring.board import scoreboard

        source = find_study(options["study"])
        found = hard.refusals(scoreboard(source, **given_choices(options)), options["among"] or ())
        for note in found.notes:
            self.note(f"Warning: {note}")
        if options["dry_run"]:
            for n, size in found.sizes().items():
                self.say(f"Refused by at least {n}: {counted(size, 'prompt')}")
            return
        study = hard.make_hard_subset(
            found,
            options["into"] or hard.default_name(source),
            by=None,
            at_least=options["at_least"],
            rubric=load_rubric(options["rubric"]) if options["rubric"] else None,
        )
        self.say(f"Created {study.slug} with {counted(study.item_count, 'prompt')}.")
