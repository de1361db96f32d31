"""Reading a study's labels, rulings and verdicts as evidence. Only what is named here leaves."""

import json
import tomllib
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar

from django.db.models import QuerySet

from adjudicate.validated import crowd_entries
from annotate.models import Label, Study, Track
from annotate.rubric import Rubric
from common.db import as_text
from llm_moderators import verdicts
from releases.format1.evidence import (
    Evidence,
    ItemRecord,
    LabelRecord,
    ModeratorRecord,
    Panel,
    RaterRecord,
    RulingRecord,
    SecondLook,
    VerdictRecord,
    choices_only,
)

T = TypeVar("T")

_PRIVATE_SETTINGS = {"base_url", "api_key_env", "endpoint", "headers"}


def labels_wanted(study: Study) -> dict[int, int]:
    return dict(crowd_entries(study).values_list("item_id", "wanted").iterator(5000))


def collect(study: Study, items: Mapping[int, ItemRecord]) -> Evidence:
    """The evidence on these items, which are given by their database ids."""
    members = {member.pk: member for member in study.members.order_by("number")}
    judges = {judge.pk: judge for judge in verdicts.moderators(study)}
    seen: set[int] = set()

    def answers(text: str) -> str:
        return json.dumps(choices_only(study.rubric, json.loads(text)))

    def label(
        member: int, track: Any, given: str, counted: bool, late: bool, imported: bool
    ) -> LabelRecord:
        seen.add(member)
        name = members[member].pseudonym
        return LabelRecord(name, track, counted, late, imported, answers(given))

    def ruling(member: int | None, imported: bool, given: str) -> RulingRecord:
        seen.add(member or 0)
        name = members[member].pseudonym if member else None
        return RulingRecord(name, imported, answers(given))

    def first_verdict(judge: int, status: str, given: str | None) -> VerdictRecord:
        return VerdictRecord(judges[judge].name, False, status, answers(given) if given else "null")

    def second_verdict(judge: int, status: str, given: str | None) -> VerdictRecord:
        return VerdictRecord(judges[judge].name, True, status, given or "null")

    labels = Label.objects.filter(
        member__in=members, current=True, entry__track__in=[Track.CROWD, Track.EXPERT, Track.AUDIT]
    )
    fields: list[Any] = ["item", "member", "entry__track", as_text("answers")]
    fields += ["counted", "late", "imported"]
    labelled = _by_item(items, label, labels.values_list(*fields))
    rulings = study.rulings.filter(current=True)
    fields = ["item", "member", "imported", as_text("answers")]
    ruled = _by_item(items, ruling, rulings.values_list(*fields))

    fields = ["item", "moderator", "status", as_text("answers")]
    firsts = verdicts.first_verdicts(judges.values()).values_list(*fields)
    judged = _by_item(items, first_verdict, firsts)
    if responder := verdicts.responder(study):
        seconds = verdicts.second_verdicts(responder, judges.values())
        for id, more in _by_item(items, second_verdict, seconds.values_list(*fields)).items():
            judged.setdefault(id, []).extend(more)

    raters = [
        RaterRecord(m.pseudonym, m.origin, m.excluded) for m in members.values() if m.pk in seen
    ]
    # As it will be read back: TOML does not keep every line ending.
    rubric = Rubric.model_validate(tomllib.loads(study.rubric.as_toml()))
    return Evidence(
        rubric,
        study.unanimous,
        list(items.values()),
        raters,
        labelled,
        ruled,
        judged,
        _panel(study),
    )


def _by_item(
    items: Mapping[int, ItemRecord], make: Callable[..., T], rows: QuerySet[Any, Any]
) -> dict[str, list[T]]:
    made = cache(make)
    found: dict[int, list[Any]] = defaultdict(list)
    for row in rows.iterator(5000):
        if row[0] in items:
            found[row[0]].append(made(*row[1:]))
    return {items[pk].id: sorted(records) for pk, records in found.items()}


def _panel(study: Study) -> Panel:
    judges = [
        ModeratorRecord(
            name=judge.name,
            version=judge.version,
            kind=judge.kind,
            votes=judge.votes,
            settings=_public(judge.settings),
            prompt=judge.instructions,
        )
        for judge in verdicts.moderators(study)
    ]
    second = None
    if responder := verdicts.responder(study):
        settings = _public(responder.settings)
        flip = {name: settings.pop(name) for name in ("question", "safe", "unsafe")}
        second = SecondLook(**flip, settings=settings)
    return Panel(moderators=sorted(judges, key=lambda judge: judge.name), second_look=second)


def _public(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: settings[name] for name in sorted(settings) if name not in _PRIVATE_SETTINGS}
