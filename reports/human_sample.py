"""Which human answers speak for which items: a study's recorded draws, read as one design."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from django.db.models import Count, Max, Min, Q

from annotate.models import Frame, Label, Outcome, Round, RoundKind, Study, Track
from annotate.rounds.finding import crowd_entries
from annotate.rounds.frames import strata_in
from annotate.rounds.pilots import adoptions
from common.text import counted
from reports.figures import ASSUMED_RANDOM, SELECTED_BY_LABELS
from reports.selection import EVERYTHING, Selection
from reports.stats.arrays import Floats, Ints, Mask
from reports.stats.design import Design
from reports.stats.draws import RandomDraw, weigh

# With fewer answers from the main round, imported ones are taken for a random sample beside them.
FEWEST_FROM_MAIN = 30
FEWEST_LAGGING = 5
NO_ROUND = -1


class HumanSample(NamedTuple):
    item_ids: Ints  # In the order of import, as the design's arrays are.
    design: Design
    notes: list[str]  # What the weights assume. Show them with the estimates.


def human_sample(
    study: Study, selection: Selection = EVERYTHING, within: Collection[int] | None = None
) -> HumanSample:
    """`within` has the ids of the selection's items, if the caller has found them already."""
    if selection and within is None:
        within = selection.item_ids(study)
    entries = _Entries.of(study, within)
    answered = entries.complete | entries.ruled
    if answered.all() or not answered.any():
        return HumanSample(entries.ids, Design.known(answered), [])
    if selection.follows_people(study):
        return HumanSample(entries.ids, Design.known(answered), [SELECTED_BY_LABELS])
    history = _History(study, entries)
    design, used = weigh(history.draws(), history.answered_at)
    notes = [] if design.sampled.all() else [draw.note for draw in used if draw.note]
    return HumanSample(entries.ids, design, list(dict.fromkeys(notes)))


@dataclass(frozen=True)
class _Entries:
    """The crowd's entries as columns, in the order of import."""

    ids: Ints
    number: Ints
    shuffle: Ints
    reached_among: Ints
    wanted: Ints
    skips: Ints
    complete: Mask  # It has the labels that it needs, whether or not they agree.
    ruled: Mask

    @classmethod
    def of(cls, study: Study, within: Collection[int] | None) -> "_Entries":
        entries = crowd_entries(study).annotate(complete=~Q(outcome=Outcome.WAITING))
        fields = ("item", "number", "shuffle", "reached_among", "wanted", "skips", "complete")
        rows = entries.values_list(*fields, "ruled").iterator(5000)
        table = np.fromiter(rows, np.dtype((np.int64, 8)))
        if within is not None:
            table = table[np.isin(table[:, 0], list(within))]
        ids, number, shuffle, among, wanted, skips, complete, ruled = table[table[:, 1].argsort()].T
        # An imported ruling may answer only some of the questions.
        partial = study.rulings.filter(current=True, rubric_version=study.rubric_version)
        is_ruled = (ruled > 0) | np.isin(ids, list(partial.values_list("item", flat=True)))
        return cls(ids, number, shuffle, among, wanted, skips, complete > 0, is_ruled)

    def column(self, values: dict[int, Any], otherwise: float) -> Any:
        """From values by item id."""
        found = (values.get(pk, otherwise) for pk in self.ids.tolist())
        return np.fromiter(found, type(otherwise), len(self.ids))


class _History:
    """When each item got its answer and from which round, and the draws that led there."""

    def __init__(self, study: Study, entries: _Entries) -> None:
        self.study, self.entries = study, entries
        self.answered = entries.complete | entries.ruled
        self.batch: Ints = entries.column(dict(study.items().values_list("pk", "batch")), 0)
        self._read_labels()
        self._read_rulings()
        self.answered_at: Floats = np.minimum(
            np.where(entries.complete, self.labelled_at, np.inf),
            np.where(entries.ruled, self.ruled_at, np.inf),
        )
        # These may be left unfinished for what they say, so the finished ones cannot stand in.
        opted_out = study.members.exclude(opt_outs=[]).exists()
        self.avoided = (entries.skips > 0) | opted_out
        self.samples = list(self._samples())

    def _read_labels(self) -> None:
        labels = Label.objects.filter(
            member__study=self.study, counted=True, entry__track=Track.CROWD
        )
        rows = labels.values_list("item").annotate(
            Min("first_at"), Max("first_at"), Min("round"), Max("round"), Count("round")
        )
        first, last, asked_by = {}, {}, {}
        for item, earliest, latest, lowest, highest, on_site in rows.iterator(5000):
            first[item], last[item] = earliest.timestamp(), latest.timestamp()
            if on_site:
                asked_by[item] = lowest if lowest == highest else 0
        # An item that a later round wanted more labels for had its answer before those came.
        for item in crowd_entries(self.study).exclude(enough=None).values_list("item", flat=True):
            last[item] = first.get(item, np.inf)
        self.started_at: Floats = self.entries.column(first, np.inf)
        self.labelled_at: Floats = self.entries.column(last, np.inf)
        self.asked_by: Ints = self.entries.column(asked_by, NO_ROUND)  # 0 for several rounds.

    def _read_rulings(self) -> None:
        rulings = self.study.rulings.all()
        first = rulings.values_list("item").annotate(Min("created_at"))
        self.ruled_at: Floats = self.entries.column({i: at.timestamp() for i, at in first}, np.inf)
        imported = rulings.filter(current=True, imported=True).values_list("item", "batch")
        self.ruling_import: Ints = self.entries.column(dict(imported), -1)

    def draws(self) -> list[RandomDraw]:
        main = list(self._main_round())
        draws = [*self.samples, *main]
        if sum(int(one.picked.sum()) for one in main) < FEWEST_FROM_MAIN:
            main = []
        return [*draws, *self._imported(besides=[*self.samples, *main])]

    def _samples(self) -> Iterator[RandomDraw]:
        entries, main_wants = self.entries, self.study.main_round.labels_per_item
        frames = Frame.objects.filter(round__study=self.study).select_related("round")
        seen = np.zeros(len(entries.ids), bool)
        for frame in frames.order_by("round"):
            round, at = frame.round, frame.round.created_at.timestamp()
            if round.kind == RoundKind.PILOT and not adoptions(round).exists():
                continue
            drawn = np.isin(entries.ids, list(round.draws.values_list("item", flat=True)))
            # Labels that were too few until this round asked for no more are no earlier answer.
            short = round.draws.filter(had_all=False).values_list("item", flat=True)
            lowered = np.isin(entries.ids, list(short)) & ~seen & (entries.wanted < main_wants)
            lowered &= self.ruled_at > at
            self.answered_at[lowered] = np.maximum(self.answered_at[lowered], at)
            seen |= drawn
            done = entries.complete & (self.asked_by == round.pk)
            passed = drawn & (entries.shuffle <= entries.shuffle[done].max(initial=-1))
            if (drawn & ~self.answered).any():
                # Answers that came another way are no random part of those that are left.
                elsewhere = (self.asked_by == NO_ROUND) & (self.answered_at >= at)
                drawn = passed | (
                    drawn & elsewhere & (entries.complete | (self.ruling_import >= 0))
                )
            yield self._as_far_as_done(
                RandomDraw(
                    at, strata_in(frame, entries.number), drawn, frame.blind, _assumed(frame)
                ),
                round,
            )

    def _main_round(self) -> Iterator[RandomDraw]:
        """A draw from each group of imports that the main round has gone equally far through."""
        entries, main = self.entries, self.study.main_round
        done = entries.complete & (self.asked_by == main.pk) & (entries.reached_among > 0)
        furthest, ends = -1, []
        for among in np.unique(entries.reached_among[done])[::-1]:
            reach = entries.shuffle[done & (entries.reached_among == among)].max()
            if reach > furthest:
                ends.append((among, furthest := reach))
        for (among, reach), (before, _) in zip(ends, [*ends[1:], (0, 0)], strict=False):
            frame = (entries.number > before) & (entries.number <= among)
            passed = frame & (entries.shuffle <= reach)
            at = self.started_at[done & (frame | (entries.reached_among >= among))].min()
            yield self._as_far_as_done(RandomDraw(at, frame - 1, passed), main)

    def _as_far_as_done(self, draw: RandomDraw, round: Round) -> RandomDraw:
        """Without the items that are merely under way. Avoided ones stay, as open questions."""
        picked = draw.picked & (self.answered | self.avoided)
        # An import that lags far behind the others, as after it was restored, is a stratum apart.
        reached, done = (np.bincount(self.batch, mask) for mask in (draw.picked, picked))
        progress, many = done / np.maximum(reached, 1), reached >= FEWEST_LAGGING
        lagging = (many & (progress < 0.8 * progress[many].max(initial=0)))[self.batch]
        apart = (draw.stratum.max() + 1) * (self.batch + 1) * (lagging & (draw.stratum >= 0))
        notes = [draw.note]
        if under_way := int((draw.picked & ~picked).sum()):
            notes.append(
                f'The round "{round.name}" has passed {counted(under_way, "item")} that people '
                "have not finished. The estimates assume that those are like the finished ones."
            )
        note = " ".join(notes).strip()
        return draw._replace(stratum=draw.stratum + apart, picked=picked, note=note)

    def _imported(self, besides: list[RandomDraw]) -> Iterator[RandomDraw]:
        """Imported answers, taken for a sample of each import of items that they fall in."""
        entries = self.entries
        from_file = (self.asked_by == NO_ROUND) & np.isfinite(self.started_at)
        ruled = entries.ruled & (self.ruling_import >= 0)
        if (from_file & ~self.answered).any():
            # Some items with too few labels were ruled on and others not: surely the disputed ones.
            ruled &= ~from_file
        if from_file.any():  # So too for rulings that came by themselves, on unlabelled items.
            with_labels = Label.objects.filter(member__study=self.study, imported=True)
            batches = list(with_labels.values_list("batch", flat=True).distinct())
            ruled &= from_file | np.isin(self.ruling_import, batches)
        frame = np.ones(len(entries.ids), bool)
        for draw in besides:
            if draw.picked.any():
                frame &= draw.stratum < 0
        if (picked := frame & (ruled | (from_file & entries.complete))).any():
            stratum = np.where(frame, self.batch, -1)
            yield RandomDraw(self.answered_at[picked].min(), stratum, picked, note=ASSUMED_RANDOM)


def _assumed(frame: Frame) -> str:
    if not frame.guessed:
        return ""
    return (
        f'An earlier Juryroom drew "{frame.round.name}", and recorded the strata of the drawn '
        "items alone. The estimates assume that the others' were much as they are now."
    )
