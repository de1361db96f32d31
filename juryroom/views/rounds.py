"""The page of rounds."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotate.accounts.access import Rule, page
from annotate.models import Member, RoundKind, Study
from annotate.rounds.changing import change_round
from annotate.rounds.finding import SAMPLES, visible_rounds
from annotate.views.shared import errors_on, offer
from juryroom.new_round import start_round
from juryroom.overview import listed_rounds

VERDICT = "verdict"


class PeopleForm(forms.Form):
    people = forms.TypedMultipleChoiceField(
        coerce=int, required=False, widget=forms.SelectMultiple({"size": 4})
    )

    def __init__(self, study: Study, members: list[Member], data: Any, **kwargs: Any) -> None:
        super().__init__(data, **kwargs)
        self.study, self.members = study, members
        field: Any = self.fields["people"]
        if len(members) <= 12:
            field.widget = forms.CheckboxSelectMultiple()
        field.choices = [(member.pk, member.name) for member in members]

    def clean_people(self) -> list[Member]:
        return [member for member in self.members if member.pk in self.cleaned_data["people"]]


class SampleForm(PeopleForm):
    size = forms.IntegerField(label="Items", min_value=1)
    strata = forms.ChoiceField(label="Stratify by", required=False)
    equal = forms.BooleanField(
        label="Draw as many from each stratum",
        required=False,
        help_text="Good for rare ones. Estimates are weighted to match.",
    )
    labels_per_item = forms.IntegerField(min_value=1)
    seed = forms.IntegerField(required=False, help_text="Empty for a random one. It is recorded.")
    keep_main_open = forms.BooleanField(label="Go on to the other items afterwards", required=False)
    field_order = ["size", "strata", "equal", "labels_per_item", "seed", "keep_main_open"]

    def __init__(self, *args: Any) -> None:
        super().__init__(*args, prefix="sample")
        study = self.study
        self.initial = {
            "size": min(100, study.item_count),
            "labels_per_item": study.main_round.labels_per_item,
        }
        self.fields["people"].label = "Only these people (none for everyone)"
        strata = [(f"column:{name}", f"The column {name}") for name in study.columns]
        strata.append((VERDICT, "The ensemble's verdict"))
        offer(self, "strata", strata, blank="Nothing: a simple random sample")

    def clean(self) -> dict[str, Any]:
        strata = self.cleaned_data.pop("strata", "")
        column = "" if strata == VERDICT else strata.removeprefix("column:")
        return {**self.cleaned_data, "column": column, "by_verdict": strata == VERDICT}


class ExpertForm(PeopleForm):
    expert_over = forms.ChoiceField(label="Over the items of")
    field_order = ["expert_over"]

    def __init__(self, *args: Any) -> None:
        super().__init__(*args, prefix="expert")
        over = self.study.rounds.filter(kind__in=[RoundKind.MAIN, *SAMPLES]).order_by("-pk")
        offer(self, "expert_over", [one.name for one in over])
        self.fields["people"].label = "Experts"


class ChangeForm(PeopleForm):
    labels_per_item = forms.IntegerField(
        min_value=1, help_text="Lowering it turns the latest labels into surplus. None is lost."
    )
    field_order = ["labels_per_item"]


def _members(study: Study) -> list[Member]:
    return list(study.members.filter(user__isnull=False).order_by("name"))


@page(Rule.RESEARCHER, "GET", "POST")
def round_list(request: HttpRequest, member: Member) -> HttpResponse:
    study, action = member.study, request.POST.get("action")
    members = _members(study)
    sample_form = SampleForm(study, members, request.POST if action == "sample" else None)
    expert_form = ExpertForm(study, members, request.POST if action == "expert" else None)
    for form in (sample_form, expert_form):
        if form.is_valid():
            with errors_on(form):
                started = start_round(study, by=member, **form.cleaned_data)
                messages.success(request, f'The round "{started.name}" has started.')
                return redirect("rounds", study.slug)
    context = {"rounds": listed_rounds(study), "sample_form": sample_form}
    return render(request, "juryroom/rounds.html", {**context, "expert_form": expert_form})


@page(Rule.RESEARCHER, "GET", "POST")
def round_page(request: HttpRequest, member: Member, round: int) -> HttpResponse:
    study = member.study
    chosen = get_object_or_404(visible_rounds(study), pk=round)
    if "open" in request.POST:
        change_round(chosen, is_open=request.POST["open"] == "yes", by=member)
        return redirect("rounds", study.slug)
    initial = {"people": chosen.people, "labels_per_item": chosen.labels_per_item}
    form = ChangeForm(study, _members(study), request.POST or None, initial=initial)
    form.fields["people"].label = "Only these people"
    if form.is_valid():
        with errors_on(form):
            change_round(chosen, by=member, **form.cleaned_data)
            messages.success(request, "The round is changed.")
            return redirect("rounds", study.slug)
    strata = [
        (name, counts, counts["drawn"] / counts["of"])
        for name, counts in sorted(chosen.design.get("strata", {}).items())
    ]
    return render(request, "juryroom/round.html", {"round": chosen, "form": form, "strata": strata})
