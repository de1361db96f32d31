"""Signing in by a one-time link or a password, joining by an open link, and signing out."""

from django.contrib import auth
from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotate.accounts.access import Rule, page
from annotate.accounts.credentials import find_link, redeem_link
from annotate.models import OpenLink
from annotate.people import joining
from annotate.queue.blind import return_url
from annotate.sessions import BACKEND
from common.errors import UserError

sign_in = page(Rule.PUBLIC, "GET", "POST")(LoginView.as_view(template_name="annotate/sign_in.html"))


def _start_session(request: HttpRequest, user: User) -> None:
    auth.login(request, user, BACKEND)


@page(Rule.PUBLIC, "GET", "HEAD", "POST")
def sign_in_link(request: HttpRequest, secret: str) -> HttpResponse:
    """Only a POST uses the link up, so that a chat program's preview of it does not."""
    if request.method == "POST" and (user := redeem_link(secret)):
        _start_session(request, user)
        studies = list(user.memberships.values_list("study__slug", flat=True))
        return redirect("dashboard", studies[0]) if len(studies) == 1 else redirect("home")
    link = find_link(secret)
    return render(request, "annotate/link.html", {"link": link}, status=200 if link else 410)


@page(Rule.PUBLIC, "POST")
def sign_out(request: HttpRequest) -> HttpResponse:
    auth.logout(request)
    return redirect("sign_in")


@page(Rule.PUBLIC, "GET", "HEAD", "POST")
def join(request: HttpRequest, code: str) -> HttpResponse:
    link = get_object_or_404(OpenLink.objects.select_related("study"), code=code)
    study = link.study
    user = request.user if isinstance(request.user, User) else None
    ids = joining.prolific_ids(request.GET) if link.prolific else None
    if user and (member := study.members.filter(user=user).first()):
        # On a shared computer, the next participant must not work under the last one's id.
        if not (ids and member.prolific and member.prolific["PROLIFIC_PID"] != ids["PROLIFIC_PID"]):
            return redirect("label", study.slug)
        user = None
    problem = ""
    if request.method == "POST":
        try:
            member = joining.join(link, user=user, name=request.POST.get("name", ""), prolific=ids)
        except UserError as error:
            problem = str(error)
        else:
            if member.user and not user:
                _start_session(request, member.user)
            return redirect("label", study.slug)
    code = study.code_full if link.prolific else ""
    context = {"link": link, "has_room": joining.has_room(link), "problem": problem}
    return render(
        request, "annotate/join.html", {**context, "code": code, "return_url": return_url(code)}
    )
