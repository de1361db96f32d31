"""How each moderator and each person does against the reference."""

from collections.abc import Callable, Sequence

from common.text import counted
from reports import scope
from reports.document.blocks import Block, Cell, Figure, Group, HeatMap, Section, Table, Tile
from reports.figures import Figures
from reports.stats.analysis import FEWEST_PROFILED
from reports.stats.scores import Score

FAILED_NAME = "(failed)"
MOST_TILES = 20_000  # In all the people's confusion matrices together.
FEW_CLASSES = 6

CellLink = Callable[[str, str, str], str]  # From a rater, the reference's answer and theirs.


def moderators(figures: Figures, link: CellLink | None) -> Section | None:
    analysis = figures.analysis
    if not (scores := list(analysis.models.values())):
        return None
    keys = {rater.name: f"moderator-{n}" for n, rater in enumerate(analysis.ratings.models, 1)}
    scored = [score for score in scores if score.n]
    matrices = [_confusion(figures, one, keys[one.rater.name], link) for one in scored]
    by_class = [_by_class(figures, one, keys[one.rater.name]) for one in scored]
    weighted = not analysis.reference.design.is_even
    kind = f"{figures.judgements.tuning.part} item".strip()
    blocks: list[Block] = [
        f"Moderators are scored on {counted(analysis.scored_items, kind)}, "
        f"against {_reference(figures)}."
        + f" The weights make them speak for {scope.covered(figures)}." * weighted
        + " The intervals are for items like these."
        + (" Each cell of a matrix opens its items." if link and scored else "")
    ]
    if len(figures.classes.names) <= 2 * FEW_CLASSES:
        blocks.append(Group(matrices))
    else:
        blocks += [
            Group([one], f"Confusion matrix of {one.title}", folded=True) for one in matrices
        ]
    blocks += _tables(figures, scores, "moderators", "Moderator")
    if any(score.failed and len(score.rater.items) > score.n for score in scores):
        blocks.append(_failures(scores))
    if scored:
        blocks.append(Group([Group(by_class)], "Precision, recall and F1 by class", folded=True))
    if len(figures.answered_questions) > 1:
        blocks.append(_other_questions(figures))
    return Section("the-moderators", "Moderators", blocks)


def people(figures: Figures, link: CellLink | None) -> Section | None:
    if not (scores := list(figures.analysis.people.values())):
        return None
    against = _reference(figures) + "."
    if figures.view.reference == "humans":
        against = (
            "the strict majority of the other people on each item. That is not the moderators' "
            'reference, so compare people with moderators by the test under "Decisions".'
        )
    blocks: list[Block] = [f"Each person is scored against {against}"]
    blocks += [*_tables(figures, scores, "people", "Person"), _profiles(figures)]
    scored = [(f"person-{n}", score) for n, score in enumerate(scores, 1) if score.n]
    room = MOST_TILES // (len(figures.classes.names) + 2) ** 2
    shown = sorted(scored, key=lambda one: (one[1].rater.votes, -one[1].n))[:room]
    details: list[Block] = [
        Group(
            [Group([_confusion(figures, s, key, link), _by_class(figures, s, key)])],
            _name(s),
            folded=True,
        )
        for key, s in scored
        if (key, s) in shown
    ]
    if rest := len(scored) - len(shown):
        details.append(f"These are the busiest. The JSON has the other {rest:,} too.")
    if details:
        blocks.append(Group(details, "Each person's confusion matrix", folded=True))
    return Section("the-people", "People", blocks)


def _reference(figures: Figures) -> str:
    if rater := figures.analysis.reference.rater:
        return f"the answer of {rater.name}"
    if figures.view.reference == "all":
        return "the strict majority of the people and the panel's one vote"
    return "the people's answer: the ruling, or else their majority"


def _name(score: Score) -> str:
    rater = score.rater
    role = " (expert)" if rater.kind == "human" else " (off the panel)"
    return rater.name if rater.votes or rater.name.endswith(role) else rater.name + role


def _tables(figures: Figures, scores: Sequence[Score], key: str, heading: str) -> list[Block]:
    independent, models = figures.analysis.independent, scores[0].rater.kind != "human"
    columns: dict[str, Callable[[Score], Cell]] = {
        heading: _name,
        "Items": lambda s: s.n,
        "Accuracy": lambda s: Figure(s.accuracy),
    }
    note = "Balanced accuracy is the mean recall of the classes; κ is agreement beyond chance."
    if independent:
        columns["Independent accuracy"] = lambda s: Figure(
            independent.scores[s.rater.name].accuracy
        )
    if models:
        columns["Where it answered"] = lambda s: Figure(s.accuracy_answered)
        note = f"Accuracy counts a failure as wrong; κ leaves failures out. {note}"
        if any(score.rater.kind == "ensemble" for score in scores):
            note += " The ensemble fails where it is undecided."
    columns["Balanced accuracy"] = lambda s: Figure(s.balanced_accuracy)
    columns["Cohen's κ"] = lambda s: Figure(s.cohen_kappa, "coefficient")
    if figures.classes.scale:
        columns["Weighted κ"] = lambda s: Figure(s.weighted_kappa, "coefficient")
        note += " Weighted κ gives linear credit for near misses."
    if models:
        columns["Failures"] = lambda s: int(s.counts[:, -1].sum()) - s.ruled_out
        columns["Failure rate"] = lambda s: Figure(s.scored_failure_rate)
    rows = [[cell(score) for cell in columns.values()] for score in scores]
    tables: list[Block] = [Table(key, f"Scores of the {key}", list(columns), rows, note)]
    if figures.positive is not None:
        rates = _rates(figures, figures.positive, scores, key, heading)
        tables.append(rates if len(scores) <= 10 else Group([rates], rates.title, folded=True))
    return tables


def _failures(scores: Sequence[Score]) -> Table:
    rows: list[list[Cell]] = [
        [_name(s), len(s.rater.items), s.failed, Figure(s.failure_rate)] for s in scores
    ]
    columns = ["Moderator", "Items", "Failures", "Failure rate"]
    return Table("failures", "Failures, on all the items that each was run on", columns, rows)


def _rates(
    figures: Figures, positive: int, scores: Sequence[Score], key: str, heading: str
) -> Table:
    yes, no = figures.classes.names[positive], figures.classes.names[1 - positive]
    return Table(
        f"{key}-rates",
        f"True and false positives and negatives, with {yes} as positive",
        [heading, "TP", "FN", "TN", "FP", "Accuracy"],
        [
            [_name(s), *map(Figure, s.binary_rates(positive).values()), Figure(s.accuracy)]
            for s in scores
        ],
        f"TP and FN are shares of the {yes} items; TN and FP are shares of the {no} items. "
        "A failure counts as wrong.",
    )


def _confusion(figures: Figures, score: Score, key: str, link: CellLink | None) -> HeatMap:
    names, counts = [*figures.classes.names, FAILED_NAME], score.counts.tolist()
    weighted, even = score.confusion.tolist(), score.table.is_even
    totals, given = score.confusion.sum(axis=1).tolist(), score.confusion.sum(axis=0).tolist()
    rows = [n for n, total in enumerate(totals) if total or given[n] or len(totals) <= FEW_CLASSES]
    columns = [*rows, len(totals)] if given[-1] else rows

    def tile(row: int, column: int) -> Tile:
        if not (n := counts[row][column]):
            return Tile(0, 0)
        address = link(score.rater.name, names[row], names[column]) if link else ""
        share = weighted[row][column] / totals[row]
        text = "<1%" if share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"
        text += "" if even else f", {n:,} seen"
        return Tile(round(weighted[row][column]), share, text, address)

    notes = [] if even else ["Estimated numbers of items, from those that people have seen."]
    if score.ruled_out:
        notes.append(
            f"{FAILED_NAME} includes {counted(score.ruled_out, 'item')} on which its earlier "
            "answer ruled this question out."
        )
    return HeatMap(
        f"{key}-confusion",
        _name(score),
        "Reference",
        f"{score.rater.name} answered",
        [names[row] for row in rows],
        [names[column] for column in columns],
        [[tile(row, column) for column in columns] for row in rows],
        " ".join(notes),
    )


def _by_class(figures: Figures, score: Score, key: str) -> Table:
    rows: list[list[Cell]] = [
        [name, one.recall.n, *map(Figure, one)]
        for name, one in zip(figures.classes.names, score.classes, strict=True)
        if one.f1.n
    ]
    return Table(
        f"{key}-classes",
        f"{_name(score)}, by class",
        ["Class", "Items", "Precision", "Recall", "F1"],
        rows,
        "Precision: how often this answer was right when given. Recall: how much of the class "
        "was found. F1: their harmonic mean.",
    )


def _other_questions(figures: Figures) -> Table:
    names = list(figures.analysis.models)
    rows: list[list[Cell]] = [
        [title, one.scored_items, *(Figure(one.models[name].accuracy) for name in names)]
        for title, one in figures.answered_questions.items()
    ]
    return Table(
        "questions-accuracy", "Accuracy on each question", ["Question", "Items", *names], rows
    )


def _profiles(figures: Figures) -> Block:
    names, profiles = figures.classes.names, figures.analysis.profiles
    if not profiles:
        return (
            f"Each person's leaning is undefined, because it takes {FEWEST_PROFILED} people whose "
            "labels overlap and differ between items."
        )
    shown = names if len(names) <= FEW_CLASSES else []
    rows: list[list[Cell]] = [
        [
            name,
            one.accuracy.n,
            Figure(one.accuracy),
            *map(Figure, one.recall[: len(shown)]),
            names[one.towards] if (one.excess.low or 0) > 0 else "nothing clear",
            Figure(one.excess, "points"),
        ]
        for name, one in profiles.items()
    ]
    columns = ["Person", "Labels", "Right overall", *(f"Right on {name}" for name in shown)]
    return Table(
        "leanings",
        "Each person's leaning (Dawid–Skene)",
        [*columns, "Leans towards", "By points"],
        rows,
        "A model of everyone's errors, fitted without any reference. A person leans towards the "
        "answer that they give most in excess of its fitted share. It describes people, and "
        "validates no item.",
    )
