from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotate.accounts.access import Rule, page
from annotate.models import Member
from annotate.views.shared import errors_on
from learning import hold_out as splitting
from learning.forms import HoldOutForm


@page(Rule.RESEARCHER, "GET", "POST")
def hold_out(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    if "end" in request.POST:
        splitting.end_hold_out(study, by=member)
        messages.success(request, "Moderators are scored on all items again.")
        return redirect("hold_out", study.slug)
    usual = splitting.usual_split(study)
    initial = {"share": f"{100 * usual.share:g}", "seed": usual.seed}
    form = HoldOutForm(request.POST or None, initial=initial)
    if form.is_valid():
        with errors_on(form):
            given = form.cleaned_data
            share = round(given["share"] / 100, 10)
            splitting.hold_out(study, share=share, seed=given["seed"], by=member)
            return redirect("hold_out", study.slug)
    return render(
        request, "learning/hold_out.html", {"form": form, "split": splitting.summary(study)}
    )
