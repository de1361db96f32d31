from argparse import ArgumentParser
from typing import Any

from annotate.studies import find_study
from common.commands import JuryroomCommand, read_share
from common.errors import UserError
from learning.triage.attempts import abandon_triage, find_triage, start_triage
from learning.triage.stages import advance
from learning.triage.standing import current_triage
from learning.triage.summary import summary


class Command(JuryroomCommand):
    help = (
        "Have people judge a sample and the items that a model is unsure of, and certify its "
        "answers to the rest. Without --target, say where that stands."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("study", metavar="STUDY")
        add = parser.add_mutually_exclusive_group().add_argument
        add("--target", metavar="SHARE", help="start it, for at most this share wrong: 5%%")
        add("--abandon", action="store_true", help="stop it; every later card will list it")
        parser.add_argument("--moderator", default="", metavar="NAME", help="by default the panel")
        parser.add_argument("--seed", type=int, metavar="S", help="by default a random one")
        parser.add_argument("--json", action="store_true")

    def run(self, **options: Any) -> None:
        study = find_study(options["study"])
        if options["target"] is not None:
            choices = {name: options[name] for name in ("moderator", "seed")}
            start_triage(study, target=read_share(options["target"]), by=None, **choices)
        elif options["moderator"] or options["seed"] is not None:
            raise UserError("Give the target too, as in --target 5%.")
        triage = current_triage(study) if options["abandon"] else find_triage(study)
        if not triage:
            raise UserError(f"{study.slug} has no triage. Start one with --target 5%.")
        if options["abandon"]:
            abandon_triage(triage, by=None)
        advance(study)
        data = summary(triage)
        if options["json"]:
            self.say_json(data)
            return
        self.say(f"Triage {data['number']}, seed {data['seed']}. {' '.join(data['sentences'])}")
        if data["state"] == "abandoned":
            if earlier := current_triage(study):
                self.say(f"Triage {earlier.number} stands again.")
            return
        self.say(
            f"Of {data['items']:,} items, {data['human_labelled']:,} are human-labelled and "
            f"{data['model_labelled']:,} model-labelled. Labels spent: {data['labels_spent']:,}; "
            f"saved: {data['labels_saved']:,}."
        )
