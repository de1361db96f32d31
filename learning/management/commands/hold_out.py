from argparse import ArgumentParser
from typing import Any

from annotate.studies import find_study
from common.commands import JuryroomCommand
from common.errors import UserError
from common.text import as_chance, counted
from learning.hold_out import end_hold_out, hold_out, summary


class Command(JuryroomCommand):
    help = (
        "Split a study by prompt into development and held-out items. "
        "Moderators are tuned on the first, and proved on the second."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("study", metavar="STUDY")
        parser.add_argument("--share", metavar="SHARE", help="of the prompts to hold out (0.5)")
        parser.add_argument("--seed", type=int, metavar="S", help="by default the study's own")
        parser.add_argument("--undo", action="store_true", help="end the hold-out")

    def run(self, **options: Any) -> None:
        study = find_study(options["study"])
        if options["undo"]:
            if options["share"] or options["seed"] is not None:
                raise UserError("--undo takes no share and no seed.")
            end_hold_out(study, by=None)
        else:
            share = None if options["share"] is None else as_chance(options["share"]) or 0
            hold_out(study, share=share, seed=options["seed"], by=None)
        if not (split := summary(study)):
            self.say(f"{study.slug} has no hold-out. Moderators are scored on all its items.")
            return
        for name, part in (("development", split.development), ("held-out", split.held_out)):
            self.say(f"{counted(part.items, f'{name} item')}, {part.labelled:,} of them validated.")
        self.say(
            f"Share {split.share:g}, seed {split.seed}. "
            f"Versions scored on the held-out items: {split.versions_scored:,}."
        )
