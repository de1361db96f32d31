"""Who may audit an item: nobody who has labelled or ruled on it, or on an exact copy of it."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from adjudicate.models import Ruling
from annotate.models import Label, Round, Study
from common.db import chunks
from common.text import plain
from releases.choosing import words_of

Involved = dict[int, datetime]  # By a member's id, when they first gave an answer.


def copies(study: Study, texts: Collection[bytes]) -> dict[int, bytes]:
    """By id, every item with one of these `words_of`, withdrawn or set aside as it may be."""
    rows = study.all_items().values_list("pk", "prompt", "response").iterator(2000)
    found = ((pk, words_of(prompt, response)) for pk, prompt, response in rows)
    return {pk: words for pk, words in found if words in texts}


def involved(
    study: Study, items: Mapping[int, bytes], *, apart_from: Round | None = None
) -> dict[bytes, Involved]:
    """By text. Members whose names differ only in letter case are taken for one person."""
    namesakes = defaultdict(list)
    names = {pk: plain(name) for pk, name in study.members.values_list("pk", "name")}
    for pk, name in names.items():
        namesakes[name].append(pk)
    found: dict[bytes, Involved] = defaultdict(dict)
    for chunk in chunks(items):
        labels = Label.objects.filter(item__in=chunk).exclude(entry__round=apart_from)
        rulings = Ruling.objects.filter(item__in=chunk, member__isnull=False)
        answers: list[QuerySet[Any, Any]] = [
            labels.values_list("item", "member", "first_at"),
            rulings.values_list("item", "member", "created_at"),
        ]
        for item_id, member_id, at in (row for rows in answers for row in rows):
            people = found[items[item_id]]
            for pk in namesakes[names[member_id]]:
                people[pk] = min(at, people.get(pk, at))
    return found
