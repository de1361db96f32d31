"""Saying which versions of the rubric the answers behind a figure are to."""

from collections import Counter
from typing import Any

from django.db.models import Count, QuerySet

from annotate.models import Item, Label, Study, Track
from llm_moderators.verdicts import first_verdicts, moderators


def count_by_version(rows: QuerySet[Any]) -> Counter[int]:
    return Counter(dict(rows.values_list("rubric_version").annotate(Count("pk"))))


def answers_by_version(study: Study, items: QuerySet[Item]) -> dict[str, Counter[int]]:
    """The labels, rulings and verdicts on these items that count."""
    tracks = [Track.CROWD, Track.EXPERT]
    answers = {
        "labels": Label.objects.filter(member__study=study, counted=True, entry__track__in=tracks),
        "rulings": study.rulings.filter(current=True, item__entries__ruled=True),
        "verdicts": first_verdicts(moderators(study)),
    }
    return {kind: count_by_version(rows.filter(item__in=items)) for kind, rows in answers.items()}


def version_notes(study: Study, items: QuerySet[Item]) -> list[str]:
    if study.rubric_version == 1:
        return []
    return list(filter(None, [study.versions().note(answers_by_version(study, items))]))
