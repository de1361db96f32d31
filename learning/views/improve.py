"""The page on which a moderator is improved: its errors, its prompt, and what each version did."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from annotate.accounts.access import Rule, admit, page, signed_in_user
from annotate.models import Member, Study
from annotate.views.shared import number_in
from common.errors import Conflict, UserError
from common.text import as_number, storable
from learning.forms import SuggestionForm
from learning.hold_out import hold_out
from llm_moderators.models import Moderator
from llm_moderators.panels import set_votes
from llm_moderators.prompt_keys import HELD_OUT


@page(Rule.RESEARCHER, "GET", "POST")
def improve(request: HttpRequest, member: Member, moderator: int) -> HttpResponse:
    from learning.views.improve_context import improve_context

    versions = member.study.moderators
    if "based_on" in request.POST and not versions.filter(pk=moderator).exists():
        return redirect(_keep_discarded(request, member))
    judge = get_object_or_404(versions, pk=moderator)
    problem, status, typed = "", 200, {}
    if request.method == "POST":
        try:
            return redirect(_act(request, member, judge))
        except UserError as error:
            problem, status = str(error), 409 if isinstance(error, Conflict) else 400
            # What was typed stays in its box. The prompt that is stored counts as seen from now on.
            typed = {"prompt": storable(request.POST["prompt"])} if "prompt" in request.POST else {}
            judge = get_object_or_404(versions, pk=moderator)
    context = improve_context(request, member, judge) | typed | {"problem": problem}
    return render(request, "learning/improve.html", context, status=status)


def _keep_discarded(request: HttpRequest, member: Member) -> str:
    """The form of a draft that has been discarded meanwhile. What was typed there is not lost."""
    from learning.revising import revise

    study, given = member.study, request.POST
    base = {"name": storable(given.get("name", "")), "version": number_in(given, "based_on") or 0}
    judge, said = get_object_or_404(study.moderators, **base), "That draft had been discarded."
    if given.get("action") != "discard" and given.get("prompt") != given.get("seen"):
        judge = revise(study, judge, prompt=storable(given.get("prompt", "")), by=member)
        said += f" Your prompt is saved as version {judge.version}."
    messages.warning(request, said)
    return _address(study, judge, request)


def _act(request: HttpRequest, member: Member, judge: Moderator) -> str:
    """Do what the button says, and give the address to go on to."""
    from learning import lending, revising, suggesting, trying

    study, given = member.study, request.POST
    action, seen, at = given.get("action", "revise"), given.get("digest", ""), ""
    if action == "hold-out":
        hold_out(study, by=member)
    elif action == "run":
        part, also = (
            given.get("part", ""),
            study.moderators.filter(pk=number_in(given, "also") or 0),
        )
        budget = as_number(given["budget"]) or -1 if given.get("budget") else None
        trying.run_version(
            study, judge, by=member, part=part, also=[*also], budget=budget, seen=seen
        )
        at = "#held-out" * (part == HELD_OUT)
    elif action == "use":
        set_votes(study, judge, True, by=member, seen=seen)
        messages.success(request, trying.now_on_the_panel(study, judge))
    elif action == "suggest":
        if not (form := SuggestionForm(given, {})).is_valid():
            raise UserError("Choose an endpoint, and name the model that is to write the prompt.")
        suggesting.suggest(
            study, judge, question=request.GET.get("question"), by=member, **form.cleaned_data
        )
    elif action == "copy":
        if not (there := admit(signed_in_user(request), Rule.RESEARCHER, given.get("study"))):
            raise UserError("Choose a study.")
        lending.copy_learned(judge, there.study, by=there)
        messages.success(request, f"{judge.name} is on this study's panel. Start a run.")
        return reverse("moderators", args=[there.study.slug])
    elif action == "discard":
        judge = revising.discard(study, judge, by=member, seen=seen)
    elif action == "update":
        judge = revising.updated(study, judge, by=member)
    else:
        judge, at = _revise(request, member, judge)
    return f"{_address(study, judge, request)}{at}"


def _revise(request: HttpRequest, member: Member, judge: Moderator) -> tuple[Moderator, str]:
    from learning.revising import revise

    study, given = member.study, request.POST
    prompt, seen = (
        storable(given.get(name, "")).replace("\r\n", "\n") for name in ("prompt", "seen")
    )
    edited: dict[str, Any] = {"prompt": prompt, "seen_prompt": seen} if prompt != seen else {}
    number = number_in(given, "add")
    add = study.item_set.filter(number=number or 0).values_list("key", flat=True)
    saved = revise(study, judge, by=member, add=[*add], remove=given.getlist("remove"), **edited)
    if saved != judge and not saved.draft:
        messages.success(request, f"That is the same as version {saved.version}.")
    return saved, f"#item-{number}" if number else ""


def _address(study: Study, judge: Moderator, request: HttpRequest) -> str:
    query = request.GET.copy()
    if number_in(query, "against") == judge.pk:
        del query["against"]
    return f"{reverse('improve', args=[study.slug, judge.pk])}?{query.urlencode()}".removesuffix(
        "?"
    )
