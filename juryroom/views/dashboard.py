from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotate.accounts.access import Rule, page
from annotate.models import Member
from juryroom.overview import overview
from llm_moderators.views.parts import unfinished_runs_context


@page(Rule.MEMBER)
def dashboard(request: HttpRequest, member: Member) -> HttpResponse:
    """A study's front door: everyone is sent to the page for their role."""
    if not member.is_researcher:
        return redirect("disputes" if member.can_rule else "label", member.study.slug)
    context = {"overview": overview(member.study), **unfinished_runs_context(member.study)}
    return render(request, "juryroom/dashboard.html", context)
