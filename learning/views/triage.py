from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotate.accounts.access import Rule, page
from annotate.models import Member, Study
from annotate.rounds.progress import progress_of
from annotate.views.shared import errors_on, number_in, offer
from learning.triage.attempts import abandon_triage, start_triage
from learning.triage.standing import UNDER_WAY, Standing, current_triage
from learning.triage.summary import summary
from llm_moderators.verdicts import moderators


class TriageFields(forms.Form):
    target = forms.FloatField(
        label="At most this % of all items wrong", initial=5, min_value=0.01, max_value=99.99
    )
    moderator = forms.ChoiceField(label="Whose answers", required=False)

    def __init__(self, study: Study, data: Any) -> None:
        super().__init__(data)
        offer(self, "moderator", [one.name for one in moderators(study)], blank="The panel's")

    def clean_target(self) -> float | None:
        return (percent := self.cleaned_data["target"]) and round(float(percent) / 100, 10)


class TriageForm(TriageFields):
    seed = forms.IntegerField(required=False, help_text="Empty for a random one. It is recorded.")


@page(Rule.RESEARCHER, "GET", "POST")
def triage(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    if "abandon" in request.POST:
        number = number_in(request.POST, "abandon") or 0
        abandon_triage(get_object_or_404(study.triages, number=number), by=member)
        messages.success(request, f"Triage {number} is abandoned. Every later card will list it.")
        return redirect("triage", study.slug)
    form = TriageForm(study, request.POST or None)
    if form.is_valid():
        with errors_on(form):
            started = start_triage(study, by=member, **form.cleaned_data)
            if Standing(started).state == "certified":
                messages.info(request, f"Triage {started.number} has certified just that already.")
            return redirect("triage", study.slug)
    current = current_triage(study)
    now = current and summary(current)
    rounds = current.rounds().filter(cancelled=False) if current else []
    others = study.triages.exclude(pk=current.pk if current else 0).order_by("-number")
    context: dict[str, Any] = {
        "form": form,
        "now": now,
        "under_way": now and now["state"] in UNDER_WAY,
        "rounds": [(round, progress_of(round), []) for round in rounds],
        "others": [(one, Standing(one).state) for one in others],
        "has_moderators": bool(moderators(study)),
    }
    return render(request, "learning/triage.html", context)
