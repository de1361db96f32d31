"""The item browser, and one item with everything behind its answer."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotate.accounts.access import Rule, page
from annotate.models import Item, Member, Purpose, RoundKind, Study, Track
from annotate.rounds.known_items import Known, set_purpose
from annotate.views.known import KnownForm
from annotate.views.shared import errors_on, offer
from juryroom.browsing import STATES, evidence_for, find_items, item_rows
from llm_moderators.views.parts import item_verdicts_context

PAGE = 50
MOST_COUNTED = 1000


class FilterForm(forms.Form):
    search = forms.CharField(
        required=False, widget=forms.SearchInput({"placeholder": "Text or id"})
    )
    state = forms.ChoiceField(required=False, choices=[("", "Any"), *STATES.items()])
    round = forms.ChoiceField(required=False)
    column = forms.ChoiceField(required=False)
    value = forms.CharField(required=False, label="equals", widget=forms.TextInput({"size": 10}))
    person = forms.IntegerField(required=False, widget=forms.HiddenInput)
    page = forms.IntegerField(
        required=False, min_value=1, max_value=10**6, widget=forms.HiddenInput
    )

    def __init__(self, study: Study, data: Any) -> None:
        super().__init__(data)
        drawn = study.rounds.exclude(kind__in=[RoundKind.MAIN, RoundKind.GOLD, RoundKind.PRACTICE])
        offer(self, "round", drawn.values_list("name", flat=True), blank="Any")
        offer(self, "column", study.columns, blank="Any")


@page(Rule.RESEARCHER)
def item_list(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    form = FilterForm(study, request.GET)
    form.is_valid()
    filters = {name: value for name, value in form.cleaned_data.items() if value}
    number = filters.pop("page", 1)
    start = (number - 1) * PAGE
    items = find_items(study, **filters)
    # Counting every match would read the whole study, so it stops some way past this page.
    ids = list(items.values_list("pk", flat=True)[start : start + MOST_COUNTED + 1])
    context = {
        "form": form,
        # By id alone: given the study too, SQLite walks all of its items in order.
        "rows": item_rows(study, list(Item.objects.filter(pk__in=ids[:PAGE]).order_by("number"))),
        "found": start + min(len(ids), MOST_COUNTED) if filters else study.item_count,
        "more": bool(filters) and len(ids) > MOST_COUNTED,
        "filtered": bool(filters),
        "person": study.members.filter(number=filters.get("person", 0)).first(),
        "previous": number - 1,
        "next": number + 1 if len(ids) > PAGE else None,
    }
    return render(request, "juryroom/items.html", context)


@page(Rule.RESEARCHER, "GET", "POST")
def item(request: HttpRequest, member: Member, number: int) -> HttpResponse:
    study = member.study
    item = get_object_or_404(study.all_items(), number=number)
    [row] = item_rows(study, [item])
    form = KnownForm(
        study.rubric,
        request.POST or None,
        answers=item.expected or row.validated,
        initial={"explanation": item.explanation, "purpose": item.purpose},
    )
    restoring = "restore" in request.POST
    if form.is_valid() or restoring:
        with errors_on(form):
            purpose = Purpose.STUDY if restoring else form.cleaned_data["purpose"]
            given = () if restoring else (form.answers, form.cleaned_data["explanation"])
            set_purpose(study, purpose, [Known(item, *given)], by=member)
            messages.success(request, f"This is now a {purpose} item.")
            return redirect("item", study.slug, number)
    context = {
        "item": item,
        "row": row,
        "meta": [(name, item.meta[name]) for name in study.columns if name in item.meta],
        **evidence_for(item),
        **item_verdicts_context(study, item),
        "entry": item.entries.filter(track=Track.CROWD).first(),
        "draws": item.draws.select_related("round"),
        "form": form,
    }
    return render(request, "juryroom/item.html", context)
