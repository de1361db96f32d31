"""The button under a finding, which draws the sample that would settle it."""

from django.http import HttpRequest
from django.template.loader import render_to_string
from markupsafe import Markup

from annotate.models import RoundKind, Study
from annotate.rounds.starting import free_round_name
from reports.document.blocks import SamplePlan
from reports.document.html import Button
from reports.selection import EVERYTHING, Selection


def sample_button(
    request: HttpRequest, study: Study, selection: Selection = EVERYTHING
) -> Button | None:
    """It sends the form of the Rounds page, with a name, so that a second click draws nothing."""

    def button(plan: SamplePlan) -> Markup:
        context = {
            "study": study,
            "plan": plan,
            "query": Selection((*selection.where, *plan.where), selection.ids).query,
            "name": free_round_name(study, RoundKind.SAMPLE),
            "labels_per_item": study.main_round.labels_per_item,
        }
        return Markup(render_to_string("reports/sample_button.html", context, request))

    return None if study.is_archived else button
