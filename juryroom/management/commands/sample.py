from argparse import ArgumentParser
from typing import Any

from annotate.people.members import find_member
from annotate.studies import find_study
from common.commands import JuryroomCommand
from common.text import counted
from juryroom.new_round import notes_on, start_round
from reports.selection import Selection, add_selection_flags


class Command(JuryroomCommand):
    help = "Start a round: a sample, a selection, a pilot, or an expert's blind pass."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("study")
        add("--size", type=int, metavar="N", help="default: every selected item")
        add("--pilot", action="store_true", help="its labels stand apart, to try the rubric")
        add("--seed", type=int, help="default: a random one, which is recorded")
        add("--by", dest="column", default="", metavar="COL", help="stratify by a column")
        add("--by-verdict", action="store_true", help="stratify by the ensemble's verdict")
        add("--equal", action="store_true", help="as many from each stratum, not in proportion")
        add("--expert-over", default="", metavar="ROUND", help="an expert's pass over its items")
        add("--person", action="append", default=[], metavar="NAME", help="default: everyone")
        add("--labels-per-item", type=int, metavar="K")
        add("--name", default="")
        add("--keep-main-open", action="store_true", help="go on to other items afterwards")
        add_selection_flags(parser)

    def run(self, **options: Any) -> None:
        study = find_study(options["study"])
        names = ["size", "seed", "column", "by_verdict", "equal", "expert_over"]
        names += ["labels_per_item", "name", "keep_main_open", "pilot"]
        round = start_round(
            study,
            by=None,
            selection=Selection.from_flags(options),
            people=[find_member(study, name) for name in options["person"]],
            **{name: options[name] for name in names},
        )
        seed = f", seed {round.design['seed']}" if "seed" in round.design else ""
        self.say(f"Started {round.name}: {counted(round.draws.count(), 'item')}{seed}.")
        for note in notes_on(round):
            self.note(note)
