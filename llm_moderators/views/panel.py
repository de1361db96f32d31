"""The pages of a study's panel, of one moderator, and of the second look."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotate.accounts.access import Rule, page
from annotate.models import Member
from annotate.rounds.finding import find_round
from annotate.views.forms import errors_on
from common.toml import validate
from endpoints.models import Endpoint
from endpoints.replies import Status
from jobs.progress import progress_of, with_parts
from llm_moderators import panels, runs
from llm_moderators.forms import RESPONDER, ModelForm, RunForm
from llm_moderators.models import Kind
from llm_moderators.specs import ModeratorSpec, SafetySpec
from llm_moderators.verdict_counts import verdict_counts
from llm_moderators.verdicts import first_verdicts, moderators, responder

KINDS = {kind.value: kind.label for kind in Kind if kind != Kind.IMPORTED}


@page(Rule.RESEARCHER, "GET", "POST")
def overview(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    form = RunForm(study, request.POST or None)
    if form.is_valid():
        with errors_on(form):
            given = form.cleaned_data
            round, budget = find_round(study, given["round"]), given["budget"]
            if "trial" in request.POST:
                job = runs.start_trial(
                    study, by=member, round=round, budget=budget, size=given["size"]
                )
            else:
                job = runs.start_run(
                    study, by=member, round=round, budget=budget, retry=given["retry"]
                )
            return redirect("run", study.slug, job.pk)
    judges = moderators(study)
    voters = [judge for judge in judges if judge.votes]
    context = {
        "verdict_counts": verdict_counts(judges),
        "voters": len(voters),
        "majority": len(voters) // 2 + 1,
        "can_run": any(judge.kind != Kind.IMPORTED for judge in voters),
        "responder": responder(study),
        "prompts_only": study.items().order_by("number").values_list("response").first() == (None,),
        "form": form,
        "runs": [progress_of(job) for job in with_parts(study.jobs.all())[:8]],
    }
    return render(request, "moderators/panel.html", context)


@page(Rule.RESEARCHER, "GET", "POST")
def new_moderator(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    kind = request.GET["kind"] if request.GET.get("kind") in KINDS else Kind.CHAT.value
    form = ModelForm(study, kind, request.POST or None, {})
    if form.is_valid():
        with errors_on(form):
            spec = validate({**form.settings, "kind": kind}, ModeratorSpec, source="The moderator")
            panels.save_moderator(study, spec, by=member, new=True)
            messages.success(request, f"{spec.title} is on the panel. Try it on a few items.")
            return redirect("moderators", study.slug)
    context = {
        "form": form,
        "kind": kind,
        "kinds": KINDS,
        "possible": kind == Kind.KEYWORDS or Endpoint.objects.exists(),
    }
    return render(request, "moderators/new.html", context)


@page(Rule.RESEARCHER, "GET", "POST")
def moderator(request: HttpRequest, member: Member, moderator: int) -> HttpResponse:
    study = member.study
    judge = get_object_or_404(study.moderators, pk=moderator)
    if "votes" in request.POST:
        panels.set_votes(study, judge, request.POST["votes"] == "yes", by=member)
        return redirect("moderator", study.slug, judge.pk)
    form = None
    if judge.kind in KINDS:
        form = ModelForm(study, judge.kind, request.POST or None, judge.settings)
    if form and form.is_valid():
        with errors_on(form):
            settings = {**form.settings, "kind": judge.kind}
            spec = validate(settings, ModeratorSpec, source="The moderator")
            saved = panels.save_moderator(study, spec, by=member)
            messages.success(request, f"Saved as version {saved.version}.")
            return redirect("moderator", study.slug, saved.pk)
    verdicts = first_verdicts([judge])
    if failures := "failures" in request.GET:
        verdicts = verdicts.filter(status__in=set(Status) - {Status.OK})
    versions = study.moderators.filter(name=judge.name).order_by("-version")
    context = {
        "judge": judge,
        "form": form,
        "versions": verdict_counts(list(versions)),
        "failures": failures,
        "page": Paginator(verdicts.prefetch_related("item").order_by("-pk"), 25).get_page(
            request.GET.get("page")
        ),
    }
    return render(request, "moderators/moderator.html", context)


@page(Rule.RESEARCHER, "GET", "POST")
def second_look(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    if "off" in request.POST:
        panels.set_second_look(study, None, by=member)
        return redirect("moderators", study.slug)
    second = responder(study)
    form = ModelForm(study, RESPONDER, request.POST or None, second.settings if second else {})
    if form.is_valid():
        with errors_on(form):
            spec = validate(form.settings, SafetySpec, source="The responder")
            panels.set_second_look(study, spec, by=member)
            messages.success(request, "The next run takes a second look.")
            return redirect("moderators", study.slug)
    context = {"form": form, "responder": second, "possible": Endpoint.objects.exists()}
    return render(request, "moderators/second_look.html", context)
