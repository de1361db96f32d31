"""What stopping early does to a study's labels.

An item gets labels beyond its first ones only where those disagree. Such further labels decide
answers, but would bias any figure about the people, so those figures leave them out.
"""

from itertools import groupby
from operator import itemgetter

from django.db.models import F, Q, QuerySet

from annotate.majority import fewest_labels
from annotate.models import Entry, Label, Outcome, Study
from annotate.rounds.finding import crowd_entries


def has_uneven_labels(study: Study) -> bool:
    """Also after stopping early was switched off, until the items have caught up."""
    if study.stop_early:
        return True
    was_on = study.events.filter(detail__has_key="stop_early").exists()
    return was_on and _past_the_first(study).filter(counted__lt=F("wanted"), ruled=False).exists()


def _past_the_first(study: Study) -> QuerySet[Entry]:
    """The entries that have the labels which every item gets."""
    enough = Q(counted__gte=2) if study.unanimous else Q(wanted__lt=2 * F("counted"))
    return crowd_entries(study).filter(enough)


def awaiting_further_labels(study: Study) -> QuerySet[Entry]:
    """Items that are unfinished because people disagree. They are unlike the finished ones."""
    waiting = _past_the_first(study).filter(outcome=Outcome.WAITING)
    return waiting if has_uneven_labels(study) else waiting.none()


def further_labels(study: Study) -> set[tuple[int, int]]:
    """The ids of the item and the member, for each counted label that not every item gets."""
    if not has_uneven_labels(study):
        return set()
    entries = crowd_entries(study).filter(counted__gt=2)
    labels = Label.objects.filter(entry__in=entries, counted=True)
    rows = labels.order_by("item", "late", "first_at", "member__number").values_list(
        "item", "member", "entry__wanted", "entry__enough", "entry__counted", "entry__spared"
    )
    found = set()
    for _, group in groupby(rows.iterator(5000), itemgetter(0)):
        *_, wanted, enough, filled, spared = (its := list(group))[0]
        # While a later round waits for more labels, those of the earlier round are the tally.
        planned = enough[0] if enough and filled + spared < wanted else wanted
        found |= {row[:2] for row in its[fewest_labels(planned, unanimous=study.unanimous) :]}
    return found


def stopped_short(study: Study) -> dict[int, int]:
    """By item id, how many labels were planned, where fewer were enough for its answers."""
    if not study.stop_early:
        return {}
    decided = crowd_entries(study).exclude(outcome=Outcome.WAITING)
    found = dict(decided.filter(spared__gt=0).values_list("item", "wanted").iterator(5000))
    waiting_for_more = decided.filter(spared=0, counted__lt=F("wanted"))
    for item_id, enough, filled in waiting_for_more.values_list("item", "enough", "counted"):
        if filled < (first := (enough or [0])[0]):
            found[item_id] = first
    return found
