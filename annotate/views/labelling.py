"""The annotator's pages: consent, guidelines, labelling and comfort settings."""

from itertools import islice

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.csrf import ensure_csrf_cookie

from annotate.accounts.access import Rule, page
from annotate.models import Member
from annotate.people import participation
from annotate.queue import serving, sql
from annotate.queue.gates import StopReason, stop_for, work_of
from annotate.views.shared import number_in

MOST_COUNTED = 1000  # Beyond this many items left, a progress bar would only discourage.


@page(Rule.MEMBER)
@ensure_csrf_cookie
def label(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    if (stop := stop_for(member)) and stop.why in (StopReason.CONSENT, StopReason.GUIDELINES):
        return redirect(stop.why.value, study.slug)
    if participation.unread_changes(member):
        return redirect("guidelines", study.slug)
    done = work_of(member).count()
    setup = {
        "questions": [q.model_dump() | {"type": q.shown_as} for q in study.rubric.asked.questions],
        "rubricVersion": study.rubric_version,
        "nextUrl": reverse("api_next", args=[study.slug]),
        "pastUrl": reverse("api_past", args=[study.slug]),
        "outbox": f"juryroom/{study.slug}/{member.pk}/{member.joined_at.timestamp()}/",
        "blur": study.blur if member.blur is None else member.blur,
        "breakMinutes": study.break_minutes,
        "done": done,
        "goal": _goal(member, done),
    }
    return render(request, "annotate/label.html", {"setup": setup})


def _goal(member: Member, done: int) -> int | None:
    """How many items the member will have done at most, if the end is in sight."""
    rounds = serving.working_rounds(member, sql.open_rounds(member.study_id))
    waiting = (found for one in rounds for found in serving.candidates(member, one.id))
    left = len(list(islice(waiting, MOST_COUNTED)))
    left += member.assignments.filter(expires_at__isnull=False, item__purpose="study").count()
    goals = [member.study.labels_per_person, done + left if left < MOST_COUNTED else None]
    return min(filter(None, goals), default=None)


@page(Rule.MEMBER, "GET", "POST")
def consent(request: HttpRequest, member: Member) -> HttpResponse:
    if request.method == "POST":
        participation.answer_consent(member, agreed=request.POST.get("agreed") == "yes")
        return redirect("label", member.study.slug)
    return render(request, "annotate/consent.html")


@page(Rule.MEMBER, "GET", "POST")
def guidelines(request: HttpRequest, member: Member) -> HttpResponse:
    if request.method == "POST":
        participation.confirm_guidelines(member, number_in(request.POST, "version"))
        return redirect("label", member.study.slug)
    return render(
        request, "annotate/guidelines.html", {"changes": participation.unread_changes(member)}
    )


class ComfortForm(forms.Form):
    blur = forms.BooleanField(required=False, label="Blur each item until I reveal it")
    daily_cap = forms.IntegerField(
        required=False,
        min_value=1,
        max_value=1_000_000,
        label="Most items in a day",
        help_text="Leave it empty for no limit of your own.",
    )


@page(Rule.MEMBER, "GET", "POST")
def comfort(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    blur = study.blur if member.blur is None else member.blur
    form = ComfortForm(
        request.POST or None,
        initial={"blur": blur, "daily_cap": member.daily_cap, "opt_outs": member.opt_outs},
    )
    if study.opt_out_choices:
        form.fields["opt_outs"] = forms.MultipleChoiceField(
            choices=[(name, name) for name in study.opt_out_choices],
            widget=forms.CheckboxSelectMultiple,
            required=False,
            label="Never show me these categories",
        )
    if form.is_valid():
        participation.set_comfort(member, **{"opt_outs": [], **form.cleaned_data})
        messages.success(request, "Your settings are saved.")
        return redirect("label", study.slug)
    return render(request, "annotate/comfort.html", {"form": form})


@page(Rule.MEMBER, "POST")
def withdraw(request: HttpRequest, member: Member) -> HttpResponse:
    participation.withdraw(member, keep_labels="remove" not in request.POST)
    return redirect("label", member.study.slug)
