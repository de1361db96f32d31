"""The figures for each value of a metadata column."""

from collections.abc import Callable

from reports.document.blocks import Block, Cell, Figure, Group, HeatMap, Section, Table, Tile
from reports.figures import Figures
from reports.sections.agreement import side_by_side
from reports.sections.raters import FEW_CLASSES
from reports.stats.scores import Score

MOST_PEOPLE = 10  # With more, only the moderators are scored in each group.


def section(figures: Figures) -> Section | None:
    if not (groups := figures.groups):
        return None
    column, analysis = figures.view.by or "", figures.analysis
    with_people = len(analysis.people) <= MOST_PEOPLE
    names = list(analysis.scores if with_people else analysis.models)
    scores = {value: g.scores if with_people else g.models for value, g in groups.items()}

    def table(key: str, title: str, figure: Callable[[Score], Figure]) -> Table:
        rows: list[list[Cell]] = [
            [value, group.scored_items, *(figure(scores[value][name]) for name in names)]
            for value, group in groups.items()
        ]
        return Table(f"by-{key}", f"{title}, by {column}", [column, "Items", *names], rows)

    more: list[Table] = [_rates(figures, column)]
    if names:
        more += [
            table("balanced", "Balanced accuracy", lambda s: Figure(s.balanced_accuracy)),
            table("kappa", "Cohen's κ", lambda s: Figure(s.cohen_kappa, "coefficient")),
            table("failures", "Failure rate", lambda s: Figure(s.scored_failure_rate)),
        ]
    if names and len(figures.classes.names) <= FEW_CLASSES:
        more.append(_by_class(figures, column, scores))
    blocks: list[Block] = []
    if analysis.moderators:
        blocks.append(_errors(figures, column))
    if names:
        blocks.append(table("accuracy", "Accuracy", lambda s: Figure(s.accuracy)))
    blocks.append(
        side_by_side("by-agreement", f"Agreement among people, by {column}", column, groups)
    )
    blocks += [Group([one], one.title, folded=True) for one in more]
    return Section("by-column", f"By {column}", blocks)


def _errors(figures: Figures, column: str) -> HeatMap:
    names = list(figures.analysis.models)
    scores = [[group.models[name] for name in names] for group in figures.groups.values()]
    worst = max(one.error_rate.value or 0 for row in scores for one in row) or 1
    tiles = [
        [Tile(Figure(s.error_rate), (s.error_rate.value or 0) / worst, f"n = {s.n:,}") for s in row]
        for row in scores
    ]
    title = f"Where the moderators go wrong: error rate by {column}"
    return HeatMap("by-errors", title, column, "Moderator", list(figures.groups), names, tiles)


def _rates(figures: Figures, column: str) -> Table:
    rows: list[list[Cell]] = [
        [value, group.ratings.size, *map(Figure, group.population.corrected)]
        for value, group in figures.groups.items()
    ]
    title = f"Each class's corrected share, by {column}"
    note = " ".join(["The intervals are for these very items.", *figures.population_notes])
    return Table("by-rates", title, [column, "Items", *figures.classes.names], rows, note)


def _by_class(figures: Figures, column: str, scores: dict[str, dict[str, Score]]) -> Table:
    rows: list[list[Cell]] = [
        [value, rater, name, one.recall.n, *map(Figure, one)]
        for value, raters in scores.items()
        for rater, score in raters.items()
        for name, one in zip(figures.classes.names, score.classes, strict=True)
        if one.f1.n
    ]
    columns = [column, "Rater", "Class", "Items", "Precision", "Recall", "F1"]
    return Table("by-classes", f"Precision, recall and F1, by {column}", columns, rows)
