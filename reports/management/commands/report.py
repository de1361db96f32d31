from argparse import ArgumentParser
from typing import Any

from annotate.studies import find_study
from common.commands import JuryroomCommand
from reports.outputs import add_output_arguments, add_view_arguments, write_outputs
from reports.selection import Selection, add_selection_flags
from reports.view import view_choices


class Command(JuryroomCommand):
    help = "Report how well a study's people agree, and how its moderators compare with them."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("study", metavar="STUDY")
        parser.add_argument("--round", metavar="NAME", help="its items; for a pilot, its labels")
        add_selection_flags(parser)
        add_view_arguments(parser)
        add_output_arguments(parser)
        parser.add_argument("--pseudonyms", action="store_true", help="leave people's names out")

    def run(self, **options: Any) -> None:
        from reports.study_report import study_report
        from reports.study_tuning import score_if_asked

        study = find_study(options["study"])
        selection = Selection.from_flags(options).plus(study, round=options["round"])
        choices = view_choices(options)
        score_if_asked(study, selection, by=None)
        report = study_report(
            study, selection=selection, pseudonyms=options["pseudonyms"], **choices
        )
        write_outputs(self, report.document(), options["json"] and report.as_json(), options)
