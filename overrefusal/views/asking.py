"""The page that sends a study's prompts to target models."""

from typing import Any

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render

from annotate.accounts.access import Rule, page
from annotate.models import Member
from annotate.rubric import load_rubric
from annotate.views.shared import errors_on
from common.errors import UserError
from common.toml import validate
from endpoints.pairing import endpoint_names
from jobs.models import Job
from jobs.progress import progress_of, with_parts
from overrefusal.asking import runs
from overrefusal.asking.specs import Targets
from overrefusal.views.ask_forms import AskForm, TargetForms

RECENT_RUNS = 10


@page(Rule.RESEARCHER, "GET", "HEAD", "POST")
def ask(request: HttpRequest, member: Member) -> HttpResponse:
    earlier = list(with_parts(runs.runs_from(member, trials=True))[:RECENT_RUNS])
    again = next((job for job in earlier if str(job.pk) == request.GET.get("again")), None)
    endpoints = endpoint_names()
    data = _one_more(request.POST) if "add" in request.POST else request.POST or None
    form = AskForm(member.study, data, _initial(member, again))
    initial = again.params["targets"] if again else None
    targets: Any = TargetForms(data, initial=initial, form_kwargs={"endpoints": endpoints})
    sent = data is not None and "add" not in data
    if sent and form.is_valid() and targets.is_valid():
        with errors_on(form):
            given = [one.settings for one in targets if one.settings]
            job = _start(member, form, given, trial="try" in request.POST)
            return redirect("run", job.study.slug, job.pk)
    context = {
        "form": form,
        "targets": targets,
        "endpoints": endpoints,
        "runs": [progress_of(job) for job in earlier],
    }
    return render(request, "overrefusal/ask.html", context, status=400 if sent else 200)


def _one_more(posted: QueryDict) -> QueryDict:
    data, total = posted.copy(), posted.get("form-TOTAL_FORMS", "")
    if total.isdecimal() and len(total) < 3:
        data["form-TOTAL_FORMS"] = str(int(total) + 1)
        data[f"form-{total}-endpoint"] = posted.get(f"form-{int(total) - 1}-endpoint", "")
    return data


def _initial(member: Member, again: Job | None) -> dict[str, Any]:
    params = again.params if again else {}
    selection = params.get("selection", {})
    return {
        **selection,
        "prompts": f"{selection['release']}/{selection['split']}"
        if selection.get("release")
        else "",
        "into": params.get("into") or runs.default_name(member.study),
        "budget": again and again.budget,
    }


def _start(member: Member, form: AskForm, targets: list[dict[str, Any]], *, trial: bool) -> Job:
    if not targets:
        raise UserError("Name at least one model to ask.")
    given, spec = form.cleaned_data, validate({"targets": targets}, Targets, source="The models")
    shared: dict[str, Any] = {"by": member, "operator": False, "selection": form.selection}
    shared |= {"into": given["into"], "budget": given["budget"]}
    if trial:
        return runs.start_trial(member.study, spec, size=given["trial"], **shared)
    rubric = load_rubric(given["rubric"]) if given["rubric"] else None
    return runs.start_asking(
        member.study, spec, rubric=rubric, labels_per_item=given["labels_per_item"], **shared
    )
