from argparse import ArgumentParser
from typing import Any

from annotate.studies import find_study
from common.commands import JuryroomCommand, read_share
from common.text import counted
from juryroom.planner.aims import AIMS
from juryroom.planner.plans import carry_out, make_plan


class Command(JuryroomCommand):
    help = "Say what a budget buys towards an aim, and with --start set up those rounds."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("study", metavar="STUDY")
        add("--aim", required=True, choices=AIMS)
        add("--rows", type=int, metavar="N", help="for split: of the test split")
        add("--margin", type=float, metavar="POINTS", help="for rate: ± this; for compare: the gap")
        add("--target", metavar="SHARE", help="for certified: at most this share wrong, as in 5%%")
        add("--moderator", default="", metavar="NAME", help="for certified; by default the panel")
        add("--labels", type=int, metavar="N", help="the budget, from now on")
        add("--money", type=float, metavar="AMOUNT", help="the budget; needs --hourly")
        add("--hourly", type=float, metavar="AMOUNT", help="the pay for an hour, with any fees")
        add("--start", action="store_true")
        add("--json", action="store_true")

    def run(self, **options: Any) -> None:
        study = find_study(options["study"])
        names = ("aim", "rows", "margin", "moderator", "labels", "money", "hourly")
        choices = {name: options[name] for name in names}
        choices["target"] = None if options["target"] is None else read_share(options["target"])
        plan = (
            carry_out(study, by=None, **choices)
            if options["start"]
            else make_plan(study, **choices)
        )
        if options["json"]:
            self.say_json(plan.as_json())
            return
        self.say(" ".join(plan.sentences))
        if plan.items:
            pay = "" if plan.money is None else f", for {plan.money:,.2f}"
            self.say(f"People judge {counted(plan.items, 'item')} in {plan.time}{pay}.")
        self.note(" ".join(plan.notes))
        if plan.steps:
            self.say(f"{'Done' if options['start'] else 'With --start'}: {' '.join(plan.steps)}")
