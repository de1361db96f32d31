"""Adding people to a study, and finding them by name."""

import re
from itertools import count
from typing import Any

from django.db.models import Max

from annotate.models import Member, Study
from common.db import writing
from common.errors import UserError, listing
from common.text import plain, printable


def is_name(name: str) -> bool:
    return 0 < len(name) <= 150 and printable(name) == name and "\n" not in name


def namesake(study: Study, name: str) -> str | None:
    """A member's name that differs from this one in letter case or spacing at most."""
    names = study.members.order_by("number").values_list("name", flat=True)
    return next((one for one in names if plain(one) == plain(name)), None)


def add_member(study: Study, *, name: str, **fields: Any) -> Member:
    name = name.strip()
    if not is_name(name):
        raise UserError("A name must be one line of 1 to 150 characters.")
    with writing(study.pk):
        if study.members.filter(name=name).exists():
            raise UserError(f'This study already has someone called "{name}". Choose another name.')
        number = (study.members.aggregate(last=Max("number"))["last"] or 0) + 1
        return Member.objects.create(study=study, name=name, number=number, **fields)


def free_name(study: Study, wish: str) -> str:
    """The name, numbered if someone has it already."""
    wish = re.sub(r"\s+", " ", wish).strip()[:140]
    taken = set(map(plain, study.members.values_list("name", flat=True)))
    names = (wish if n == 1 else f"{wish} {n}" for n in count(1))
    return next(name for name in names if plain(name) not in taken)


def find_member(study: Study, name: str) -> Member:
    if member := study.members.filter(name=name).first():
        return member
    names = listing(study.members.order_by("name").values_list("name", flat=True))
    raise UserError(f'{study.slug} has no member called "{name}". Its members are: {names}.')
