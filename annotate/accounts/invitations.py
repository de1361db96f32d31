"""Accounts and invitations."""

import secrets

from django.contrib.auth.models import User
from django.utils.text import slugify

from annotate.history import record
from annotate.models import Member, Role, Study
from annotate.people.members import add_member, namesake
from annotate.studies import changing
from common.db import writing
from common.errors import UserError, check_choice


def new_account(name: str, *, operator: bool = False) -> User:
    """An account without a password, and with a user name that nobody has."""
    username = stem = slugify(name)[:40] or "person"
    while User.objects.filter(username__iexact=username).exists():
        username = f"{stem}-{secrets.randbelow(9000) + 1000}"
    return User.objects.create_user(username, first_name=name[:150], is_superuser=operator)


def invite(
    study: Study, name: str, *, role: str = Role.ANNOTATOR, expert: bool = False, by: Member | None
) -> Member:
    """A new member with an account of their own: a name never opens someone else's account."""
    check_choice(role, Role.values, "a role")
    with changing(study):
        if taken := namesake(study, name):
            raise UserError(
                f'This study already has someone called "{taken}". If that is the same person, '
                "use that name. If not, choose another."
            )
        member = add_member(study, name=name, role=role, expert=expert)
        member.user = new_account(member.name)
        member.save(update_fields=["user"])
        record(study, f"invited a new {'expert ' * expert}{role}", by=by, about=member)
    return member


def operator_account() -> User:
    """The site's first superuser, made if there is none."""
    with writing(lock=0):
        first = User.objects.filter(is_superuser=True, is_active=True).order_by("pk").first()
        return first or new_account("operator", operator=True)
