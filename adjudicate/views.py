from collections import Counter, defaultdict
from typing import Any, Self, cast

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render

from adjudicate import disputes
from adjudicate.rulings import MAX_REASON, rule, take_back
from annotate.accounts.access import Rule, page
from annotate.models import Label, Member
from annotate.questions.forms import AnswersForm
from annotate.queue.blind import shown_item
from annotate.views.shared import errors_on, number_in
from common.errors import Conflict
from common.text import storable


class RulingForm(AnswersForm):
    reason = forms.CharField(widget=forms.Textarea({"rows": 2}), label="Reason")
    seen = forms.CharField(widget=forms.HiddenInput, required=False)
    replaces = forms.IntegerField(widget=forms.HiddenInput, required=False)
    rubric_version = forms.IntegerField(widget=forms.HiddenInput, required=False)

    @classmethod
    def about(cls, case: disputes.Case, data: QueryDict | None, **initial: Any) -> Self:
        study, ruling = case.item.study, case.ruling
        answers = case.entry.answers
        if ruling:
            answers = study.versions().still_offered(ruling.answers, ruling.rubric_version)
        initial |= {"seen": case.entry.fingerprint, "reason": ruling and ruling.reason}
        initial |= {"replaces": case.revision, "rubric_version": study.rubric_version}
        return cls(study.rubric, data, answers=answers, initial=initial)

    def save(self, case: disputes.Case, by: Member) -> None:
        names = ("reason", "seen", "replaces", "rubric_version")
        try:
            rule(case.item, answers=self.answers, by=by, **{n: self.cleaned_data[n] for n in names})
        except Conflict as error:
            # The page now shows what is new, so saving once more may replace it.
            self.data = data = cast(QueryDict, self.data).copy()
            for name in names[2:]:
                data[name] = str(self.initial[name])
            raise Conflict(f"{error} Save again if you still mean it.") from error


def too_late(request: HttpRequest, onward: HttpResponse) -> HttpResponse:
    """For an item that cannot be ruled on. It may have changed while its form was open."""
    if not (reason := request.POST.get("reason")):
        raise Http404
    messages.error(
        request,
        "That item takes no ruling now: its labels or the rubric have changed, or it was set aside "
        f'or withdrawn. Yours was not saved. You wrote: "{storable(reason[:MAX_REASON])}"',
    )
    return onward


def go_to_next(request: HttpRequest, member: Member, after: int = 0) -> HttpResponse:
    if item := disputes.claim_next(member, after=after):
        return redirect("dispute", member.study.slug, item.number)
    if disputes.disputes_for(member).exclude(number=after).exists():
        messages.info(request, "Other adjudicators have the remaining disputes open.")
    return redirect("disputes", member.study.slug)


@page(Rule.ADJUDICATOR)
def dispute_list(request: HttpRequest, member: Member) -> HttpResponse:
    if (after := number_in(request.GET, "after")) is not None:
        return go_to_next(request, member, after)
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
        return too_late(request, redirect("disputes", study.slug))
    if "take_back" in request.POST:
        take_back(case.item, by=member, replaces=number_in(request.POST, "replaces"))
        messages.success(request, "The ruling is taken back.")
        return redirect("disputes", study.slug)
    form = RulingForm.about(case, request.POST or None)
    if form.is_valid():
        with errors_on(form):
            form.save(case, member)
            if form.cleaned_data["seen"] != case.entry.fingerprint:
                return redirect("dispute", study.slug, number)
            messages.success(request, "Your ruling is saved.")
            return go_to_next(request, member, number)
    context = {
        "case": case,
        "item": shown_item(study, case.item),
        "form": form,
        "following": disputes.disputes_for(member).exclude(pk=case.entry.pk).exists(),
        "taken": disputes.claimed_by_others(member).filter(item=case.item).exists(),
    }
    return render(request, "adjudicate/dispute.html", context)
