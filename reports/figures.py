"""What a report is about, and the analyses that its findings, sections and JSON draw on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from common.text import counted
from reports.classes import Classes
from reports.judgements import Judgements
from reports.stats.analysis import Analysis
from reports.view import View

ASSUMED_RANDOM = (
    "We cannot know how the items with imported answers were chosen. "
    "The estimate assumes that they are a random sample."
)


def unsettled_note(n: int) -> str:
    return (
        f"People have not settled {counted(n, 'sampled item')}. Leaving those out tilts the "
        "estimate towards easy items; rulings on them would mend that."
    )


@dataclass(frozen=True, eq=False, repr=False)
class Figures:
    title: str
    judgements: Judgements
    view: View = field(default_factory=View)
    values: Sequence[str] = ()  # Each item's value in the column `view.by`.
    simulated: bool = False
    caveats: Sequence[str] = ()
    sample_notes: Sequence[str] = ()  # What an estimate for the whole set rests on.
    item_ids: Sequence[int] = ()  # In a study, each item's id in the database.

    def __post_init__(self) -> None:
        # A wrong choice is refused here, before any writer has begun.
        self.classes.positive(self.view.positive)
        _ = self.analysis.reference.rater

    @cached_property
    def classes(self) -> Classes:
        return Classes.of(self.judgements.rubric, self.view)

    @cached_property
    def analysis(self) -> Analysis:
        ratings = self.judgements.ratings(self.classes)
        first_look = self.judgements.first_look(self.classes)
        return Analysis(ratings, self.view.reference, self.view.epsilon, first_look)

    @cached_property
    def positive(self) -> int | None:
        return self.classes.positive(self.view.positive) if len(self.classes.names) == 2 else None

    @cached_property
    def groups(self) -> dict[str, Analysis]:
        return self.analysis.split(self.values) if self.view.by else {}

    @cached_property
    def questions(self) -> dict[str, Analysis]:
        """Every question, unmerged, and every option of a multiple choice, by its title."""
        rubric, found = self.judgements.rubric, {}
        for question in rubric.with_options:
            for option in question.classes():
                classes = Classes.of(rubric, View(question=question.key, option=option))
                found[classes.title] = (
                    self.analysis
                    if classes == self.classes
                    else Analysis(self.judgements.ratings(classes), self.view.reference, 0)
                )
        return found

    @property
    def against(self) -> str:
        """What the moderators are scored against, to put in a sentence."""
        if rater := self.analysis.reference.rater:
            return rater.name
        return "the people's answer" if self.view.reference == "humans" else "the majority of all"

    @cached_property
    def population_notes(self) -> list[str]:
        population = self.analysis.population
        if population.sampled in (0, self.analysis.ratings.size):
            return []
        everything = population.sampled + population.unsettled == self.analysis.ratings.size
        notes = [] if everything else [*self.sample_notes]
        return [*notes, unsettled_note(population.unsettled)] if population.unsettled else notes

    @cached_property
    def warnings(self) -> list[str]:
        analysis, ratings = self.analysis, self.analysis.ratings
        found = [*self.caveats]
        if self.simulated:
            found.insert(0, "This study's raters are simulated. No figure here is about real ones.")
        if analysis.independent:
            found.append(
                'The reference "all" includes the vote of the rater that it scores, which wins '
                "every tie and so looks better than it is. The independent figures, against the "
                "people alone, are shown beside these."
            )
        if (rater := analysis.reference.rater) and rater.kind != "human":
            shared = ratings.panel_vote and ratings.panel_vote.kind == "ensemble"
            found.append(
                f"The reference, {rater.name}, is a model: these are not scores against people."
                + (" The ensemble and its members share their votes." if shared else "")
            )
        if ratings.models and (left_out := analysis.left_out):
            found.append(
                f"No reference answer for {counted(left_out, 'labelled item')} (a tie, a dispute "
                "or missing labels). Moderators are scored without them, and they may be the "
                "harder ones."
            )
        if analysis.uneven:
            found.append(
                "The sample takes more of some kinds of item than of others. Agreement and scores "
                'describe the labelled items; "The whole set" has the weighted figures.'
            )
        return found
