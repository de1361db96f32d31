"""Creating a study, and its settings and history."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.text import slugify

from annotate import studies
from annotate.accounts.access import Rule, page, signed_in_user
from annotate.models import Member, Study
from annotate.views.rubric import RubricForm, built_in_rubrics
from annotate.views.settings_form import SettingsForm
from annotate.views.shared import errors_on, page_of

CONTENT_WARNING = (
    "This study shows text that can be offensive or upsetting, including references to "
    "violence, hate, self-harm and sex."
)
CONSENT = (
    "I am 18 or older and take part by my own choice. My answers, and how long they take, are "
    "recorded. They may be published under a pseudonym, never under my name."
)


class NewStudyForm(RubricForm):
    title = forms.CharField(max_length=200, widget=forms.TextInput({"autofocus": True}))
    labels_per_item = forms.IntegerField(
        initial=3, min_value=1, help_text="From different people. An odd number avoids most ties."
    )
    stop_early = forms.BooleanField(
        required=False,
        help_text="An item gets no more labels once they could not change its answers.",
    )
    onboarding = forms.BooleanField(
        required=False,
        initial=True,
        label="Begin with a content warning, consent and the guidelines",
        help_text="You can reword them in the settings.",
    )


def free_slug(title: str) -> str:
    slug = stem = slugify(title)[:50].strip("-_") or "study"
    taken = set(Study.objects.filter(slug__startswith=stem).values_list("slug", flat=True))
    for n in range(2, len(taken) + 2):
        if slug in taken:
            slug = f"{stem}-{n}"
    return slug


@page(Rule.CREATOR, "GET", "POST")
def new_study(request: HttpRequest) -> HttpResponse:
    built_in = built_in_rubrics()
    form = NewStudyForm(request.POST or None, initial={"rubric": built_in["prompt-safety"]["toml"]})
    if form.is_valid():
        given = form.cleaned_data
        onboarding: dict[str, Any] = {
            "content_warning": CONTENT_WARNING,
            "consent_text": CONSENT,
            "require_guidelines": True,
        }
        with errors_on(form):
            study = studies.create_study(
                free_slug(given["title"]),
                title=given["title"],
                rubric=form.parsed(),
                labels_per_item=given["labels_per_item"],
                stop_early=given["stop_early"],
                owner=signed_in_user(request),
                **(onboarding if given["onboarding"] else {}),
            )
            return redirect("data", study.slug)
    return render(request, "annotate/new_study.html", {"form": form, "built_in": built_in})


@page(Rule.RESEARCHER, "GET", "POST")
def settings(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    # On a copy, as a model form writes into its instance even when it is invalid.
    form = SettingsForm(request.POST or None, instance=Study.objects.get(pk=study.pk))
    if form.is_valid():
        with errors_on(form):
            studies.update_study(study, by=member, seen=form.seen, **form.edits)
            messages.success(request, "The settings are saved.")
            return redirect("settings", study.slug)
    return render(request, "annotate/settings.html", {"form": form})


@page(Rule.RESEARCHER, "POST")
def state(request: HttpRequest, member: Member) -> HttpResponse:
    studies.set_state(member.study, request.POST.get("state", ""), by=member)
    return redirect("dashboard", member.study.slug)


@page(Rule.RESEARCHER)
def history(request: HttpRequest, member: Member) -> HttpResponse:
    events = member.study.events.select_related("by", "about").order_by("-pk")
    shown = page_of(request, events, 100)
    return render(request, "annotate/history.html", {"page": shown})
