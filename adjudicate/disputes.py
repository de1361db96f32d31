"""Which items wait for a ruling, and what an adjudicator may see of them."""

from dataclasses import dataclass
from datetime import timedelta

from django.db.models import F, QuerySet
from django.utils import timezone

from adjudicate.models import Claim, Ruling
from annotate.models import Entry, Item, Label, Member, Outcome, RoundKind, Study, Track
from annotate.rounds.finding import crowd_entries
from common.db import writing

CLAIM_LASTS = timedelta(minutes=10)


def current_rulings(study: Study) -> QuerySet[Ruling]:
    """Each with its entry's fingerprint as `labels_now`, and whether it `settles` its item."""
    rulings = study.rulings.filter(
        current=True, item__entries__track=Track.CROWD, item__entries__withdrawn=False
    )
    return rulings.annotate(
        labels_now=F("item__entries__fingerprint"), settles=F("item__entries__ruled")
    )


def stale_rulings(study: Study) -> QuerySet[Ruling]:
    """Rulings whose labels have changed since. They still stand, until someone rules again."""
    rulings = current_rulings(study).filter(settles=True)  # type: ignore[misc]
    return rulings.exclude(fingerprint=F("labels_now"))


def open_disputes(study: Study) -> QuerySet[Entry]:
    disputed = crowd_entries(study).filter(outcome=Outcome.DISPUTED, ruled=False)
    return disputed.order_by("round", "number")


def count_open_disputes(study: Study) -> int:
    # With no other condition, so that the index of ruled entries answers it alone.
    ruled = Entry.objects.filter(round__study=study, outcome=Outcome.DISPUTED, ruled=True)
    return study.main_round.disputed - ruled.count()


def blind_to(member: Member) -> list[int]:
    """Items that the member has yet to label blind, as an expert or a named auditor."""
    rounds = member.study.rounds.filter(kind__in=[RoundKind.EXPERT, RoundKind.AUDIT], is_open=True)
    mine = [round for round in rounds if member.pk in round.people]
    waiting = Entry.objects.filter(round__in=mine, outcome=Outcome.WAITING)
    done = member.assignments.filter(state__in=["labelled", "skipped"], pilot=0).values("item")
    return list(waiting.exclude(item__in=done).values_list("item_id", flat=True))


def disputes_for(member: Member) -> QuerySet[Entry]:
    return open_disputes(member.study).exclude(item__in=blind_to(member)).select_related("item")


def claim(member: Member, item: Item) -> None:
    """Note that the member is at work on it. It bars nobody."""
    with writing(member.study_id):
        Claim.objects.update_or_create(member=member, defaults={"item": item, "at": timezone.now()})


def claimed_by_others(member: Member) -> QuerySet[Claim]:
    recent = Claim.objects.filter(member__study=member.study, at__gt=timezone.now() - CLAIM_LASTS)
    return recent.exclude(member=member)


def claim_next(member: Member, *, after: int = 0) -> Item | None:
    """A dispute that nobody else has open: the first after that item's number, if any is."""
    with writing(member.study_id):
        free = disputes_for(member).exclude(item__in=claimed_by_others(member).values("item"))
        free = free.exclude(number=after).order_by("number")
        if entry := free.filter(number__gt=after).first() or free.first():
            claim(member, entry.item)
        return entry.item if entry else None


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

    @property
    def revision(self) -> int:
        return self.ruling.revision if self.ruling else 0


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
