"""Rounds: which items are labelled, by whom and how many times."""

from collections.abc import Mapping, Sequence
from itertools import count

from annotate.history import record
from annotate.models import Draw, Entry, Member, Round, RoundKind, Study, Track
from annotate.queue.slots import shuffle_key
from annotate.rounds.changing import assign_serving_round, check_people, set_open, set_wanted
from annotate.rounds.finding import SAMPLES, entries_of
from annotate.rounds.sampling import Pick, Sample
from annotate.studies import check_labels_per_item, check_not_archived
from common.db import writing
from common.errors import UserError
from common.sql import insert_rows


def start_sample(
    study: Study,
    sample: Sample,
    *,
    by: Member | None,
    name: str = "",
    labels_per_item: int | None = None,
    people: Sequence[Member] = (),
    pause_main: bool = True,
) -> Round:
    """Have the sample labelled first. Labels that its items already have count towards it."""
    kind = RoundKind.STRATIFIED if "strata" in sample.design else RoundKind.SAMPLE
    with writing(study.pk):
        main = study.main_round
        wanted = main.labels_per_item if labels_per_item is None else labels_per_item
        round = _create(study, kind, sample, name=name, wanted=wanted, people=people, by=by)
        assign_serving_round(round)
        entries = entries_of(round)
        for have in set(entries.filter(counted__gt=wanted).values_list("counted", flat=True)):
            set_wanted(study, entries.filter(counted=have), have)
        set_wanted(study, entries.filter(counted__lte=wanted), wanted)
        if pause_main:
            set_open(main, False, by=by)
    return round


def start_expert_pass(
    over: Round,
    *,
    people: Sequence[Member],
    by: Member | None,
    name: str = "",
    labels_per_item: int | None = None,
) -> Round:
    """Have experts label a round's items blind, beside the crowd's labels and not among them."""
    if not people:
        raise UserError("Choose at least one expert.")
    if over.kind not in (RoundKind.MAIN, *SAMPLES):
        raise UserError("An expert's pass goes over the main round or a sample.")
    study = over.study
    if over.kind == RoundKind.MAIN:
        picks = [Pick(pk, 1.0) for pk in study.items().values_list("pk", flat=True)]
    else:
        drawn = over.draws.filter(item__purpose="study")
        picks = [Pick(*row) for row in drawn.values_list("item_id", "probability", "stratum")]
    if not picks:
        raise UserError(f'The round "{over.name}" has no items yet.')
    return start_separate_round(
        study,
        RoundKind.EXPERT,
        Sample(picks, {**over.design, "over": over.name}),
        by=by,
        name=name,
        labels_per_item=len(people) if labels_per_item is None else labels_per_item,
        people=people,
    )


def start_separate_round(
    study: Study,
    kind: RoundKind,
    sample: Sample,
    *,
    by: Member | None,
    name: str = "",
    labels_per_item: int = 1,
    people: Sequence[Member] = (),
    barred: Mapping[int, list[int]] | None = None,
) -> Round:
    """An expert's pass or an audit. `barred` gives, by item id, members who may not take it.

    Nobody gets an item that they have labelled or skipped in any round, barred or not.
    """
    with writing(study.pk):
        round = _create(
            study, kind, sample, name=name, wanted=labels_per_item, people=people, by=by
        )
        insert_rows(
            Entry,
            ["item", "number", "shuffle", "barred"],
            [
                (pk, number, shuffle_key(study.seed, key), (barred or {}).get(pk) or None)
                for pk, number, key in round.draws.values_list("item", "item__number", "item__key")
            ],
            round=round,
            track=Track(kind.value),
            wanted=labels_per_item,
            open_slots=labels_per_item,
        )
    return round


def _create(
    study: Study,
    kind: RoundKind,
    sample: Sample,
    *,
    name: str,
    wanted: int,
    people: Sequence[Member],
    by: Member | None,
) -> Round:
    check_not_archived(study)
    check_labels_per_item(wanted)
    check_people(study, people, wanted)
    taken = {*study.rounds.values_list("name", flat=True), Track.GOLD, Track.PRACTICE}
    name = name.strip() or next(n for i in count(1) if (n := f"{kind.value}-{i}") not in taken)
    if name in taken or len(name) > 100:
        raise UserError(f'The name "{name}" is taken, or longer than 100 characters.')
    round = Round.objects.create(
        study=study,
        name=name,
        kind=kind,
        labels_per_item=wanted,
        people=[person.pk for person in people],
        design=sample.design,
    )
    insert_rows(Draw, ["item", "probability", "stratum"], sample.picks, round=round)
    record(study, f'started the round "{name}" with {len(sample.picks):,} items', by=by)
    return round
