"""A person's own pages: their studies, their password and their API tokens."""

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotate.accounts.access import Rule, can_create_studies, page, signed_in_user
from annotate.accounts.credentials import issue_token, revoke_token
from annotate.studies import studies_of
from common.text import storable


@page(Rule.SIGNED_IN)
def home(request: HttpRequest) -> HttpResponse:
    user = signed_in_user(request)
    roles = dict(user.memberships.values_list("study", "role"))
    studies = [(study, roles.get(study.pk, "researcher")) for study in studies_of(user)]
    studies.sort(key=lambda pair: pair[0].state == "archived")
    context = {"studies": studies, "can_create": can_create_studies(user)}
    return render(request, "annotate/home.html", context)


@page(Rule.SIGNED_IN, "GET", "POST")
def account(request: HttpRequest) -> HttpResponse:
    user, action = signed_in_user(request), request.POST.get("action")
    kind = PasswordChangeForm if user.has_usable_password() else SetPasswordForm
    form = kind(user, request.POST if action == "password" else None)
    for field in form.fields.values():
        field.help_text = ""
        field.widget.attrs.pop("autofocus", None)
    token = None
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        messages.success(request, f'Your password is set. Your user name is "{user.username}".')
        return redirect("account")
    if action == "token":
        token = issue_token(user, name=storable(request.POST.get("name", ""))[:100] or "Token")
    elif (chosen := request.POST.get("revoke", "")).isdecimal():
        revoke_token(user, int(chosen))
        messages.success(request, "The token is revoked.")
        return redirect("account")
    context = {"form": form, "token": token, "tokens": user.api_tokens.order_by("pk")}
    return render(request, "annotate/account.html", context)
