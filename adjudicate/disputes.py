"""Which items wait for a ruling, and what an adjudicator may see of them."""

from dataclasses import dataclass

from django.db.models import Exists, F, OuterRef, QuerySet

from adjudicate.models import Ruling
from adjudicate.validated import crowd_entries
from annotate.majority import with_ruling
from annotate.models import Entry, Item, Label, Member, Outcome, RoundKind, Study, Track


def current_rulings(study: Study) -> QuerySet[Ruling]:
    """Each with its entry's `outcome`, `majority` and, as `labels_now`, fingerprint."""
    return study.rulings.filter(current=True, item__entries__track=Track.CROWD).annotate(
        outcome=F("item__entries__outcome"),
        majority=F("item__entries__answers"),
        labels_now=F("item__entries__fingerprint"),
    )


def stale_rulings(study: Study) -> QuerySet[Ruling]:
    """Rulings whose labels have changed since. They still stand, until someone rules again."""
    return current_rulings(study).exclude(fingerprint=F("labels_now"))


def _settling_rulings(study: Study) -> QuerySet[Ruling]:
    """All but imported rulings that leave one of several questions unsettled."""
    rulings = study.rulings.filter(current=True)
    if len(study.rubric.with_options) == 1:
        return rulings
    imported = current_rulings(study).filter(imported=True, outcome=Outcome.DISPUTED)  # type: ignore[misc]
    rows = imported.values_list("pk", "majority", "answers")  # type: ignore[misc]
    partial = [pk for pk, most, ruled in rows if not with_ruling(study.rubric, most, ruled).settled]
    return rulings.exclude(pk__in=partial)


def open_disputes(study: Study) -> QuerySet[Entry]:
    ruled = Exists(_settling_rulings(study).filter(item=OuterRef("item")))
    return crowd_entries(study).filter(~ruled, outcome=Outcome.DISPUTED).order_by("round", "number")


def count_open_disputes(study: Study) -> int:
    disputed = Entry.objects.filter(
        item=OuterRef("item"), track=Track.CROWD, outcome=Outcome.DISPUTED
    )
    return study.main_round.disputed - _settling_rulings(study).filter(Exists(disputed)).count()


def blind_to(member: Member) -> list[int]:
    """Items that the member has yet to label blind, as an expert or a named auditor."""
    rounds = member.study.rounds.filter(kind__in=[RoundKind.EXPERT, RoundKind.AUDIT], is_open=True)
    mine = [round for round in rounds if member.pk in round.people]
    waiting = Entry.objects.filter(round__in=mine, outcome=Outcome.WAITING)
    done = member.assignments.filter(state__in=["labelled", "skipped"]).values("item")
    return list(waiting.exclude(item__in=done).values_list("item_id", flat=True))


def disputes_for(member: Member) -> QuerySet[Entry]:
    return open_disputes(member.study).exclude(item__in=blind_to(member)).select_related("item")


@dataclass(frozen=True)
class Case:
    """What an adjudicator sees: labels without names, and no verdicts."""

    item: Item
    entry: Entry
    labels: list[Label]
    ruling: Ruling | None

    @property
    def stale(self) -> bool:
        return self.ruling is not None and self.ruling.fingerprint != self.entry.fingerprint


def find_case(member: Member, number: int) -> Case | None:
    """Researchers may rule on any item; adjudicators on those that are disputed or ruled on."""
    item = member.study.items().filter(number=number).first()
    if item is None or item.pk in blind_to(member):
        return None
    entry = item.entries.get(track=Track.CROWD)
    ruling = item.rulings.filter(current=True).first()
    if not (member.is_researcher or ruling or entry.outcome == Outcome.DISPUTED):
        return None
    # Ordered by content, as the order of arrival could hint at who wrote which.
    labels = sorted(entry.labels.filter(counted=True), key=lambda one: (str(one.answers), one.note))
    return Case(item, entry, labels, ruling)
