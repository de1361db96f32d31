"""The tests: can a moderator replace an annotator, and is one better than another?"""

from collections.abc import Sequence

from reports.document.blocks import Block, Cell, Figure, Group, Section, Table, number, p_value
from reports.figures import Figures
from reports.stats.alt_test import FEWEST_ITEMS, AltTest
from reports.stats.decisions import PairedTest


def section(figures: Figures) -> Section | None:
    analysis = figures.analysis
    if not analysis.models:
        return None
    blocks = _replacement(figures)
    second_look = [analysis.second_look] if analysis.second_look else []
    alone = " (against the people alone)" if analysis.independent else ""
    for key, title, tests in [
        ("mcnemar", "Is one moderator better than another?", analysis.paired_tests),
        ("ensemble", f"Does the ensemble beat its members?{alone}", analysis.ensemble_tests),
        ("second-look", f"Did the second look help?{alone}", second_look),
    ]:
        if tests:
            blocks.append(_paired_tests(key, title, tests))
    return Section("decisions", "Decisions", blocks)


def _record(test: AltTest) -> str:
    return f"{test.winning_rate:.2f} ({test.wins} of {len(test.people)})"


def _replacement(figures: Figures) -> list[Block]:
    replacements, names = figures.analysis.replacements, figures.classes.names
    tested = {name: one for name, one in replacements.items() if not one.test.undefined}
    blocks: list[Block] = [
        f"The alternative annotator test of {name} is undefined, because {one.test.undefined}."
        for name, one in replacements.items()
        if one.test.undefined
    ]
    if not tested:
        return blocks
    rows: list[list[Cell]] = [
        [
            name,
            one.result,
            _record(one.test),
            number(one.test.advantage or 0),
            _record(one.baseline),
            sum(person.n for person in one.test.people),
        ]
        for name, one in tested.items()
    ]
    constant = " or ".join(sorted({f"“{names[one.constant]}”" for one in tested.values()}))
    note = (
        f"The alternative annotator test, with ε = {figures.view.epsilon:g}. Each person with "
        f"{FEWEST_ITEMS} shared items is left out in turn, and competes with the moderator to "
        "match the rest. The winning rate is the share of people whom it is shown to match to "
        "within ε; 0.5 passes. The advantage is how often it does at least as well. A pass is "
        f"inconclusive if the baseline, which always answers {constant}, passes too."
    )
    if len(figures.analysis.ratings.crowd) < 3:
        note += " With only two people, each is judged by the other alone, which is weak evidence."
    columns = ["Moderator", "Result", "Winning rate", "Advantage", "Baseline's rate", "Labels"]
    summary = Table("alt-test", "Can a moderator replace an annotator?", columns, rows, note)
    by_person: list[list[Cell]] = [
        [name, c.human, c.n, number(c.advantage), p_value(c.p), "yes" if c.won else "no"]
        for name, one in tested.items()
        for c in one.test.people
    ]
    columns = ["Moderator", "Person", "Items", "Advantage", "Corrected p", "Won"]
    each = Table("alt-test-people", "Moderators against people", columns, by_person)
    return [summary, Group([each], "The test, person by person", folded=True), *blocks]


def _paired_tests(key: str, title: str, tests: Sequence[PairedTest]) -> Table:
    rows: list[list[Cell]] = [
        [
            test.first,
            test.second,
            test.winner or "cannot tell",
            test.result.difference.n,
            test.result.only_first,
            test.result.only_second,
            Figure(test.result.difference, "points"),
            p_value(test.result.p),
            p_value(test.p),
        ]
        for test in tests
    ]
    columns = ["A", "B", "Better", "Items", "Only A right", "Only B right", "A − B, points"]
    note = (
        "McNemar's exact test on the items that both rated, with the sample's weights. The "
        "corrected p decides: it allows for shared prompts, for unsettled items, and for the "
        "number of tests in this table (Holm)."
    )
    return Table(key, title, [*columns, "p", "Corrected p"], rows, note)
