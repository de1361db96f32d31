from argparse import ArgumentParser
from typing import Any

from annotate.people.members import find_member
from annotate.studies import find_study
from common.commands import JuryroomCommand
from common.text import counted
from juryroom.new_round import start_round


class Command(JuryroomCommand):
    help = "Start a round: a random or stratified sample, or an expert's blind pass."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("study")
        add("--size", type=int, metavar="N")
        add("--seed", type=int, help="default: a random one, which is recorded")
        add("--by", dest="column", default="", metavar="COL", help="stratify by a column")
        add("--by-verdict", action="store_true", help="stratify by the ensemble's verdict")
        add("--equal", action="store_true", help="as many from each stratum, not in proportion")
        add("--expert-over", default="", metavar="ROUND", help="an expert's pass over its items")
        add("--person", action="append", default=[], metavar="NAME", help="default: everyone")
        add("--labels-per-item", type=int, metavar="K")
        add("--name", default="")
        add("--keep-main-open", action="store_true", help="go on to other items afterwards")

    def run(self, **options: Any) -> None:
        study = find_study(options["study"])
        names = ["size", "seed", "column", "by_verdict", "equal", "expert_over"]
        names += ["labels_per_item", "name", "keep_main_open"]
        round = start_round(
            study,
            by=None,
            people=[find_member(study, name) for name in options["person"]],
            **{name: options[name] for name in names},
        )
        seed = f", seed {round.design['seed']}" if "seed" in round.design else ""
        self.say(f"Started {round.name}: {counted(round.draws.count(), 'item')}{seed}.")
        if not study.main_round.is_open:
            self.note("The main round is paused. Resume it on the Rounds page to label the rest.")
