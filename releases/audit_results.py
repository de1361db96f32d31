"""What an audit has found so far, and what that comes to."""

import tomllib
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.db.models import Max, Q

from annotate.models import Event, Item, Label, Study
from annotate.questions.base import Answers
from annotate.rubric import Rubric
from releases.choosing import words_of
from releases.format1 import bound
from releases.format1.audit_sample import Check, with_outcome
from releases.format1.evidence import choices_only
from releases.format1.manifest import AuditSummary
from releases.format2 import sequential as sequence
from releases.format2.sequential import SequentialAudit
from releases.independence import copies, involved
from releases.metadata import masked
from releases.models import Audit

# Long enough to undo a slip, and too short to be talked into another answer.
GRACE = timedelta(minutes=2)


def as_auditors_read(rubric_toml: str) -> dict[str, Any]:
    """What an auditor reads of a rubric."""
    aliases: Any = {"__all__": {"options": {"__all__": {"aliases"}}}}
    rubric = Rubric.model_validate(tomllib.loads(rubric_toml)).asked
    return rubric.model_dump(exclude={"keep": True, "title": True, "questions": aliases})


def rubric_of(audit: Audit) -> Rubric:
    """As it was when the audit began, and so in the release."""
    earlier = audit.study.rubric_versions.filter(created_at__lte=audit.started_at)
    return earlier.latest("number").rubric


def checks_of(audit: Audit, *, whole: bool = False) -> list[Check]:
    """Each item that the audit needs and that is done."""
    checks = _answered(audit, whole=whole)
    if not audit.sequential:
        return checks
    needed = set(_in_order(audit)[: _size(audit, checks)])
    checks = [check for check in checks if check.id in needed]
    return checks_of(audit, whole=True) if len(checks) == len(needed) and not whole else checks


def _in_order(audit: Audit) -> list[str]:
    return bound.draw(audit.expected, size=len(audit.expected), seed=audit.seed)


def _size(audit: Audit, checks: Sequence[Check]) -> int:
    if not audit.sequential:
        return len(audit.expected)
    design = {"population": audit.population, "most": len(audit.expected)}
    return sequence.course(error_places(audit, checks), target=audit.target, **design).rows


def _answered(audit: Audit, *, whole: bool) -> list[Check]:
    """An item's first auditor's answer stands, excluded or not."""
    rubric, round = rubric_of(audit), audit.round
    firsts: dict[str, Label] = {}
    labels = Label.objects.filter(entry__round=round).select_related("member", "item")
    for label in labels.order_by("first_at", "member__number", "revision"):
        first = firsts.setdefault(label.item.key, label)
        if first.member_id == label.member_id and label.created_at <= label.first_at + GRACE:
            firsts[label.item.key] = label
    skipped = set(round.entries.filter(skips__gt=0).values_list("item__key", flat=True))
    # Finding the copies takes a pass over the study, so it waits until the result is needed.
    texts = {one.item_id: words_of(one.item.prompt, one.item.response) for one in firsts.values()}
    if whole or len(firsts.keys() | skipped) == len(audit.expected):
        texts = copies(audit.study, set(texts.values()))
    earlier = involved(audit.study, texts, apart_from=round)
    checks = []
    for key in _in_order(audit):
        if key in skipped:
            checks.append(Check(id=key, skipped=True))
        elif given := firsts.get(key):
            seen_at = earlier[texts[given.item_id]].get(given.member_id)
            check = Check(
                id=key,
                rater=given.member.pseudonym,
                answers=choices_only(rubric, given.answers),
                had_ruled=seen_at is not None and seen_at <= given.created_at,
                insider=given.member.can_rule,
            )
            checks.append(check)
    return checks


def summarise(audit: Audit, checks: Sequence[Check] | None = None) -> AuditSummary:
    """Where the audit stands. Once it is closed, that never changes."""
    if audit.summary:
        kind = SequentialAudit if audit.sequential else AuditSummary
        return kind.model_validate(audit.summary)
    checks = checks_of(audit) if checks is None else checks
    events = _events_during(audit)
    shown = [column for e in events if "shown_columns" in e for column in e["shown_columns"]["to"]]
    published = [c.key for c in audit.release.manifest.columns if c.holds == "meta"]
    summary = AuditSummary(
        number=audit.number,
        release=audit.release.manifest.rows_of,
        split=audit.split,
        population=audit.population,
        size=_size(audit, checks),
        target=audit.target,
        seed=audit.seed,
        state="unfinished",
        done=len(checks),
        errors=None,
        skips=sum(check.skipped for check in checks),
        by_insiders=sum(check.insider for check in checks),
        shown_columns=masked([*audit.shown_columns, *shown], published),
        most_wrong=None,
    )
    if audit.sequential:
        beyond = audit.round.entries.filter(shuffle__gte=summary.size)
        unused = beyond.filter(Q(labels__isnull=False) | Q(skips__gt=0)).distinct().count()
        summary = SequentialAudit(**dict(summary), most_rows=len(audit.expected), unused=unused)
    if summary.done < summary.size:
        return summary
    errors = error_places(audit, checks)
    changes = [event["rubric"] for event in events if "rubric" in event]
    if any(
        as_auditors_read(change["from"]) != as_auditors_read(change["to"]) for change in changes
    ):
        return summary.model_copy(update={"state": "void", "errors": len(errors)})
    if isinstance(summary, SequentialAudit):
        return sequence.with_outcome(summary, errors)
    return with_outcome(summary, len(errors))


def error_places(audit: Audit, checks: Sequence[Check]) -> list[int]:
    rubric = rubric_of(audit)
    wrong = {check.id for check in checks if check.is_error(rubric, audit.expected[check.id])}
    return [place for place, key in enumerate(_in_order(audit)) if key in wrong]


def _events_during(audit: Audit) -> list[dict[str, Any]]:
    """Changes to the rubric or to the shown columns, up to the audit's latest label."""
    last = Label.objects.filter(entry__round=audit.round).aggregate(at=Max("created_at"))["at"]
    events = Event.objects.filter(
        Q(detail__has_key="rubric") | Q(detail__has_key="shown_columns"),
        study=audit.study,
        at__range=(audit.started_at, last or audit.started_at),
    )
    return list(events.order_by("pk").values_list("detail", flat=True))


def summaries(study: Study) -> list[AuditSummary]:
    return [summarise(audit) for audit in study.audits.order_by("number")]


def mistakes(audit: Audit) -> list[tuple[Item, Answers, Check]]:
    """Each error's item and released answers. They stay hidden while auditors are at work."""
    if summarise(audit).errors is None:
        return []
    rubric, drawn = rubric_of(audit), Item.objects.filter(draws__round=audit.round)
    items = {item.key: item for item in drawn}
    found = ((items[check.id], audit.expected[check.id], check) for check in checks_of(audit))
    return [(item, due, check) for item, due, check in found if check.is_error(rubric, due)]
