"""Recovering, for a study that version 0.1.0 stored, why each answer was asked for."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime

from django.db.models import Max, Min

from annotate.models import Assignment, BatchKind, Entry, Label, Round, Study, Track
from annotate.rounds.finding import SAMPLES
from annotate.rounds.frames import record_frame
from common.sql import update_rows
from common.text import cell_text
from llm_moderators.verdicts import ensemble_answers, panel_has_judged_all
from reports.verdict_sample import BY_VERDICT, verdict_stratum


def recover_draws(study: Study) -> None:
    """After its imports have been recovered."""
    samples = list(study.rounds.filter(kind__in=SAMPLES).order_by("pk"))
    for sample in samples:
        _recover_frame(study, sample)
    drawn: dict[int, list[Round]] = defaultdict(list)
    for sample in samples:
        for item_id in sample.draws.values_list("item", flat=True):
            drawn[item_id].append(sample)
    main = study.main_round

    def serving(item_id: int, at: datetime) -> Round:
        """A sample took its items over from the main round, and from earlier samples."""
        return next((one for one in drawn[item_id][::-1] if one.created_at <= at), main)

    labels = Label.objects.filter(member__study=study, imported=False)
    rows = labels.values_list("pk", "item", "first_at", "entry__track", "entry__round")
    update_rows(
        Label,
        ["round"],
        [
            (serving(item_id, at).pk if track == Track.CROWD else round_id, pk)
            for pk, item_id, at, track, round_id in rows.iterator(5000)
        ],
    )
    count_at = _item_counts(study)
    holds = Assignment.objects.filter(member__study=study, entry__track=Track.CROWD, batch=0)
    # An item that a file had started was served out of the shuffle's order.
    holds = holds.exclude(item__labels__imported=True)
    starts = holds.values_list("entry", "item").annotate(Min("held_at"))
    update_rows(
        Entry,
        ["reached_among"],
        [(count_at(at), entry) for entry, item, at in starts if serving(item, at) is main],
    )


def _item_counts(study: Study) -> Callable[[datetime], int]:
    """From a moment to the number of items that the study had then."""
    last = dict(study.item_set.values_list("batch").annotate(Max("number")))
    imports = study.batches.filter(kind=BatchKind.ITEMS, number__in=last).order_by("number")
    times, counts = [one.created_at for one in imports], [last[one.number] for one in imports]
    return lambda at: counts[max(bisect_right(times, at) - 1, 0)] if counts else study.item_count


def _recover_frame(study: Study, sample: Round) -> None:
    """The size of each stratum was recorded, and the stratum of each drawn item."""
    design = sample.design
    drawn = dict(sample.draws.values_list("item", "stratum"))
    items = study.all_items().filter(number__lte=design["item_count"]).order_by("number")
    now = {
        pk: "" for pk, use in items.values_list("pk", "purpose") if use == "study" or pk in drawn
    }
    if (by := design.get("by", "")) in study.columns:
        now = {pk: cell_text(m.get(by)) for pk, m in items.values_list("pk", "meta") if pk in now}
    elif by:
        ensemble, key = ensemble_answers(study), by.removeprefix(BY_VERDICT)
        now = {pk: verdict_stratum(ensemble.get(pk), key) for pk in now}
    room = {name: one["of"] for name, one in design.get("strata", {}).items()} or {"": len(now)}
    strata: dict[str, list[int]] = {name: [] for name in room}
    misfits: list[int] = []
    for pk in sorted(now, key=lambda pk: pk not in drawn):
        name = drawn.get(pk, now[pk])
        (strata[name] if len(strata.get(name, ())) < room.get(name, 0) else misfits).append(pk)
    guessed = bool(misfits) or any(now[pk] != name for pk, name in drawn.items())
    for name, ids in strata.items():  # Filled up to their sizes, they give the recorded chances.
        free = room[name] - len(ids)
        ids += misfits[:free]
        misfits = misfits[free:]
    blind = not by or by in study.columns or panel_has_judged_all(study)
    record_frame(sample, strata, blind=blind and not guessed, guessed=guessed)
