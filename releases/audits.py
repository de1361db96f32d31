"""Auditing a release: a sample fixed in advance, labelled blind, and scored by fixed rules."""

import secrets
import tomllib
from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import Any

from django.db.models import Max, Q

from annotate.history import record
from annotate.models import Event, Item, Label, Member, Round, RoundKind, Study, Track
from annotate.questions.base import Answers
from annotate.rounds.changing import change_round, set_open
from annotate.rounds.sampling import Pick, Sample
from annotate.rounds.starting import start_separate_round
from annotate.rubric import Rubric
from annotate.studies import changing, locked
from common.db import chunks
from common.errors import UserError, listing
from common.text import counted
from releases.archive import opened, release_rows
from releases.choosing import words_of
from releases.format1 import bound
from releases.format1.audit_sample import Check, with_outcome
from releases.format1.evidence import choices_only
from releases.format1.manifest import AuditSummary
from releases.independence import copies, involved
from releases.metadata import masked
from releases.models import Audit, Release

# Long enough to undo a slip, and too short to be talked into another answer.
GRACE = timedelta(minutes=2)


def plan_audit(release: Release, *, target: float, errors: int = 0, split: str = "test") -> int:
    """How many items to audit so that the target is met with up to this many errors."""
    release_rows(release, split)
    if not 0 < target < 1 or errors < 0:
        raise UserError("Choose a target above 0% and below 100%, and allow 0 or more errors.")
    population = dict[Any, int](release.manifest.splits)[split]
    if size := bound.sample_size(population=population, target=target, errors=errors):
        return size
    raise UserError(
        f"That target tolerates only {bound.tolerated(population, target):,} wrong of "
        f"{counted(population, 'row')}. Allow fewer errors, or choose a looser target."
    )


def start_audit(
    release: Release,
    *,
    target: float,
    by: Member | None,
    errors: int = 0,
    split: str = "test",
    people: Sequence[Member] = (),
) -> Audit:
    study = release.study
    size = plan_audit(release, target=target, errors=errors, split=split)
    columns = [column for column in release.manifest.columns if column.holds == "answer"]
    released = {
        row["id"]: {c.key: row[c.name] for c in columns if row[c.name] is not None}
        for row in release_rows(release, split)
    }
    with opened(release) as archive:
        rubric = archive.read("audit/rubric.toml").decode()
    seed = secrets.randbelow(2**53)  # Never the researcher's, who could try seeds until one suits.
    keys = bound.draw(released, size=size, seed=seed)
    wanted = set(keys)
    texts, words = {}, {}
    for row in release_rows(release, split):
        words[row["id"]] = words_of(*(text := (row["prompt"], row.get("response"))))
        if row["id"] in wanted:
            texts[row["id"]] = text
    _check_auditors(study, people, words.values())
    alike = copies(study, {words[key] for key in keys})
    with locked(study):
        if running := open_audit(study):
            raise UserError(f"Audit {running.number} is still open. Finish or abandon it first.")
        if _asked(rubric) != _asked(study.rubric.as_toml()):
            raise UserError(
                f"The rubric was changed or reworded after release {release.version} was frozen, "
                "so auditors would answer other questions. Freeze a new release, and audit that."
            )
        items = [item for chunk in chunks(keys) for item in study.all_items().filter(key__in=chunk)]
        if any((item.prompt, item.response) != texts[item.key] for item in items):
            raise UserError(
                f"Items of release {release.version} were withdrawn, and others have their ids "
                "now. Freeze a new release, and audit that."
            )
        ids, barred = [item.pk for item in items], involved(study, alike)
        design = {"seed": seed, "population": len(released), "release": release.version}
        round = start_separate_round(
            study,
            RoundKind.AUDIT,
            Sample([Pick(pk, size / len(released)) for pk in ids], design),
            by=by,
            people=people,
            barred={item.pk: sorted(barred[words[item.key]]) for item in items},
        )
        return Audit.objects.create(
            study=study,
            number=(study.audits.aggregate(last=Max("number"))["last"] or 0) + 1,
            release=release,
            round=round,
            split=split,
            target=target,
            population=len(released),
            seed=seed,
            expected={key: released[key] for key in keys},
            shown_columns=study.shown_columns,
        )


def _check_auditors(study: Study, people: Sequence[Member], rows: Collection[bytes]) -> None:
    """Against every row, so that a refusal tells nothing of the sample."""
    if not people:
        return
    barred, named = involved(study, copies(study, set(rows))), {one.pk for one in people}
    if lost := sum(named <= barred[words].keys() for words in rows):
        raise UserError(
            f"This audit might never be finished: {listing([one.name for one in people])} already "
            f"labelled or ruled on {lost:,} of the {counted(len(rows), 'row')}, or on copies of "
            "them. Add an auditor who has not, or name nobody and invite one."
        )


def add_auditors(audit: Audit, people: Sequence[Member], *, by: Member | None) -> None:
    """To an audit that names its auditors. Any other is open to everyone already."""
    rows = release_rows(audit.release, audit.split)
    texts = {words_of(row["prompt"], row.get("response")) for row in rows}
    barred = involved(audit.study, copies(audit.study, texts), apart_from=audit.round)
    if names := [one.name for one in people if all(one.pk in barred[words] for words in texts)]:
        raise UserError(
            f"No row is open to {listing(names)}, who labelled or ruled on each, or on a copy. "
            "Add someone who has not."
        )
    with changing(audit.study, audit):
        if audit.summary:
            raise UserError(f"Audit {audit.number} is closed, so it takes no more auditors.")
        round = Round.objects.get(pk=audit.round_id)
        if round.people:
            named = audit.study.members.filter(pk__in=round.people, user__isnull=False)
            change_round(round, by=by, people=[*{*named, *people}])


def _asked(rubric_toml: str) -> dict[str, Any]:
    """What an auditor reads of a rubric."""
    aliases: Any = {"__all__": {"options": {"__all__": {"aliases"}}}}
    rubric = Rubric.model_validate(tomllib.loads(rubric_toml)).asked
    return rubric.model_dump(exclude={"keep": True, "title": True, "questions": aliases})


def _rubric_of(audit: Audit) -> Rubric:
    """As it was when the audit began, and so in the release."""
    earlier = audit.study.rubric_versions.filter(created_at__lte=audit.started_at)
    return earlier.latest("number").rubric


def open_audit(study: Study) -> Audit | None:
    return study.audits.filter(summary__isnull=True).first()


def find_audit(study: Study, number: int) -> Audit:
    if audit := study.audits.filter(number=number).first():
        return audit
    numbers = listing(study.audits.order_by("number").values_list("number", flat=True))
    raise UserError(f"{study.slug} has no audit {number}. Its audits are: {numbers}.")


def checks_of(audit: Audit, *, whole: bool = False) -> list[Check]:
    """Each sampled item that is done. Its first auditor's answer stands, excluded or not."""
    rubric, round = _rubric_of(audit), audit.round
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
    for key in bound.draw(audit.expected, size=len(audit.expected), seed=audit.seed):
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
        return AuditSummary.model_validate(audit.summary)
    checks = checks_of(audit) if checks is None else checks
    events = _events_during(audit)
    shown = [column for e in events if "shown_columns" in e for column in e["shown_columns"]["to"]]
    published = [c.key for c in audit.release.manifest.columns if c.holds == "meta"]
    summary = AuditSummary(
        number=audit.number,
        release=audit.release.manifest.rows_of,
        split=audit.split,
        population=audit.population,
        size=len(audit.expected),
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
    if summary.done < summary.size:
        return summary
    errors = _errors(audit, checks)
    changes = [event["rubric"] for event in events if "rubric" in event]
    if any(_asked(change["from"]) != _asked(change["to"]) for change in changes):
        return summary.model_copy(update={"state": "void", "errors": errors})
    return with_outcome(summary, errors)


def _errors(audit: Audit, checks: Sequence[Check]) -> int:
    rubric = _rubric_of(audit)
    return sum(check.is_error(rubric, audit.expected[check.id]) for check in checks)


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


def without_auditor(audit: Audit) -> int:
    """How many of the open items nobody in the study may take."""
    members = audit.study.members.filter(
        user__isnull=False, excluded=False, withdrawn_at=None, declined_at=None, paused_for=""
    )
    able = set(members.values_list("pk", flat=True))
    able &= set(audit.round.people or able)
    entries = audit.round.entries.filter(track=Track.AUDIT, skips=0, labels=None)
    barred = {item: set(ids or ()) for item, ids in entries.values_list("item", "barred")}
    for item, member in entries.values_list("item", "item__assignments__member").filter(
        item__assignments__state="skipped"
    ):
        barred[item].add(member)
    return sum(able <= ids for ids in barred.values())


def mistakes(audit: Audit) -> list[tuple[Item, Answers, Check]]:
    """Each error's item and released answers. They stay hidden while auditors are at work."""
    if summarise(audit).errors is None:
        return []
    rubric, drawn = _rubric_of(audit), Item.objects.filter(draws__round=audit.round)
    items = {item.key: item for item in drawn}
    found = ((items[check.id], audit.expected[check.id], check) for check in checks_of(audit))
    return [(item, due, check) for item, due, check in found if check.is_error(rubric, due)]


def check_complete(summary: AuditSummary) -> None:
    if summary.state in ("unfinished", "abandoned"):
        raise UserError(
            f"Audit {summary.number} is {summary.state} ({summary.done:,} of {summary.size:,} "
            "items done), so it certifies nothing."
        )


def request_of(audit: Audit) -> str:
    return f"audit-{audit.number}"


def close(audit: Audit, summary: AuditSummary, result: Release | None, by: Member | None) -> None:
    """Call under the study's lock."""
    audit.summary, audit.result = summary.model_dump(mode="json"), result
    audit.save(update_fields=["summary", "result"])
    set_open(audit.round, False, by=by)
    record(audit.study, f"closed audit {audit.number}: {summary.state}", by=by)


def abandon_audit(audit: Audit, *, by: Member | None) -> None:
    """Stop an unfinished audit. Every later card lists it, with the errors found so far."""
    with changing(audit.study, audit):
        summary = summarise(audit)
        if summary.state == "abandoned":
            return
        if summary.state != "unfinished":
            raise UserError(f"Audit {audit.number} is complete, so it cannot be abandoned.")
        change = {"state": "abandoned", "errors": _errors(audit, checks_of(audit, whole=True))}
        close(audit, summary.model_copy(update=change), None, by)
