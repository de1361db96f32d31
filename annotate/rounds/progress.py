"""How far a study has come, at a cost that does not grow with its size."""

from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Count, F, Min, Q, QuerySet, Sum
from django.utils import timezone

from annotate.models import Assignment, Draw, Entry, Member, Outcome, Round, RoundKind, Study, Track
from annotate.people.joining import taking_part
from annotate.rounds.finding import SAMPLES, entries_of
from annotate.rounds.known_items import known_items


@dataclass(frozen=True)
class Progress:
    items: int
    complete: int
    labels: int
    labels_wanted: int


def progress_of(round: Round) -> Progress:
    if round.kind != RoundKind.MAIN:
        totals = entries_of(round).aggregate(
            items=Count("pk"),
            complete=Count("pk", filter=~Q(outcome=Outcome.WAITING)),
            labels=Sum("counted", default=0),
            labels_wanted=Sum("wanted", default=0),
        )
        return Progress(**totals)
    study, k = round.study, round.labels_per_item
    items = study.item_count - known_items(study).count()
    drawn = Draw.objects.filter(round__study=study, round__kind__in=SAMPLES).values("item")
    sampled = Entry.objects.filter(track=Track.CROWD, item__in=drawn)
    extra = sampled.aggregate(extra=Sum(F("wanted") - k, default=0))["extra"]
    return Progress(items, round.agreed + round.disputed, round.counted, items * k + extra)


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
    rounds = list(study.rounds.filter(kind__in=[RoundKind.MAIN, RoundKind.EXPERT, *SAMPLES]))
    skipped = Entry.objects.filter(round__in=rounds, skips__gt=0, counted__lt=F("wanted"))
    return skipped.filter(Q(skips__gte=2) | Q(skips__gt=people - F("wanted")))
