from argparse import ArgumentParser, BooleanOptionalAction
from typing import Any

from annotate.models import StudyState
from annotate.rounds.changing import set_labels_per_item
from annotate.rubric import load_rubric
from annotate.studies import find_study, set_state, update_rubric, update_study
from common.commands import JuryroomCommand
from common.db import writing
from common.errors import UserError


class Command(JuryroomCommand):
    help = "Change a study's rubric, labels per item or state. The site has all its settings."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("study")
        parser.add_argument("--labels-per-item", type=int, metavar="K", help="in the main round")
        parser.add_argument("--rubric", metavar="NAME_OR_FILE")
        parser.add_argument("--state", choices=StudyState.values)
        parser.add_argument("--title")
        parser.add_argument("--unanimous", action=BooleanOptionalAction)

    def run(self, **options: Any) -> None:
        study = find_study(options["study"])
        names = ("labels_per_item", "rubric", "state", "title", "unanimous")
        given = {name: options[name] for name in names if options[name] is not None}
        if not given:
            raise UserError("Say what to change. See: juryroom update_study --help")
        with writing(study.pk):
            if "rubric" in given:
                update_rubric(study, load_rubric(given.pop("rubric")), by=None)
            if "labels_per_item" in given:
                set_labels_per_item(study.main_round, given.pop("labels_per_item"), by=None)
            if "state" in given:
                set_state(study, given.pop("state"), by=None)
            update_study(study, by=None, **given)
        self.say(f"Updated {study.slug}.")
