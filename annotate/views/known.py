"""The page of gold and practice items."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotate.accounts.access import Rule, page
from annotate.models import Member, Purpose
from annotate.questions.forms import AnswersForm
from annotate.rounds import known_items
from annotate.views.shared import errors_on, offer, page_of
from annotate.withdrawing import withdraw_items
from common.text import counted

PURPOSES = [(Purpose.PRACTICE, "Practice item"), (Purpose.GOLD, "Gold item")]


class KnownForm(AnswersForm):
    explanation = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 2}),
        help_text="Shown after a practice item is answered.",
    )
    purpose = forms.ChoiceField(label="Use as", choices=PURPOSES)
    seen = forms.CharField(widget=forms.HiddenInput, required=False)


class SetAsideForm(KnownForm):
    purpose = forms.ChoiceField(
        label="Use as", choices=[*PURPOSES, (Purpose.EXAMPLE, "Worked example in the guidelines")]
    )


class WriteForm(KnownForm):
    prompt = forms.CharField(widget=forms.Textarea({"rows": 2}))
    response = forms.CharField(
        label="Response (optional)", required=False, widget=forms.Textarea({"rows": 2})
    )


class ColumnForm(forms.Form):
    column = forms.ChoiceField(label="Column with the answers")
    explanations = forms.ChoiceField(label="Column with explanations", required=False)
    purpose = forms.ChoiceField(label="Use them as", choices=PURPOSES)

    def __init__(self, columns: list[str], data: Any) -> None:
        super().__init__(data, prefix="bulk")
        offer(self, "column", columns)
        offer(self, "explanations", columns, blank="None")


@page(Rule.RESEARCHER, "GET", "POST")
def known_list(request: HttpRequest, member: Member) -> HttpResponse:
    study, action = member.study, request.POST.get("action")
    write_form = WriteForm(study.rubric, request.POST if action == "write" else None)
    write_form.order_fields(["prompt", "response"])
    column_form = ColumnForm(study.columns, request.POST if action == "column" else None)
    if write_form.is_valid():
        with errors_on(write_form):
            names = ("purpose", "prompt", "response", "explanation")
            given = {name: write_form.cleaned_data[name] for name in names}
            known_items.write_known(study, answers=write_form.answers, by=member, **given)
            messages.success(request, "The item is added.")
            return redirect("known", study.slug)
    if column_form.is_valid():
        with errors_on(column_form):
            made = known_items.known_from_column(study, by=member, **column_form.cleaned_data)
            messages.success(request, f"Set aside {counted(made, 'item')}.")
            return redirect("known", study.slug)
    items = known_items.known_items(study)
    context = {
        "page": page_of(request, items),
        "practice_is_off": study.pass_mark is None and items.filter(purpose="practice").exists(),
        "warnings": known_items.gold_warnings(study),
        "write_form": write_form,
        "column_form": column_form,
    }
    return render(request, "annotate/known.html", context)


@page(Rule.RESEARCHER, "GET", "POST")
def known_item(request: HttpRequest, member: Member, number: int) -> HttpResponse:
    study = member.study
    item = get_object_or_404(study.all_items(), number=number, purpose__in=dict(PURPOSES))
    if "remove" in request.POST:
        withdraw_items(study, study.item_set.filter(pk=item.pk), by=member)
        messages.success(request, "The item is withdrawn. The Items page can restore it.")
        return redirect("known", study.slug)
    names = ("purpose", "prompt", "response", "explanation")
    initial = {name: getattr(item, name) for name in names}
    initial["seen"] = known_items.known_state(item)
    form = WriteForm(study.rubric, request.POST or None, answers=item.expected, initial=initial)
    form.order_fields(["prompt", "response"])
    if form.is_valid():
        with errors_on(form):
            given = {name: form.cleaned_data[name] for name in (*names, "seen")}
            known_items.edit_known(item, answers=form.answers, by=member, **given)
            messages.success(request, "The item is saved.")
            return redirect("known", study.slug)
    return render(request, "annotate/known_item.html", {"form": form, "item": item})
