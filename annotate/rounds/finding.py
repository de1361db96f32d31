"""Finding a study's rounds, and the entries of one."""

from django.db.models import QuerySet

from annotate.models import Entry, Round, RoundKind, Study, Track
from common.errors import UserError, listing

SAMPLES = (RoundKind.SAMPLE, RoundKind.STRATIFIED)
SET_ASIDE = (RoundKind.GOLD, RoundKind.PRACTICE, RoundKind.EXAMPLE)


def find_round(study: Study, name: str) -> Round:
    if found := study.rounds.filter(name=name).first():
        return found
    names = listing(study.rounds.order_by("pk").values_list("name", flat=True))
    raise UserError(f'{study.slug} has no round "{name}". Its rounds are: {names}.')


def visible_rounds(study: Study) -> QuerySet[Round]:
    """All but those that hold the items that are set aside."""
    return study.rounds.exclude(kind__in=SET_ASIDE).order_by("pk")


def entries_of(round: Round) -> QuerySet[Entry]:
    """The entries of a round's items, whichever round serves them now. None is withdrawn."""
    entries = Entry.objects.filter(withdrawn=False)
    if round.kind in SAMPLES:
        return entries.filter(track=Track.CROWD, item__draws__round=round)
    rounds = [round]
    if round.kind == RoundKind.MAIN:
        rounds += round.study.rounds.filter(kind__in=SAMPLES)
    return entries.filter(round__in=rounds, number__lte=round.study.item_count)


def crowd_entries(study: Study) -> QuerySet[Entry]:
    """One entry for each of `study.items()`."""
    return entries_of(study.main_round)


def home_entries() -> QuerySet[Entry]:
    """Every item has exactly one: on the crowd's track, or where it is set aside."""
    return Entry.objects.exclude(track__in=[Track.PILOT, Track.EXPERT, Track.AUDIT])
