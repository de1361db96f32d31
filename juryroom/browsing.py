"""Finding items, and gathering all that is known about them, for researchers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from adjudicate.validated import validated_answers
from annotate.majority import Tally
from annotate.models import Item, Purpose, Study
from annotate.questions.base import Answers
from annotate.rounds.finding import home_entries
from annotate.studies import check_column
from llm_moderators.held_out import split_of
from llm_moderators.verdicts import ensemble_answers
from reports.selection import EVERYTHING, Selection

FILTERS = ("search", "state", "round", "person", "people", "moderators", "panel", "import")


@dataclass(frozen=True)
class ItemRow:
    item: Item
    state: str
    counted: int
    wanted: int
    validated: Answers | None
    ensemble: Tally | None
    held_out: bool  # Then no page shows the ensemble's answer beside the people's.


def selection_from(
    study: Study, given: Mapping[str, Any], base: Selection | None = None
) -> Selection:
    """The browser's filters, which are only short for conditions."""
    filters = {name: given.get(name) for name in FILTERS}
    filters["person"] = filters["person"] and f"#{filters['person']}"
    selection = (base or Selection.of(given)).plus(study, **filters)
    if column := given.get("column"):
        check_column(study, column)
        return Selection((*selection.where, f"{column}={given.get('value') or ''}"), selection.ids)
    return selection


def find_items(study: Study, selection: Selection = EVERYTHING, **filters: Any) -> QuerySet[Item]:
    """With those that are set aside. Withdrawn ones are shown only when they are asked for."""
    selection, among = selection_from(study, filters, selection), study.all_items()
    if "withdrawn" not in selection.values(study, "state"):
        among = among.filter(withdrawn=False)
    return selection.items(study, among).order_by("number")


def item_rows(study: Study, items: list[Item]) -> list[ItemRow]:
    ids = [item.pk for item in items]
    by_item = {entry.item_id: entry for entry in home_entries().filter(item__in=ids)}
    found = validated_answers(study, Item.objects.filter(pk__in=ids))
    validated = {one.item_id: one.answers for one in found if one.complete}
    ensemble = ensemble_answers(study, item_ids=ids)
    result, split = [], split_of(study)
    for item in items:
        entry = by_item[item.pk]
        state = "ruled" if entry.ruled else entry.outcome
        if item.withdrawn or item.purpose != Purpose.STUDY:
            state = "withdrawn" if item.withdrawn else item.purpose
        answers, held = validated.get(item.pk), bool(split and split.holds(item.prompt))
        labels = entry.counted, entry.wanted - entry.spared
        result.append(ItemRow(item, state, *labels, answers, ensemble.get(item.pk), held))
    return result


def evidence_for(item: Item) -> dict[str, QuerySet[Any]]:
    """What people did with an item, with every revision."""
    labels = item.labels.select_related("member", "entry__round")
    return {
        "labels": labels.order_by("first_at", "member__number", "-revision"),
        "skips": item.assignments.exclude(skip_reason="").select_related("member"),
        "rulings": item.rulings.select_related("member").order_by("-revision"),
    }
