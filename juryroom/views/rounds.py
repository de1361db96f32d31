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
from annotate.views.shared import MergingForm, errors_on, number_in, offer
from juryroom.new_round import notes_on, start_round
from juryroom.overview import listed_rounds
from juryroom.views.pilots import comparison, pilot_context
from reports.selection import Selection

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
    pilot = forms.BooleanField(
        label="Make it a pilot",
        required=False,
        help_text="To try the rubric. Its labels stand apart, and the items can be labelled again.",
    )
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
    name = forms.CharField(required=False, widget=forms.HiddenInput)  # From a finding's button.
    field_order = ["size", "pilot", "strata", "equal", "labels_per_item", "seed", "keep_main_open"]

    def __init__(self, *args: Any, size: int, pilot: bool, k: int | None) -> None:
        super().__init__(*args, prefix="sample")
        study = self.study
        self.initial = {
            "size": size,
            "pilot": pilot,
            "labels_per_item": k or study.main_round.labels_per_item,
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
        over = self.study.rounds.filter(
            kind__in=[RoundKind.MAIN, *SAMPLES], cancelled=False
        ).order_by("-pk")
        offer(self, "expert_over", [one.name for one in over])
        self.fields["people"].label = "Experts"


class ChangeForm(MergingForm, PeopleForm):
    labels_per_item = forms.IntegerField(
        min_value=1, help_text="Lowering it turns the latest labels into surplus. None is lost."
    )
    field_order = ["labels_per_item"]


def _members(study: Study) -> list[Member]:
    return list(study.members.filter(user__isnull=False).order_by("name"))


@page(Rule.RESEARCHER, "GET", "POST")
def round_list(request: HttpRequest, member: Member) -> HttpResponse:
    study, action = member.study, request.POST.get("action")
    members, rounds = _members(study), listed_rounds(study)
    selection = Selection.from_query(request.GET)
    selected = selection.items(study).count() if selection else None
    if study.rounds.filter(name=(name := request.POST.get("sample-name", ""))).exists():
        messages.info(request, f'"{name}" has started since you opened that page. None was added.')
        return redirect("rounds", study.slug)
    sample_form = SampleForm(
        study,
        members,
        request.POST if action == "sample" else None,
        size=min(100, rounds[0].progress.items) if selected is None else selected,
        pilot="pilot" in request.GET,
        k=number_in(request.GET, "k"),
    )
    expert_form = ExpertForm(study, members, request.POST if action == "expert" else None)
    for form in (sample_form, expert_form):
        if form.is_valid():
            with errors_on(form):
                started = start_round(study, by=member, selection=selection, **form.cleaned_data)
                said = [f'The round "{started.name}" has started.', *notes_on(started)]
                messages.success(request, " ".join(said))
                return redirect("rounds", study.slug)
    context = {
        "rounds": rounds,
        "sample_form": sample_form,
        "expert_form": expert_form,
        "selection": selection,
        "selected": selected,
        **({} if selection else comparison(study)),
    }
    return render(request, "juryroom/rounds.html", context)


@page(Rule.RESEARCHER, "GET", "POST")
def round_page(request: HttpRequest, member: Member, round: int) -> HttpResponse:
    study = member.study
    chosen = get_object_or_404(visible_rounds(study), pk=round)
    if "open" in request.POST:
        change_round(chosen, is_open=request.POST["open"] == "yes", by=member)
        return redirect("rounds", study.slug)
    if "cancelled" in request.POST:
        change_round(chosen, cancelled=request.POST["cancelled"] == "yes", by=member)
        messages.success(
            request, f'"{chosen.name}" is {"cancelled" if chosen.cancelled else "restored"}.'
        )
        return redirect("rounds", study.slug)
    initial = {"people": chosen.people, "labels_per_item": chosen.labels_per_item}
    form = ChangeForm(study, _members(study), request.POST or None, initial=initial)
    form.fields["people"].label = "Only these people"
    if form.is_valid():
        with errors_on(form):
            change_round(chosen, by=member, seen=form.seen, **form.edits)
            messages.success(request, "The round is changed.")
            return redirect("rounds", study.slug)
    strata = [
        (name, counts, counts["drawn"] / counts["of"])
        for name, counts in sorted(chosen.design.get("strata", {}).items())
    ]
    context = {"round": chosen, "form": form, "strata": strata}
    context["its_items"] = Selection().plus(study, round=chosen.name)
    if chosen.kind == RoundKind.PILOT and not chosen.cancelled:
        return render(request, "juryroom/pilot.html", context | pilot_context(request, chosen))
    return render(request, "juryroom/round.html", context)
