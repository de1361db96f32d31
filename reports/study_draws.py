"""A study's samples, its main round and its imported answers, each as a random draw."""

from collections.abc import Iterator

import numpy as np
from django.db.models import Count, Max

from annotate.models import Frame, Round, RoundKind
from annotate.rounds.frames import strata_in
from annotate.rounds.pilots import adoptions
from common.text import counted
from reports.figures import ASSUMED_RANDOM
from reports.item_history import FROM_FILE, ItemHistory
from reports.stats.arrays import Mask
from reports.stats.draws import RandomDraw

# Until a round is finished or has so many answers, imported ones are taken for a sample beside it.
ENOUGH_TO_STAND_ALONE = 50
FEWEST_LAGGING = 5
FEWEST_SPOILING, SPOILING = 3, 0.01  # Fewer items, or a smaller share of the answers, do no harm.


class StudyDraws:
    def __init__(self, items: ItemHistory) -> None:
        self.items, self.study = items, items.study
        self.answered_at = items.answered_at.copy()
        nothing = np.zeros(len(items.ids), bool)
        self._spoken_for = nothing.copy()  # By rounds that need no help from a file.
        self._asked_for = nothing.copy()  # Answered for a sample, by whatever way.
        self._chosen = nothing.copy()  # By a round whose selection was not blind.
        self.draws = [*self._samples(), *self._main_round(), *self._started_by_files()]
        self.draws += self._imported()
        self.notes: list[str] = []
        self._drop_spoilt()
        self._drop_before_triage()

    def _drop_spoilt(self) -> None:
        """What is left of a draw is no sample once items were withdrawn for their answers."""
        withdrawn = self.study.item_set.filter(withdrawn=True).aggregate(
            n=Count("withdrawn_for_answers_at"), last=Max("withdrawn_for_answers_at")
        )
        if withdrawn["n"] < max(FEWEST_SPOILING, SPOILING * self.items.answered.sum()):
            return
        self.draws = [draw for draw in self.draws if draw.at > withdrawn["last"].timestamp()]
        self.notes.append(
            f"{counted(withdrawn['n'], 'item')} were withdrawn by hand or by their answers, after "
            "people had judged them. Unjudged items of that kind remain, so the earlier answers "
            "speak only for themselves. Restoring those items undoes that."
        )

    def _drop_before_triage(self) -> None:
        """A triage's last round is of the items that its sample was drawn from, and of no others.

        An earlier draw would then stand for just the items that were answered before, so those
        answers are taken as known.
        """
        rounds = self.study.rounds.order_by("pk")
        if rest := rounds.filter(design__stage="rest").last():
            of_it = rounds.filter(design__triage=rest.design["triage"], design__stage="sample")
            since = (of_it.first() or rest).created_at.timestamp()
            self.draws = [draw for draw in self.draws if draw.at >= since]

    def _samples(self) -> Iterator[RandomDraw]:
        items, main_wants = self.items, self.study.main_round.labels_per_item
        frames = Frame.objects.filter(round__study=self.study).select_related("round")
        seen = np.zeros(len(items.ids), bool)
        for frame in frames.order_by("round"):
            round, at = frame.round, frame.round.created_at.timestamp()
            if round.kind == RoundKind.PILOT and not adoptions(round).exists():
                continue
            drawn = items.among(round.draws.values_list("item", flat=True))
            # Labels that were too few until this round asked for no more are no earlier answer.
            short = items.among(round.draws.filter(had_all=False).values_list("item", flat=True))
            lowered = short & ~seen & ~items.ruled & (items.wanted < main_wants)
            self.answered_at[lowered] = np.maximum(self.answered_at[lowered], at)
            seen |= drawn
            self._asked_for |= drawn & (self.answered_at >= at)
            finished = items.answered[drawn].all()
            reached = drawn if finished else self._reached(round, drawn)
            stratum = strata_in(frame, items.number)
            draw = RandomDraw(at, stratum, reached, frame.blind, _assumed(frame), drawn)
            yield (draw := self._as_far_as_done(draw, round))
            if finished or draw.picked.sum() >= ENOUGH_TO_STAND_ALONE:
                self._spoken_for |= stratum >= 0
            if not (frame.blind or round.cancelled):
                self._chosen |= drawn

    def _reached(self, round: Round, drawn: Mask) -> Mask:
        """The part of an unfinished sample that the queue has passed, or a file has answered.

        Answers that came another way are no random part of it.
        """
        items = self.items
        done = items.complete & (items.asked_by == round.pk)
        passed = items.shuffle <= items.shuffle[done].max(initial=-1)
        imported = (items.asked_by == FROM_FILE) & (items.complete | (items.ruling_import >= 0))
        reached: Mask = passed | (imported & (self.answered_at >= round.created_at.timestamp()))
        return drawn & reached

    def _main_round(self) -> Iterator[RandomDraw]:
        """A draw from each group of imports that the main round has gone equally far through."""
        items, main = self.items, self.study.main_round
        done = items.complete & (items.asked_by == main.pk) & (items.reached_among > 0)
        furthest, ends = -1, []
        for among in np.unique(items.reached_among[done])[::-1]:
            reach = items.shuffle[done & (items.reached_among == among)].max()
            if reach > furthest:
                ends.append((among, furthest := reach))
        for (among, reach), (before, _) in zip(ends, [*ends[1:], (0, 0)], strict=False):
            frame = (items.number > before) & (items.number <= among)
            passed = frame & (items.shuffle <= reach)
            began = np.minimum(items.started_at, self.answered_at)
            at = began[done & (frame | (items.reached_among >= among))].min()
            yield self._as_far_as_done(RandomDraw(at, frame - 1, passed), main)
            if (done & frame).sum() >= ENOUGH_TO_STAND_ALONE:
                self._spoken_for |= frame

    def _started_by_files(self) -> Iterator[RandomDraw]:
        """Items to which a file gave some labels. The main round takes them first, shuffled."""
        items = self.items
        by_main = items.complete & (items.asked_by == self.study.main_round.pk)
        frame = (items.label_import >= 0) & (by_main | ~items.answered)
        if (done := frame & by_main).any():
            yield RandomDraw(
                self.answered_at[done].min(), np.where(frame, items.label_import, -1), done
            )

    def _as_far_as_done(self, draw: RandomDraw, round: Round) -> RandomDraw:
        """Without the items that are merely under way. Avoided ones stay, as open questions."""
        items = self.items
        picked = draw.picked & (items.answered | items.avoided | self._chosen)
        # An exclusion reopens the agreed items and not the ruled ones, which alone are no sample.
        lost = draw.picked & items.lost_a_label
        if 2 * (lost & ~items.answered).sum() > (lost & ~items.ruled).sum():
            picked &= ~(lost & ~items.complete)
        # An import that lags far behind the others, as after it was restored, is a stratum apart.
        reached, done = (np.bincount(items.batch, mask) for mask in (draw.picked, picked))
        progress, many = done / np.maximum(reached, 1), reached >= FEWEST_LAGGING
        lagging = (many & (progress < 0.8 * progress[many].max(initial=0)))[items.batch]
        apart = (draw.stratum.max() + 1) * (items.batch + 1) * (lagging & (draw.stratum >= 0))
        notes = [draw.note]
        if under_way := int((draw.picked & ~picked).sum()):
            notes.append(
                f'The round "{round.name}" has passed {counted(under_way, "item")} that people '
                "have not finished. The estimates assume that those are like the finished ones."
            )
        note = " ".join(notes).strip()
        return draw._replace(stratum=draw.stratum + apart, picked=picked, note=note)

    def _imported(self) -> Iterator[RandomDraw]:
        """Imported answers, taken for a sample of each import of items that they fall in."""
        items = self.items
        from_file = (items.asked_by == FROM_FILE) & (items.label_import >= 0)
        ruled = items.ruled & (items.ruling_import >= 0)
        if (from_file & ~items.answered).any():
            # Some items with too few labels were ruled on and others not: surely the disputed ones.
            ruled &= ~from_file
        if from_file.any():  # So too for rulings that came by themselves, on unlabelled items.
            ruled &= from_file | np.isin(items.ruling_import, items.label_import[from_file])
        frame = ~self._spoken_for
        picked = frame & ~self._asked_for & (ruled | (from_file & items.complete))
        if picked.any():
            stratum = np.where(frame, items.batch, -1)
            yield RandomDraw(self.answered_at[picked].min(), stratum, picked, note=ASSUMED_RANDOM)


def _assumed(frame: Frame) -> str:
    if not frame.guessed:
        return ""
    return (
        f'An earlier Juryroom drew "{frame.round.name}", and recorded the strata of the drawn '
        "items alone. The estimates assume that the others' were much as they are now."
    )
