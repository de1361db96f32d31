"""Joining a study through its open link, from anywhere or from Prolific."""

import re
import secrets
from collections.abc import Mapping

from django.contrib.auth.models import User
from django.db.models import Count, Q, QuerySet
from django.urls import reverse
from django.utils import timezone

from annotate.accounts.invitations import new_account
from annotate.history import record
from annotate.models import Member, OpenLink, Origin, Study, StudyState
from annotate.people.members import add_member, free_name
from annotate.studies import changing, locked
from common.db import writing
from common.errors import UserError

PROLIFIC_PARAMETERS = ("PROLIFIC_PID", "STUDY_ID", "SESSION_ID")


def create_link(study: Study, *, cap: int, prolific: bool = False, by: Member | None) -> OpenLink:
    if not 1 <= cap <= 100_000:
        raise UserError("A link's cap must be between 1 and 100,000 people.")
    with changing(study):
        record(study, f"made {'a Prolific' if prolific else 'an open'} link", by=by, cap=cap)
        return study.links.create(code=secrets.token_urlsafe(18), cap=cap, prolific=prolific)


def revoke_link(link: OpenLink, *, by: Member | None) -> None:
    """Nobody else can join. Those who have joined stay."""
    with writing(link.study_id):
        if OpenLink.objects.filter(pk=link.pk, revoked_at=None).update(revoked_at=timezone.now()):
            record(link.study, "revoked an open link", by=by)


def taking_part() -> QuerySet[Member]:
    """Those who decline, fail the practice, withdraw or are excluded give their place back."""
    members = Member.objects.filter(declined_at=None, withdrawn_at=None, excluded=False)
    return members.exclude(practice_passed=False)


def links_of(study: Study) -> QuerySet[OpenLink]:
    """The links that still work, each with the number of places `taken`."""
    taken = Count("members", filter=Q(members__in=taking_part().filter(study=study)))
    return study.links.filter(revoked_at=None).annotate(taken=taken).order_by("pk")


def path_of(link: OpenLink) -> str:
    """Prolific fills in the placeholders of its own links."""
    query = "&".join(f"{name}={{{{%{name}%}}}}" for name in PROLIFIC_PARAMETERS)
    return reverse("join", args=[link.code]) + (f"?{query}" if link.prolific else "")


def has_room(link: OpenLink) -> bool:
    return (
        link.revoked_at is None
        and link.study.state == StudyState.OPEN
        and taking_part().filter(link=link).count() < link.cap
    )


def prolific_ids(query: Mapping[str, object]) -> dict[str, str]:
    ids = {name: str(query.get(name, "")) for name in PROLIFIC_PARAMETERS}
    if not ids["PROLIFIC_PID"] or not all(re.fullmatch(r"[\w-]{0,64}", v) for v in ids.values()):
        raise UserError("This link lacks your Prolific id. Open the study from Prolific itself.")
    return ids


def join(
    link: OpenLink, *, user: User | None, name: str = "", prolific: dict[str, str] | None = None
) -> Member:
    """A new annotator, on a new account unless `user` is signed in."""
    study = link.study
    with locked(study, link):
        if user and (member := study.members.filter(user=user).first()):
            return member
        if prolific:
            # Anyone can type a participant's id, so it never opens an existing account.
            others = study.members.filter(origin=Origin.PROLIFIC).values_list("prolific", flat=True)
            if any(ids and ids["PROLIFIC_PID"] == prolific["PROLIFIC_PID"] for ids in others):
                raise UserError(
                    "This Prolific id has already joined. Use the browser that you began in, "
                    "or message the researcher on Prolific for a new sign-in link."
                )
            name = f"participant {len(others) + 1}"
        if not has_room(link):
            raise UserError("This study is not taking more people.")
        origin = Origin.PROLIFIC if prolific else Origin.LINK
        member = add_member(
            study, name=free_name(study, name), origin=origin, link=link, prolific=prolific
        )
        member.user = user or new_account(member.name)
        member.save(update_fields=["user"])
        record(study, "joined by a link", by=member)
    return member
