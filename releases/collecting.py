"""Reading a study's labels, rulings and verdicts as evidence. Only what is named here leaves."""

import json
import tomllib
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar

from django.db.models import Count, F, QuerySet

from annotate.models import Label, Outcome, Study, Track
from annotate.questions.base import Answers
from annotate.queue.early import further_labels
from annotate.rounds.finding import crowd_entries
from annotate.rubric import Rubric
from common.db import as_text
from common.sql import id_list
from llm_moderators import verdicts
from llm_moderators.models import Moderator
from llm_moderators.quoting import quoted_items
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
from releases.format2 import manifest as format2

T = TypeVar("T")

_PRIVATE_SETTINGS = {"base_url", "api_key_env", "endpoint", "headers"}


def labels_wanted(study: Study) -> dict[int, int]:
    """How many labels each item's answer takes. It may have stopped early, or wait for more."""
    entries = crowd_entries(study)
    wanted = dict(entries.values_list("item_id", "wanted").iterator(5000))
    early = entries.filter(counted__lt=F("wanted")).exclude(outcome=Outcome.WAITING)
    labels = Label.objects.filter(entry__in=early, counted=True)
    return wanted | dict(labels.values_list("item").annotate(Count("pk")).iterator(5000))


def collect(
    study: Study, items: Mapping[int, Any], *, versioned: bool = False, rubric: Rubric | None = None
) -> Evidence:
    """The evidence on these items, which are given by their database ids.

    With `versioned`, its records are those of format 2. What was asked again is left out.
    `rubric` is the study's, with another keep rule.
    """
    members = {member.pk: member for member in study.members.order_by("number")}
    judges = {judge.pk: judge for judge in verdicts.moderators(study)}
    versions, seen, given_answers = study.versions(), set(), []

    def answers(given: Answers) -> str:
        given_answers.append(given)
        return json.dumps(choices_only(study.rubric, given))

    verdict_text = cache(lambda given: answers(json.loads(given)) if given else "null")

    def record(plain: tuple[Any, ...], *more: Any) -> Any:
        kind = getattr(format2, type(plain).__name__)
        return kind(*plain, *more) if versioned else plain

    def label(
        member: int, track: Any, given: str, counted: bool, late: bool, imported: bool, version: int
    ) -> Any:
        seen.add(member)
        name, text = members[member].pseudonym, answers(json.loads(given))
        return record(LabelRecord(name, track, counted, late, imported, text), version)

    def ruling(member: int | None, imported: bool, given: str, version: int) -> Any:
        if not (standing := versions.standing(json.loads(given), version)):
            return None
        seen.add(member or 0)
        name = members[member].pseudonym if member else None
        return record(RulingRecord(name, imported, answers(standing)), version)

    def first_verdict(judge: int, status: str, given: str | None, *more: Any) -> Any:
        text = verdict_text(given)
        return record(VerdictRecord(judges[judge].name, False, status, text), *more)

    def second_verdict(judge: int, status: str, given: str | None, version: int) -> Any:
        return record(VerdictRecord(judges[judge].name, True, status, given or "null"), version)

    labels = Label.objects.filter(member__in=members, current=True, outdated=False, pilot=0)
    labels = labels.filter(entry__track__in=[Track.CROWD, Track.EXPERT, Track.AUDIT])
    fields: list[Any] = ["item", "member", "entry__track", as_text("answers")]
    fields += ["counted", "late", "imported", "rubric_version"]
    labelled = _by_item(items, label, labels.values_list(*fields))
    for item_id, member_id in further_labels(study) if versioned else ():
        if item_id in items:
            its, name = labelled[items[item_id].id], members[member_id].pseudonym
            its[:] = [one._replace(further=True) if one.rater == name else one for one in its]
    rulings = study.rulings.filter(current=True)
    fields = ["item", "member", "imported", as_text("answers"), "rubric_version"]
    ruled = _by_item(items, ruling, rulings.values_list(*fields))
    fields = ["item", "moderator", "status", as_text("answers"), "rubric_version"]
    firsts = verdicts.first_verdicts(judges.values()).values_list(*fields, "confidence")
    judged = _by_item(items, first_verdict, firsts)
    if versioned:
        _mark_quoted(study, judges, items, judged)
    if responder := verdicts.responder(study):
        seconds = verdicts.second_verdicts(responder, judges.values())
        for id, more in _by_item(items, second_verdict, seconds.values_list(*fields)).items():
            judged.setdefault(id, []).extend(more)
    raters = [
        RaterRecord(m.pseudonym, m.origin, m.excluded) for m in members.values() if m.pk in seen
    ]
    return Evidence(
        as_read_back((rubric or study.rubric).without_retired(but_in=given_answers)),
        study.unanimous,
        list(items.values()),
        raters,
        labelled,
        ruled,
        judged,
        _panel(study),
    )


def _mark_quoted(
    study: Study,
    judges: Mapping[int, Moderator],
    items: Mapping[int, Any],
    judged: dict[str, list[Any]],
) -> None:
    chosen = study.item_set.filter(pk__in=id_list(items))
    for judge, quoted in quoted_items([*judges.values()], chosen).items():
        for id in judged.keys() & {items[pk].id for pk in quoted}:
            judged[id] = [
                one._replace(in_prompt=True) if one.moderator == judges[judge].name else one
                for one in judged[id]
            ]


def as_read_back(rubric: Rubric) -> Rubric:
    """TOML does not keep every line ending."""
    return Rubric.model_validate(tomllib.loads(rubric.as_toml()))


def _by_item(
    items: Mapping[int, ItemRecord], make: Callable[..., T], rows: QuerySet[Any, Any]
) -> dict[str, list[T]]:
    made = cache(make)
    found: dict[int, list[Any]] = defaultdict(list)
    for row in rows.iterator(5000):
        if row[0] in items and (one := made(*row[1:])):
            found[row[0]].append(one)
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
