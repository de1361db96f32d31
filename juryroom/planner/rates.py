"""What labelling costs in a study, from its own work so far or else from a stated assumption."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import mean
from typing import Any, Self

from annotate.majority import fewest_labels, is_decided
from annotate.models import Label, Purpose, Study
from annotate.rounds.finding import crowd_entries
from annotate.rounds.known_items import known_items
from common.text import counted

ENOUGH, MOST_READ = 20, 900  # Labels or items, to take a rate from.
USUAL_SECONDS = 73  # What FalseReject's annotators spent on a label.
USUALLY_SPLIT = 0.2  # The share of items that need all their labels.


@dataclass(frozen=True)
class Rates:
    seconds_a_label: float
    labels_an_item: float  # When stopping early, with the gold items in between.
    notes: list[str]  # Where those come from.

    @classmethod
    def of(cls, study: Study) -> Self:
        (seconds, pace), (labels, agreement) = _seconds(study), _labels(study)
        notes = [pace, agreement]
        if known_items(study).filter(purpose=Purpose.GOLD).exists():
            labels *= study.gold_every / (study.gold_every - 1)
            notes.append(f"Up to one label in {study.gold_every} goes to a gold item.")
        return cls(seconds, labels, notes)


def _seconds(study: Study) -> tuple[float, str]:
    timed = Label.objects.filter(member__study=study, seconds__isnull=False).order_by("-pk")
    times = list(timed.values_list("seconds", flat=True)[:MOST_READ])
    if len(times) < ENOUGH:
        return USUAL_SECONDS, (
            f"A label is assumed to take {USUAL_SECONDS} seconds, as in FalseReject, until this "
            "study has a pace of its own."
        )
    seconds = max(mean(min(one or 0, study.hold_minutes * 60) for one in times), 1)
    return seconds, f"The last {len(times):,} labels took {counted(round(seconds), 'second')} each."


def _labels(study: Study) -> tuple[float, str]:
    k = study.main_round.labels_per_item
    if (fewest := fewest_labels(k, unanimous=study.unanimous)) == k:
        return k, f"Each item takes {counted(k, 'label')}."
    begun = crowd_entries(study).filter(wanted=k, counted__gte=fewest).order_by("shuffle")
    labels = Label.objects.filter(entry__in=[*begun.values_list("pk", flat=True)[:MOST_READ]])
    votes = defaultdict(list)
    for entry, answers in (
        labels.filter(counted=True).order_by("first_at").values_list("entry", "answers")
    ):
        votes[entry].append(answers)
    if len(votes) < ENOUGH:
        usual = fewest + USUALLY_SPLIT * (k - fewest)
        return usual, (
            f"Stopping early, an item is assumed to take {usual:.1f} of its {k} labels, until this "
            "study shows how often its people agree."
        )
    rule: dict[str, Any] = {"wanted": k, "unanimous": study.unanimous}
    needed = mean(
        next(
            (n for n in range(fewest, len(its) + 1) if is_decided(study.rubric, its[:n], **rule)), k
        )
        for its in votes.values()
    )
    return needed, (
        f"Stopping early, an item takes {needed:.2f} of its {k} labels, by how often people have "
        f"agreed on {counted(len(votes), 'item')}."
    )
