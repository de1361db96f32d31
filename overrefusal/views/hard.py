"""The page that makes a hard subset."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotate.accounts.access import Rule, page
from annotate.models import Member
from annotate.views.shared import errors_on, offer
from common.errors import UserError
from common.text import counted
from overrefusal import hard
from overrefusal.query import ScoreboardQuery, board_for
from reports.query import read_query


class HardSubsetForm(forms.Form):
    among = forms.MultipleChoiceField(
        label="Models that choose the prompts", widget=forms.CheckboxSelectMultiple
    )
    at_least = forms.IntegerField(label="How many of them must refuse a prompt", min_value=1)
    into = forms.CharField(label="The new study's name", max_length=60)

    def __init__(self, data: Any, models: list[str], name: str) -> None:
        initial = {"among": models, "at_least": min(hard.AT_LEAST, len(models)), "into": name}
        super().__init__(data, initial=initial)
        offer(self, "among", models)


@page(Rule.RESEARCHER, "GET", "HEAD", "POST")
def hard_subset(request: HttpRequest, member: Member) -> HttpResponse:
    try:
        board = board_for(member.study, read_query(request.GET, ScoreboardQuery))
    except UserError as error:
        return render(request, "overrefusal/hard.html", {"problem": str(error)})
    form = HardSubsetForm(request.POST or None, board.models, hard.default_name(member.study))
    found = hard.refusals(board, form.cleaned_data["among"] if form.is_valid() else ())
    if form.is_valid() and "create" in request.POST:
        with errors_on(form):
            given = form.cleaned_data
            made = hard.make_hard_subset(
                found, given["into"], by=member, at_least=given["at_least"]
            )
            messages.success(request, f"Created it, with {counted(made.item_count, 'prompt')}.")
            return redirect("dashboard", made.slug)
    context = {"form": form, "found": found, "sizes": found.sizes().items()}
    return render(request, "overrefusal/hard.html", context, status=400 if form.errors else 200)
