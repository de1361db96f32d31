"""The planner's page."""

import json
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotate.accounts.access import Rule, page
from annotate.models import Member, Study
from annotate.views.shared import errors_on
from juryroom.planner.aims import AIMS
from juryroom.planner.plans import carry_out, make_plan
from learning.views.triage import TriageFields

_FOR_AIMS = {
    "rows": ["split"],
    "margin": ["rate", "compare"],
    "target": ["certified"],
    "moderator": ["certified"],
}


class PlanForm(TriageFields):
    aim = forms.ChoiceField(
        choices=[(name, aim.title) for name, aim in AIMS.items()],
        initial="split",
        widget=forms.RadioSelect,
    )
    rows = forms.IntegerField(label="Rows in the test split", initial=200, min_value=1)
    margin = forms.FloatField(
        label="Margin, in points",
        initial=5,
        min_value=0.01,
        help_text="± this for a rate. For moderators, the smallest gap in accuracy that matters.",
    )
    labels = forms.IntegerField(
        label="Budget in labels", min_value=1, help_text="Empty to see what the aim needs."
    )
    money = forms.FloatField(label="Or in money", min_value=0.01)
    hourly = forms.FloatField(label="Pay for an hour", min_value=0.01, help_text="With any fees.")
    field_order = ["aim", *_FOR_AIMS]

    def __init__(self, study: Study, data: Any) -> None:
        super().__init__(study, data)
        for name, field in self.fields.items():
            field.required = name == "aim"
            if name in _FOR_AIMS:
                field.widget.attrs["data-when"] = json.dumps({"aim": _FOR_AIMS[name]})


@page(Rule.RESEARCHER, "GET", "POST")
def plan(request: HttpRequest, member: Member) -> HttpResponse:
    """The plan is in the address, so that what is started is what was shown."""
    study, found = member.study, None
    form = PlanForm(study, request.GET or None)
    if form.is_valid():
        with errors_on(form):
            if request.method == "POST":
                done = carry_out(study, by=member, **form.cleaned_data)
                messages.success(request, f"The plan is set up. {done.sentences[0]}")
                return redirect("rounds" if done.aim.is_divisible else "triage", study.slug)
            found = make_plan(study, **form.cleaned_data)
    return render(request, "juryroom/plan.html", {"form": form, "plan": found})
