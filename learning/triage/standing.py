"""Where a triage stands, worked out from people's answers as they are now.

So a correction, an exclusion or a withdrawal moves the cut at once, and undoing it moves it back.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

from django.db.models import Count, F, IntegerField, Q, QuerySet, Sum
from django.db.models.functions import Greatest

from adjudicate.validated import validated_answers
from annotate.majority import fewest_labels
from annotate.models import Entry, Item, Label, Outcome, Study, Track
from annotate.rounds.progress import stuck_entries
from annotate.versions.differences import changed_questions, same_questions
from annotate.versions.standing import EarlierAnswers
from learning.models import Triage
from learning.triage import bound

WAITING = Q(outcome=Outcome.WAITING, ruled=False)
UNDER_WAY = ("random", "unsure", "sample", "rest")


def current_triage(study: Study) -> Triage | None:
    """The last attempt that was not abandoned."""
    return study.triages.filter(abandoned_at=None).order_by("number").last()


@dataclass(frozen=True)
class Counts:
    """Of the covered items that are still in the study."""

    items: int = 0
    model_labelled: int = 0
    human_labelled: int = 0
    awaiting_labels: int = 0

    @property
    def unsettled(self) -> int:
        """Disputed, or held up by skips. They need a ruling, and hold nothing else up."""
        return self.items - self.model_labelled - self.human_labelled - self.awaiting_labels


class Standing:
    """Read it inside `snapshot()`, or under the study's lock."""

    def __init__(self, triage: Triage) -> None:
        self.triage, self.study = triage, triage.study

    @cached_property
    def state(self) -> str:
        """random, unsure, sample, rest, certified; or void, abandoned or replaced."""
        triage = self.triage
        if triage.abandoned_at:
            return "abandoned"
        if triage != current_triage(self.study):
            return "replaced"
        if not triage.is_frozen:
            last = triage.rounds().last()
            return str(last.design["stage"]) if last else "random"
        if self.is_void:
            return "void"
        if self.to_label(self.covered.filter(sampled=True)).exists():
            return "sample"
        waits = self.rulings_awaited or self.to_label(self.for_people).exists()
        return "rest" if waits else "certified"

    @cached_property
    def is_void(self) -> bool:
        """Whether people now answer other questions than those that the model answered."""
        versions = self.study.versions().all.values()
        since = [one for one in versions if one.number >= (self.triage.rubric_version or 10**9)]
        return any(
            new.earlier_answers != EarlierAnswers.WORDING
            and (
                changed_questions(old.rubric, new.rubric)
                or not same_questions(old.rubric, new.rubric)
            )
            for old, new in pairwise(since)
        )

    @property
    def covered(self) -> QuerySet[Any]:
        """The entries of its items that are still in the study. Until the freeze, that is all."""
        entries = Entry.objects.filter(track=Track.CROWD, withdrawn=False)
        if not self.triage.is_frozen:
            return entries.filter(item__in=self.study.items())
        return entries.filter(item__placements__triage=self.triage).annotate(
            place=F("item__placements__place"), sampled=F("item__placements__sampled")
        )

    def to_label(self, entries: QuerySet[Entry]) -> QuerySet[Entry]:
        return entries.filter(WAITING).exclude(pk__in=stuck_entries(self.study).values("pk"))

    @cached_property
    def _sample(self) -> tuple[list[int], list[int]]:
        """The places of its errors, and of the disputes that a ruling could make none."""
        triage, rubric = self.triage, self.study.rubric
        items = Item.objects.filter(placements__triage=triage, placements__sampled=True)
        validated = {one.item_id: one for one in validated_answers(self.study, items)}
        entries = Entry.objects.filter(item__in=items, track=Track.CROWD)
        agreed = dict(entries.filter(outcome=Outcome.AGREED).values_list("item", "answers"))
        labels, planned = defaultdict(list), triage.labels_per_item
        more = Label.objects.filter(entry__in=entries.filter(counted__gt=planned), counted=True)
        for pk, given in more.values_list("item", "answers"):
            labels[pk].append(given)
        errors, disputes = [], []
        sampled = triage.placements.filter(sampled=True, answers__isnull=False)
        for pk, place, answers in sampled.values_list("item", "place", "answers"):
            found = validated.get(pk)
            settled = found.answers if found and found.complete else None
            if bound.may_have_been_error(rubric, answers or {}, labels[pk], planned=planned):
                errors.append(place or 0)
            elif found and not found.complete and pk not in agreed:
                disputes.append(place or 0)
            elif bound.is_error(rubric, answers or {}, validated=settled, agreed=agreed.get(pk)):
                errors.append(place or 0)
        return errors, disputes

    def _cut_at(self, errors: list[int]) -> int:
        return bound.cut(errors, allowed=self.triage.errors_allowed, answered=self.triage.answered)

    @cached_property
    def cut(self) -> int:
        """The model keeps the unsampled items before this place, if rulings go its way."""
        return self._cut_at(self._sample[0])

    @cached_property
    def rulings_awaited(self) -> int:
        """The sample's disputes that could still move the cut."""
        errors, disputes = self._sample
        if self._cut_at([*errors, *disputes]) == self.cut:
            return 0
        return sum(place < self.cut for place in disputes)

    @property
    def errors(self) -> int:
        return sum(map(len, self._sample))

    @property
    def _kept(self) -> Q:
        """People's answers go before the model's, whenever they come."""
        unanswered = Q(outcome=Outcome.WAITING, ruling__isnull=True)
        return Q(place__isnull=False, place__lt=self.cut, sampled=False) & unanswered

    @property
    def kept(self) -> QuerySet[Entry]:
        return self.covered.filter(self._kept)

    @property
    def for_people(self) -> QuerySet[Entry]:
        return self.covered.exclude(self._kept)

    @property
    def has_cut(self) -> bool:
        return self.state in ("rest", "certified")

    @cached_property
    def counts(self) -> Counts:
        whole = self.covered.aggregate(
            items=Count("pk"),
            human_labelled=Count("pk", filter=Q(outcome=Outcome.AGREED) | Q(ruled=True)),
        )
        kept = self.kept.count() if self.has_cut else 0
        awaiting = self.to_label(self.for_people if self.has_cut else self.covered).count()
        return Counts(**whole, model_labelled=kept, awaiting_labels=awaiting)

    @property
    def labels_spent(self) -> int:
        """On its items, whether they still count or not. A correction is no new label."""
        labels = Label.objects.filter(member__study=self.study, entry__track=Track.CROWD)
        if self.triage.is_frozen:
            labels = labels.filter(item__placements__triage=self.triage)
        return labels.filter(Q(revision=1) | Q(seconds__isnull=False)).count()

    @property
    def labels_saved(self) -> int:
        """How many more the model's items would have taken, at the least."""
        if not self.has_cut:
            return 0
        k = self.study.main_round.labels_per_item
        each = fewest_labels(k, unanimous=self.study.unanimous) if self.study.stop_early else k
        lacking = Greatest(each - F("counted"), 1, output_field=IntegerField())
        return int(self.kept.aggregate(n=Sum(lacking, default=0))["n"])

    @cached_property
    def uncovered(self) -> int:
        """Items that were imported or restored after the freeze."""
        return self.study.items().count() - self.counts.items
