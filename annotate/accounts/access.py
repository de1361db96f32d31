"""Who may open a route. A view without a rule is refused by `juryroom.middleware`."""

from collections.abc import Callable
from enum import Enum
from functools import wraps
from typing import Any

from django.contrib.auth.models import AnonymousUser, User
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest
from django.http.response import HttpResponseBase
from django.views.decorators.http import require_http_methods

from annotate.models import Member, Role, Study
from annotate.people.members import add_member, free_name

View = Callable[..., HttpResponseBase]


class Rule(Enum):
    PUBLIC = "public"
    SIGNED_IN = "signed in"
    CREATOR = "creator"  # The operator, or a researcher of any study.
    OPERATOR = "operator"
    # These three need a `study` in the route.
    MEMBER = "member"
    ADJUDICATOR = "adjudicator"
    RESEARCHER = "researcher"


_ROLES = {
    Rule.MEMBER: set(Role),
    Rule.ADJUDICATOR: {Role.ADJUDICATOR, Role.RESEARCHER},
    Rule.RESEARCHER: {Role.RESEARCHER},
}


def admit(user: User, rule: Rule, slug: str | None) -> Member | None:
    """The user's membership, if the rule is about a study. Outsiders cannot tell that it exists."""
    if (rule is Rule.OPERATOR and not user.is_superuser) or (
        rule is Rule.CREATOR and not can_create_studies(user)
    ):
        raise PermissionDenied
    if rule not in _ROLES:
        return None
    member = Member.objects.select_related("study").filter(user=user, study__slug=slug).first()
    if member is None and user.is_superuser and (study := Study.objects.filter(slug=slug).first()):
        name = free_name(study, user.username)
        member = add_member(study, name=name, role=Role.RESEARCHER, user=user)
    if member is None:
        raise Http404
    if member.role not in _ROLES[rule]:
        raise PermissionDenied
    return member


def can_create_studies(user: User) -> bool:
    return user.is_superuser or user.memberships.filter(role=Role.RESEARCHER).exists()


def page(rule: Rule, *methods: str) -> Callable[[View], View]:
    """Open a page to those whom the rule admits, for GET unless other methods are given.

    Under a study's rule, the view gets the `member` in place of the route's `study`.
    """

    def decorate(view: View) -> View:
        checked = require_http_methods([*methods] or ["GET", "HEAD"])(view)

        @wraps(view)
        def guarded(request: HttpRequest, **route: Any) -> HttpResponseBase:
            if rule is Rule.PUBLIC:
                return checked(request, **route)
            if isinstance(request.user, AnonymousUser):
                return redirect_to_login(request.get_full_path())
            if member := admit(request.user, rule, route.pop("study", None)):
                route["member"] = request.member = member  # type: ignore[attr-defined]
            return checked(request, **route)

        guarded.rule = rule  # type: ignore[attr-defined]
        return guarded

    return decorate


def rule_of(view: View) -> Rule | None:
    rule = getattr(getattr(view, "cls", view), "rule", None)
    return rule if isinstance(rule, Rule) else None


def signed_in_user(request: HttpRequest) -> User:
    if not isinstance(request.user, User):
        raise PermissionDenied
    return request.user


def context(request: HttpRequest) -> dict[str, Any]:
    """Gives every template of a study's pages its `member` and `study`."""
    member = getattr(request, "member", None)
    return {"member": member, "study": member.study} if member else {}
