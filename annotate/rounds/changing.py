"""Changing a round: pausing it, choosing its people, and setting its labels an item."""

from collections.abc import Sequence

from django.db.models import QuerySet

from annotate.history import record
from annotate.models import Draw, Entry, Member, Round, RoundKind, Study, Track
from annotate.queue.slots import recount, settle
from annotate.rounds.finding import SAMPLES, entries_of
from annotate.studies import changing, check_labels_per_item, check_not_archived
from common.db import chunks, writing
from common.errors import UserError, listing


def check_people(study: Study, people: Sequence[Member], wanted: int) -> None:
    if strangers := [p.name for p in people if p.study_id != study.pk or p.user_id is None]:
        raise UserError(f"These people cannot sign in to this study: {listing(strangers)}.")
    if people and len(people) < wanted:
        raise UserError(f"{wanted} labels an item need at least {wanted} people. Choose more.")


def change_round(
    round: Round,
    *,
    by: Member | None,
    is_open: bool | None = None,
    labels_per_item: int | None = None,
    people: Sequence[Member] | None = None,
) -> None:
    with writing(round.study_id):
        check_not_archived(round.study)
        if labels_per_item not in (None, round.labels_per_item):
            set_labels_per_item(round, labels_per_item or 0, by=by)
        if people is not None:
            _set_people(round, people, by=by)
        if is_open is not None:
            set_open(round, is_open, by=by)


def set_open(round: Round, is_open: bool, *, by: Member | None) -> None:
    with writing(round.study_id):
        if Round.objects.filter(pk=round.pk).exclude(is_open=is_open).update(is_open=is_open):
            verb = "resumed" if is_open else "paused"
            record(round.study, f'{verb} the round "{round.name}"', by=by)
            if round.kind in SAMPLES:
                assign_serving_round(round)
    round.is_open = is_open


def _set_people(round: Round, people: Sequence[Member], *, by: Member | None) -> None:
    if round.kind == RoundKind.EXPERT and not people:
        raise UserError("Choose at least one expert.")
    check_people(round.study, people, round.labels_per_item)
    with writing(round.study_id):
        if set(round.people) != {person.pk for person in people}:
            round.people = [person.pk for person in people]
            round.save(update_fields=["people"])
            record(round.study, f'changed who labels the round "{round.name}"', by=by)


def set_labels_per_item(round: Round, wanted: int, *, by: Member | None) -> None:
    """Change k. Lowering it turns the latest labels into surplus; raising it counts them again."""
    if round.kind not in (RoundKind.MAIN, RoundKind.EXPERT, *SAMPLES):
        raise UserError("An audit's size is fixed when it starts.")
    check_labels_per_item(wanted)
    study = round.study
    with changing(study):
        round.refresh_from_db()
        if (old := round.labels_per_item) == wanted:
            return
        round.labels_per_item = wanted
        round.save(update_fields=["labels_per_item"])
        if round.kind == RoundKind.MAIN:  # With the entries of an import that is under way.
            entries = round.entries.exclude(item__draws__round__kind__in=SAMPLES)
        else:
            entries = entries_of(round)
        set_wanted(study, entries, wanted)
        change = {"from": old, "to": wanted}
        record(study, f'changed the round "{round.name}"', by=by, labels_per_item=change)


def set_wanted(study: Study, entries: QuerySet[Entry], wanted: int) -> None:
    others = entries.exclude(wanted=wanted)
    started = list(others.filter(turn__isnull=False).values_list("pk", flat=True))
    others.filter(turn=None).update(wanted=wanted, open_slots=wanted)
    for chunk in chunks(started):
        Entry.objects.filter(pk__in=chunk).update(wanted=wanted, counted=0, open_slots=0)
    settle(study, started)
    if started:
        recount(study)


def assign_serving_round(changed: Round) -> None:
    """Give a sample's items to the newest open sample that drew them, else to the main round."""
    study = changed.study
    served_by = dict.fromkeys(changed.draws.values_list("item_id", flat=True), study.main_round.pk)
    serving = Draw.objects.filter(round__study=study, round__kind__in=SAMPLES, round__is_open=True)
    for item_id, round_id in serving.order_by("round_id").values_list("item_id", "round_id"):
        if item_id in served_by:
            served_by[item_id] = round_id
    for round_id in set(served_by.values()):
        for chunk in chunks(item for item, its_round in served_by.items() if its_round == round_id):
            moving = Entry.objects.filter(item__in=chunk, track=Track.CROWD).exclude(round=round_id)
            started = list(moving.filter(turn__isnull=False).values_list("pk", flat=True))
            # `settle` then sees their slots as freed, and gives them turns in the new round.
            Entry.objects.filter(pk__in=started).update(open_slots=0)
            moving.update(round=round_id)
            settle(study, started)
