"""How far a study has come, at a cost that does not grow with its size."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db.models import (
    Case,
    Count,
    F,
    IntegerField,
    Min,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    Sum,
    When,
)
from django.db.models.functions import Greatest, Least
from django.utils import timezone

from annotate.models import Assignment, Entry, Member, Outcome, Round, RoundKind, Study, Track
from annotate.people.joining import taking_part
from annotate.queue.serving import lacking_labels
from annotate.rounds.finding import SAMPLES, entries_of
from annotate.rounds.known_items import known_items
from annotate.rounds.overlap import live_draws


@dataclass(frozen=True)
class Progress:
    items: int
    complete: int
    labels: int
    labels_wanted: int


def progress_of(round: Round) -> Progress:
    """By what this round asks for, whatever others do. A ruled or stopped item wants no more."""
    if round.kind == RoundKind.MAIN:
        return _of_main(round)
    wanted: Any = F("wanted")
    entries = entries_of(round).exclude(wanted=0)  # A sequential audit's rows in reserve.
    if round.kind in SAMPLES:
        had = round.draws.filter(item=OuterRef("item")).values("had")
        wanted = Greatest(Subquery(had), round.labels_per_item, output_field=IntegerField())
    labels = Least("counted", wanted, output_field=IntegerField())
    content = Q(ruled=True) | Q(spared__gt=0)
    done = Q(counted__gte=wanted) | content | Q(track=Track.AUDIT, skips__gt=0)
    totals = entries.aggregate(
        items=Count("pk"),
        complete=Count("pk", filter=done),
        labels=Sum(labels, default=0),
        labels_wanted=Sum(
            Case(When(content, then=labels), default=wanted, output_field=IntegerField()),
            default=0,
        ),
    )
    return Progress(**totals)


def _of_main(main: Round) -> Progress:
    """From the running totals, and the few entries that are out of the ordinary."""
    study, k = main.study, main.labels_per_item
    withdrawn = study.item_set.filter(withdrawn=True).count()
    items = study.item_count - withdrawn - known_items(study).count()
    extra = sampled_entries(study).aggregate(n=Sum(F("wanted") - k, default=0))["n"]
    rounds = [main, *study.rounds.filter(kind__in=SAMPLES)]
    ruled = Entry.objects.filter(round__in=rounds, ruled=True).aggregate(
        early=Count("pk", filter=Q(outcome=Outcome.WAITING)),
        spared=Sum(F("wanted") - F("counted") - F("spared"), default=0),
    )
    complete = main.agreed + main.disputed + ruled["early"]
    return Progress(
        items, complete, main.counted, items * k + extra - ruled["spared"] - main.spared
    )


def sampled_entries(study: Study) -> QuerySet[Entry]:
    """Those whose number of labels a sample sets, and not the main round."""
    drawn = live_draws(study).values("item")
    return Entry.objects.filter(track=Track.CROWD, item__in=drawn, withdrawn=False)


def labels_an_hour(study: Study) -> float | None:
    """The pace over the last hour's work, once there is enough of it to tell."""
    now = timezone.now()
    recent = Assignment.objects.filter(
        member__study=study, state="labelled", held_at__gte=now - timedelta(hours=1)
    ).aggregate(n=Count("pk"), since=Min("held_at"))
    if recent["n"] < 5:
        return None
    return float(recent["n"] * 3600 / max((now - recent["since"]).total_seconds(), 1))


def able_to_label(study: Study) -> QuerySet[Member]:
    return taking_part().filter(study=study, user__isnull=False, paused_for="")


def stuck_entries(study: Study) -> QuerySet[Entry]:
    """Unfinished items that several people have skipped, or that nobody is left to label."""
    people = able_to_label(study).filter(served__gt=0).count()
    rounds = study.rounds.filter(kind__in=[RoundKind.MAIN, RoundKind.EXPERT, *SAMPLES])
    skipped = lacking_labels(study, list(rounds.values_list("pk", flat=True))).filter(skips__gt=0)
    return skipped.filter(Q(skips__gte=2) | Q(skips__gt=people - F("wanted")))


def sample_under_way(study: Study) -> str:
    """The name of an open sample that still lacks labels, if there is one."""
    rounds = study.rounds.filter(kind__in=SAMPLES, is_open=True).order_by("pk")
    for round in rounds:
        if entries_of(round).filter(outcome=Outcome.WAITING, ruled=False).exists():
            return round.name
    return ""
