"""Which human answers may enter an estimate for the whole study, and with what weights.

An answer enters through a random draw: a sample round, or the part of the main round's shuffle
that people have reached. An item that was labelled or ruled on for any other reason stays out.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from django.db.models import Q

from annotate.models import Draw, Label, Outcome, Round, Study, Track
from annotate.rounds.finding import SAMPLES, crowd_entries
from common.text import counted
from reports.figures import ASSUMED_RANDOM

Weights = dict[int, float]


class HumanSample(NamedTuple):
    # By item id, in proportion to the inverse of its chance. Disputed items are here too: if
    # some have no answer to the question at hand, show `figures.unsettled_note`.
    weights: Weights
    notes: list[str]  # What could bias the estimate. Show them with it.
    warnings: list[str]  # What bears on the unweighted figures too.


def human_sample(
    study: Study, within: Collection[int] | None = None, where: Sequence[str] = ()
) -> HumanSample:
    """`within` narrows the study to some items' ids, and `where` has the conditions that did."""
    entries = crowd_entries(study)
    rows = entries.values_list("item_id", "shuffle").iterator(5000)
    shuffle = {pk: place for pk, place in rows if within is None or pk in within}
    waiting = set(entries.filter(outcome=Outcome.WAITING).values_list("item_id", flat=True))
    waiting &= shuffle.keys()
    standing = Q(item__entries__ruled=True) | Q(rubric_version=study.rubric_version)
    rulings = dict(study.rulings.filter(standing, current=True).values_list("item_id", "imported"))
    done = shuffle.keys() - (waiting - rulings.keys())
    if len(done) == len(shuffle):
        return HumanSample(dict.fromkeys(done, 1.0), [], [])
    notes: list[str] = []
    rounds = list(study.rounds.filter(kind__in=SAMPLES).order_by("pk"))
    random = [one for one in rounds if _is_random(study, one, where)]
    frames = [frame for one in random if (frame := _drawn(study, one, done, waiting, notes))]
    picked = _picked(study, [one for one in rounds if one not in random]) & done
    drawn = {item for frame in frames for item in frame}
    labels = Label.objects.filter(member__study=study, entry__track=Track.CROWD, counted=True)
    prelabelled = set(labels.filter(imported=True).values_list("item_id", flat=True))
    prelabelled &= shuffle.keys()
    imported = (prelabelled | {item for item in rulings if rulings[item]}) & done
    if prelabelled - done:
        # Some items with too few labels were ruled on and others not: surely the disputed ones.
        imported -= prelabelled & waiting

    queued = done - waiting - drawn - imported - picked
    reached = max((shuffle[item] for item in queued), default=-1)
    passed = {item for item, place in shuffle.items() if place <= reached}
    done -= waiting - imported  # A ruling on an item that lacks labels was picked by hand.
    if behind := len(passed - done):
        notes.append(
            f"The main round has passed {counted(behind, 'item')} that people have not finished: "
            "in progress, skipped or imported later. The estimate assumes that those are like "
            "the finished ones."
        )
    if outside := imported - drawn - passed:
        if frames:
            notes.append(
                f"Imported answers on {counted(len(outside), 'item')} not in a sample are unused."
            )
        else:
            passed |= outside
            notes.append(ASSUMED_RANDOM)
    if main := passed & done:
        frames.append(dict.fromkeys(main, 1.0))
    warnings = []
    if apart := len(picked - drawn - passed):
        warnings.append(
            f"People labelled {counted(apart, 'item')} for a selection, an adopted pilot or a "
            "cancelled round, and not in a random sample of these items. Agreement and scores "
            'include those; "The whole set" leaves them out.'
        )
    return HumanSample(_combined(frames), notes, warnings)


def _is_random(study: Study, sample: Round, where: Sequence[str]) -> bool:
    """Whether it was drawn from all the items at hand. Only metadata means today what it did."""
    conditions = sample.design.get("where", [])
    signs = tuple(name + sign for name in study.columns for sign in ("=", "!="))
    same = sorted(conditions) == sorted(where) and all(one.startswith(signs) for one in where)
    return not sample.cancelled and "ids" not in sample.design and (same or not conditions)


def _picked(study: Study, rounds: list[Round]) -> set[int]:
    """Items that got labels for another reason than their place in the shuffle."""
    adopted = Label.objects.filter(member__study=study, counted=True, imported=False, batch__gt=0)
    served = Draw.objects.filter(round__in=rounds, had_all=False)
    return {pk for rows in (adopted, served) for pk in rows.values_list("item", flat=True)}


def _drawn(
    study: Study, round: Round, done: set[int], waiting: set[int], notes: list[str]
) -> Weights:
    """A sample's finished items. They stand for the unfinished ones of their stratum too."""
    rows = round.draws.values_list("item_id", "stratum", "probability")
    draws = [row for row in rows if row[0] in done or row[0] in waiting]
    sizes = Counter(stratum for _, stratum, _ in draws)
    finished = Counter(stratum for item, stratum, _ in draws if item in done)
    if not finished:
        return {}
    if left := len(draws) - finished.total():
        strata = ", and in some strata none is finished" if len(finished) < len(sizes) else ""
        notes.append(
            f"A sample lacks labels on {left:,} of its {counted(len(draws), 'item')}{strata}. "
            "The estimate assumes that those are like the finished ones."
        )
    if later := study.items().filter(number__gt=round.design["item_count"]).count():
        notes.append(
            f"A sample was drawn before the last {counted(later, 'item')} came. The estimate "
            "assumes that those are like the earlier ones with the same verdict."
        )
    return {
        item: sizes[stratum] / finished[stratum] / probability
        for item, stratum, probability in draws
        if item in done
    }


def _combined(frames: list[Weights]) -> Weights:
    """Each draw estimates the whole, and counts by its effective size."""
    if all(len(set(frame.values())) == 1 for frame in frames):
        return {item: 1.0 for frame in frames for item in frame}  # Together, one simple sample.
    weights: Weights = {}
    for frame in frames:
        values = sorted(frame.values())
        scale = sum(values) / sum(weight**2 for weight in values)
        for item, weight in frame.items():
            weights[item] = weights.get(item, 0) + weight * scale
    return weights
