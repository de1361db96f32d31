"""A study's items with their current labels, verdicts and rulings."""

import json
from collections.abc import Iterator
from typing import Any

from adjudicate.models import Ruling
from adjudicate.validated import validated_answers
from annotate.models import Item, Label, Purpose, Study, Track
from annotate.queue.early import further_labels
from common.db import as_text, chunks
from common.text import decoded
from llm_moderators.verdicts import ensemble_answers, first_verdicts, moderators
from reports.selection import EVERYTHING, Selection

Line = dict[str, Any]

_ITEM_FIELDS = ("pk", "key", "prompt", "response", "meta", "turns", "purpose", "expected")


def dump_lines(study: Study, selection: Selection = EVERYTHING) -> Iterator[Line]:
    """One for each item that is not withdrawn, in order. Read them inside `snapshot()`."""
    study.refresh_from_db()
    names = dict(study.members.values_list("pk", "name"))
    judges, rounds = moderators(study), dict(study.rounds.values_list("pk", "name"))
    weights, further = _weights(study, selection), further_labels(study)
    validated = {one.item_id: one.answers for one in validated_answers(study) if one.complete}
    chosen = selection.items(study, study.all_items().filter(withdrawn=False))
    for ids in chunks(list(chosen.order_by("number").values_list("pk", flat=True))):
        items = Item.objects.filter(pk__in=ids).order_by("number")
        lines = {row[0]: _line(study, *row[1:]) for row in items.values_list(*_ITEM_FIELDS)}
        _add_labels(lines, names, rounds, further)
        verdicts = (
            first_verdicts(judges)
            .filter(item__in=ids)
            .values_list(
                "item", "moderator__name", "status", "answers", "rubric_version", "confidence"
            )
        )
        for item_id, judge, status, answers, version, sure in sorted(verdicts, key=lambda v: v[1]):
            verdict = {"moderator": judge, "status": status, "answers": answers}
            verdict |= {} if sure is None else {"confidence": sure}
            lines[item_id]["verdicts"].append(verdict | {"rubric_version": version})
        for ruling in Ruling.objects.filter(item__in=lines, current=True):
            lines[ruling.item_id]["ruling"] = {
                "answers": ruling.answers,
                "reason": ruling.reason,
                "adjudicator": names.get(ruling.member_id or 0),
                "imported": ruling.imported,
                "rubric_version": ruling.rubric_version,
            }
        ensemble = ensemble_answers(study, item_ids=list(lines)) if judges else {}
        for item_id, line in lines.items():
            decided = item_id in ensemble and ensemble[item_id].settled
            line["ensemble"] = ensemble[item_id].answers if decided else None
            line["validated"] = validated.get(item_id)
            line["weight"], line["stratum"] = weights.get(item_id, (0.0, None))
            yield line


def _weights(study: Study, selection: Selection) -> dict[int, tuple[float, int]]:
    """By id, each covered item's weight and stratum in the report on these items."""
    from reports.human_sample import human_sample

    item_ids, design, _ = human_sample(study, selection)
    ids, *both = (one[design.covered].tolist() for one in (item_ids, design.weight, design.stratum))
    return dict(zip(ids, zip(*both, strict=True), strict=True))


def as_json_line(line: Line) -> str:
    """In ASCII, so that no text can drive a terminal or break a careless reader's lines."""
    return json.dumps(line, allow_nan=False) + "\n"


def _line(
    study: Study,
    key: str,
    prompt: str,
    response: str | None,
    meta: dict[str, Any],
    turns: Any,
    purpose: str,
    expected: Any,
) -> Line:
    # PostgreSQL keeps an object's keys in an order of its own.
    meta = {name: meta[name] for name in study.columns if name in meta} | meta
    line: Line = {"id": key, "prompt": prompt, "response": response, "meta": meta}
    line |= {"labels": [], "verdicts": [], "ruling": None}
    if turns:
        line["turns"] = turns
    if purpose != Purpose.STUDY:
        line |= {"purpose": purpose, "expected": expected}
    if study.simulated:
        line["simulated"] = True
    return line


def _add_labels(
    lines: dict[int, Line],
    names: dict[int, str],
    rounds: dict[int, str],
    further: set[tuple[int, int]],
) -> None:
    labels = Label.objects.filter(item__in=lines, current=True).order_by("first_at", "pk")
    facts = ["imported", "revision", "note", "flagged", "seconds"]
    facts += ["rubric_version", "outdated", "round"]
    rows = labels.values_list(
        "item", "member", as_text("answers"), "entry__track", "counted", *facts
    )
    for item_id, member_id, answers, track, stands, *values in rows:
        label = {"rater": names[member_id], "answers": decoded(answers), "track": track}
        label |= {"counted": stands and track == Track.CROWD, "stands": stands}
        label |= dict(zip(facts, values, strict=True))
        if track == Track.CROWD and (item_id, member_id) in further:
            label["further"] = True
        lines[item_id]["labels"].append(label | {"round": rounds.get(label["round"])})
