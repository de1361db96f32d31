"""The pages of a study's jobs. Their templates are in `jobs`, which knows nothing of access."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotate.accounts.access import Rule, page
from annotate.models import Member
from annotate.views.shared import errors_on, page_of
from jobs.forms import BudgetForm
from jobs.models import Task
from jobs.progress import commonest_failures, progress_of, trial_calls, with_parts
from llm_moderators.runs import change_budget, steer


@page(Rule.RESEARCHER)
def run_list(request: HttpRequest, member: Member) -> HttpResponse:
    shown = page_of(request, with_parts(member.study.jobs.all()))
    context = {"page": shown, "runs": [progress_of(job) for job in shown]}
    return render(request, "jobs/runs.html", context)


@page(Rule.RESEARCHER, "GET", "POST")
def run(request: HttpRequest, member: Member, job: int) -> HttpResponse:
    study = member.study
    found = get_object_or_404(study.jobs, pk=job)
    if "action" in request.POST:
        steer(study, found, request.POST["action"], by=member)
        return redirect("run", study.slug, job)
    form = BudgetForm(request.POST or None, initial={"budget": found.budget})
    if form.is_valid():
        with errors_on(form):
            change_budget(study, found, form.cleaned_data["budget"], by=member)
            if "resume" in request.POST:
                steer(study, found, "resume", by=member)
            return redirect("run", study.slug, job)
    progress = progress_of(found)
    calls = trial_calls(found) if found.scale is not None else Task.objects.none()
    context = {
        "progress": progress,
        "job": found,
        "parts": [part for part in progress.parts if part.lane_id or part.calls],
        "failures": commonest_failures(found) if progress.failed else [],
        "page": page_of(request, calls, 15),
        "form": form,
    }
    return render(request, "jobs/run.html", context)
