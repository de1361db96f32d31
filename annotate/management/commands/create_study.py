from argparse import ArgumentParser
from typing import Any

from annotate.rubric import built_in_names, load_rubric
from annotate.studies import create_study
from common.commands import JuryroomCommand


class Command(JuryroomCommand):
    help = "Create a study."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("study", help="its short name, such as pilot-1")
        parser.add_argument(
            "--rubric",
            required=True,
            metavar="NAME_OR_FILE",
            help=f"a TOML file, or one of: {', '.join(built_in_names())}",
        )
        parser.add_argument("--labels-per-item", type=int, default=3, metavar="K")
        parser.add_argument("--title", default="", help="the name that people see")
        parser.add_argument("--unanimous", action="store_true", help="dispute any disagreement")
        parser.add_argument(
            "--stop-early", action="store_true", help="ask for no label that could change nothing"
        )
        parser.add_argument("--label-budget", type=int, metavar="N", help="stop at so many labels")
        parser.add_argument("--seed", type=int, help="of the order in which items are served")

    def run(self, **options: Any) -> None:
        names = ("labels_per_item", "title", "unanimous", "stop_early", "label_budget", "seed")
        study = create_study(
            options["study"],
            rubric=load_rubric(options["rubric"]),
            **{name: options[name] for name in names},
        )
        self.say(f"Created {study.slug}.")
        self.note(f"Next: juryroom import_items {study.slug} FILE")
