"""Each class's share of all items, from the sample that people judged."""

from common.text import counted
from reports.document.blocks import Bar, Block, Cell, Figure, Intervals, Section, Table
from reports.figures import Figures

MOST_DRAWN = 4


def section(figures: Figures) -> Section:
    ratings, population = figures.analysis.ratings, figures.analysis.population
    vote = population.stratified_by
    blocks: list[Block] = [_introduction(figures), *figures.population_notes]
    if not population.sampled and not ratings.models:
        return Section("the-whole-set", "The whole set", blocks)
    estimated = any(rate.value is not None for rate in population.corrected)
    if vote and estimated and len(ratings.options) <= MOST_DRAWN:
        blocks.append(_chart(figures, vote))
    blocks.append(_table(figures))
    if figures.analysis.uneven and ratings.models:
        bars = [Bar(name, accuracy) for name, accuracy in population.accuracy.items()]
        note = "Against the people's answer. The intervals are for these very items."
        blocks.append(Intervals("whole-set-accuracy", "Accuracy over all items", bars, note=note))
    return Section("the-whole-set", "The whole set", blocks)


def _introduction(figures: Figures) -> str:
    ratings, population = figures.analysis.ratings, figures.analysis.population
    if not population.sampled:
        return "The rates are undefined, because no randomly chosen item has a human answer."
    if population.is_census:
        return "People have judged every item, so there is nothing to correct."
    size = ratings.design.size
    said = f"The rates rest on people's answers for {population.sampled:,} of {size:,} items."
    if vote := population.stratified_by:
        return (
            f"{said} The corrected rate sorts all items by the verdict of {vote}, and weights "
            "what people found in each part by that part's size."
        )
    could = " With verdicts on all items, the moderators could narrow these intervals."
    return said + could * bool(ratings.models and ratings.design.is_random)


def _table(figures: Figures) -> Table:
    ratings, population = figures.analysis.ratings, figures.analysis.population
    design, margin = ratings.design, figures.view.margin
    columns: dict[str, list[Cell]] = {"Class": [*ratings.options]}
    if population.vote:
        columns["Corrected"] = [*map(Figure, population.corrected)]
    columns["People" if population.is_census else "People alone"] = [
        *map(Figure, population.human_only)
    ]
    notes = ["The people's intervals are for these very items."]
    if population.sampled and design.uncovered:
        name = f"Of the {design.size - design.uncovered:,} covered"
        columns[name] = [*map(Figure, population.covered)]
    if population.sampled and (design.is_random or population.is_census):
        columns["Items like these"] = [*map(Figure, population.like_these)]
        notes.append("“Items like these” is for others from the same source.")
    columns |= {f"{name}, raw": [*map(Figure, rates)] for name, rates in population.raw.items()}
    if ratings.models:
        notes.append("A raw rate is what a moderator said of the items that it judged.")
    if population.sampled and design.is_random:
        more = [population.more_items(code, margin) or 0 for code in range(len(ratings.options))]
        columns[f"More items for ±{100 * margin:g} points"] = [*more]
        columns["More labels"] = [*map(figures.labels_for, more)]
        notes.append("The last two columns are rough, and are for the covered items.")
    title = f"Each class's share of all {counted(design.size, 'item')}"
    rows = list(zip(*columns.values(), strict=True))
    return Table("whole-set", title, list(columns), rows, " ".join(notes))


def _chart(figures: Figures, vote: str) -> Intervals:
    population, bars = figures.analysis.population, []
    for code, name in enumerate(figures.classes.names):
        if figures.positive in (None, code):
            bars += [
                Bar("corrected", population.corrected[code], name),
                Bar("people alone", population.human_only[code], name, hollow=True),
                Bar(f"{vote}, raw", population.raw[vote][code], name, hollow=True),
            ]
    return Intervals("whole-set-chart", "Estimated share of all items", bars)
