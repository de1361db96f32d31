"""Agreement among people, on this question and on the others, and between every two raters."""

from collections.abc import Mapping

from reports.document.blocks import Block, Cell, Figure, HeatMap, Section, Style, Table, Tile
from reports.figures import Figures
from reports.stats.agreement import NOMINAL, ORDERED, prevalence
from reports.stats.analysis import Analysis
from reports.stats.estimate import Estimate

# Each measure's name, style and meaning.
MEASURES: dict[str, tuple[str, Style, str]] = {
    "unanimous": ("Unanimous", "share", "The share of items on which everyone gave one answer."),
    "pairwise": ("Pairwise agreement", "share", "How often two people on the same item agree."),
    "fleiss_kappa": (
        "Fleiss' κ",
        "coefficient",
        "Agreement beyond chance: 0 is chance, 1 is perfect.",
    ),
    "krippendorff_alpha": (
        "Krippendorff's α",
        "coefficient",
        "Like κ, and made for missing labels. From 0.8 counts as reliable, below 0.667 as not.",
    ),
    "gwet_ac1": (
        "Gwet's AC1",
        "coefficient",
        "Like κ, but it stays high when one answer dominates.",
    ),
    "alpha_ordinal": ("Ordinal α", "coefficient", "α with credit for near misses, by rank."),
    "alpha_interval": ("Interval α", "coefficient", "α with credit for near misses, by distance."),
}


def section(figures: Figures) -> Section:
    analysis = figures.analysis
    blocks: list[Block] = [_measures(figures)]
    if len(questions := figures.answered_questions) > 1:
        blocks.append(
            side_by_side("questions", "Agreement on each question", "Question", questions)
        )
    if analysis.pairwise_kappa:
        blocks.append(_pairs(analysis))
    return Section("agreement-among-people", "Agreement", blocks)


def _measures(figures: Figures) -> Table:
    rows: list[list[Cell]] = [
        [name, Figure(one, style), one.n, meaning]
        for key, one in figures.analysis.agreement.items()
        for name, style, meaning in [MEASURES[key]]
    ]
    counts = dict(zip(figures.classes.names, prevalence(figures.analysis.ratings), strict=True))
    used = sorted((name for name in counts if counts[name]), key=lambda name: -counts[name])
    note = "From independent labels only, before any ruling."
    if total := sum(counts.values()):
        shares = ", ".join(f"{name} {counts[name] / total:.1%}" for name in used[:8])
        note += f" Of the {total:,} labels: {shares}{' and others' if used[8:] else ''}."
        if unused := len(counts) - len(used):
            note += f" Nobody chose {unused} of the {len(counts)} classes, which raises AC1."
    columns = ["Measure", "Value", "Items", "What it means"]
    return Table("agreement", "Agreement among people", columns, rows, note)


def side_by_side(key: str, title: str, heading: str, analyses: Mapping[str, Analysis]) -> Table:
    """Every measure, with a row for each analysis."""
    keys = [k for k in NOMINAL + ORDERED if any(k in one.agreement for one in analyses.values())]
    unordered = Estimate.missing("the question is not a scale")
    rows: list[list[Cell]] = [
        [
            name,
            one.agreement["pairwise"].n,
            *(Figure(one.agreement.get(k, unordered), MEASURES[k][1]) for k in keys),
        ]
        for name, one in analyses.items()
    ]
    return Table(key, title, [heading, "Items", *(MEASURES[k][0] for k in keys)], rows)


def _pairs(analysis: Analysis) -> HeatMap:
    names, kappas = [rater.name for rater in analysis.paired_raters], analysis.pairwise_kappa

    def tile(row: str, column: str) -> Tile:
        if (kappa := kappas.get((row, column)) or kappas.get((column, row))) is None:
            return Tile("", 0)
        return Tile(Figure(kappa, "coefficient"), kappa.value or 0, f"n = {kappa.n:,}")

    note = "Cohen's κ, on the items that both answered."
    if (everyone := sum(len(r.items) > 0 for r in analysis.ratings.raters)) > len(names):
        note += f" Of {everyone:,} raters, these are the moderators, experts and busiest people."
    tiles = [[tile(row, column) for column in names] for row in names]
    return HeatMap(
        "pairwise-kappa",
        "Agreement between every two raters",
        "Rater",
        "Other rater",
        names,
        names,
        tiles,
        note,
    )
