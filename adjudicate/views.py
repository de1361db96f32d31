from collections import Counter, defaultdict
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from adjudicate import disputes
from adjudicate.rulings import rule
from annotate.accounts.access import Rule, page
from annotate.models import Label, Member
from annotate.questions.forms import AnswersForm
from annotate.queue.blind import shown_item
from annotate.views.shared import errors_on


class RulingForm(AnswersForm):
    reason = forms.CharField(widget=forms.Textarea({"rows": 2}), label="Reason")
    seen = forms.CharField(widget=forms.HiddenInput, required=False)


@page(Rule.ADJUDICATOR)
def dispute_list(request: HttpRequest, member: Member) -> HttpResponse:
    study, hidden = member.study, disputes.blind_to(member)
    lists: dict[str, Any] = {
        "open": disputes.disputes_for(member),
        "stale": disputes.stale_rulings(study).exclude(item__in=hidden).order_by("pk"),
        "ruled": disputes.current_rulings(study).exclude(item__in=hidden).order_by("-pk"),
    }
    counts = {
        "open": lists["open"].count() if hidden else disputes.count_open_disputes(study),
        "stale": lists["stale"].count(),
        "ruled": lists["ruled"].count(),
    }
    show = request.GET["show"] if request.GET.get("show") in lists else "open"
    paginator = Paginator(lists[show].select_related("item"), 50)
    paginator.count = counts[show]
    shown = paginator.get_page(request.GET.get("page"))
    votes: dict[int, Counter[str]] = defaultdict(Counter)
    labels = Label.objects.filter(item__in=[row.item_id for row in shown], counted=True)
    for item_id, answers in labels.filter(entry__track="crowd").values_list("item_id", "answers"):
        votes[item_id][" · ".join(text for _, text in study.rubric.describe(answers))] += 1
    rows = [(row, votes[row.item_id].most_common()) for row in shown]
    context = {"show": show, "counts": counts, "page": shown, "rows": rows, "hidden": hidden}
    return render(request, "adjudicate/disputes.html", context)


@page(Rule.ADJUDICATOR, "GET", "POST")
def dispute(request: HttpRequest, member: Member, number: int) -> HttpResponse:
    study = member.study
    if (case := disputes.find_case(member, number)) is None:
        raise Http404
    form = RulingForm(
        study.rubric,
        request.POST or None,
        answers=case.ruling.answers if case.ruling else case.entry.answers,
        initial={"seen": case.entry.fingerprint, "reason": case.ruling and case.ruling.reason},
    )
    others = disputes.disputes_for(member).exclude(pk=case.entry.pk)
    following = (
        others.filter(round=case.entry.round_id, number__gt=number).first() or others.first()
    )
    if form.is_valid():
        with errors_on(form):
            reason, seen = form.cleaned_data["reason"], form.cleaned_data["seen"]
            rule(case.item, answers=form.answers, reason=reason, seen=seen, by=member)
            if seen != case.entry.fingerprint:
                return redirect("dispute", study.slug, number)
            messages.success(request, "Your ruling is saved.")
            if following:
                return redirect("dispute", study.slug, following.number)
            return redirect("disputes", study.slug)
    context = {"case": case, "item": shown_item(study, case.item), "form": form}
    return render(request, "adjudicate/dispute.html", {**context, "following": following})
