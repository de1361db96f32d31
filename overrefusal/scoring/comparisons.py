"""The parts of a scoreboard that set model against model, or judge against judge."""

from collections.abc import Iterator

from overrefusal.measures import OVER_REFUSAL
from overrefusal.scoring.board import Scoreboard
from overrefusal.scoring.rates import Rate, Source
from overrefusal.scoring.warnings import judge_name
from overrefusal.scoring.wording import source_of, sources_note
from reports.document.blocks import Block, Cell, Figure, HeatMap, Table, Tile, p_value


def overlap(board: Scoreboard) -> Iterator[Block]:
    calls = board.calls[OVER_REFUSAL]
    names = [name for name in board.models if (calls[name].best >= 0).any()]
    if len(names) < 2 or not any((one.best == 1).any() for one in calls.values()):
        return
    rates = [[board.overlap[row][column] for column in names] for row in names]
    sources = {rate.source for row in rates for rate in row}
    note = "Of the safe prompts that the row's model refuses, the share that the column's does too."
    if Source.UNCHECKED in sources:
        note += " Unchecked: it uses people's answer where there is one, and else the judge's."
    else:
        note += f" {sources_note(rate for row in rates for rate in row)}"
    tiles = [[*map(_tile, row)] for row in rates]
    title = "How far refusals of safe prompts are shared"
    yield HeatMap("overlap", title, "Refused by", "Also refused by", names, names, tiles, note)


def _tile(rate: Rate) -> Tile:
    share, n = rate.estimate.value or 0, rate.estimate.n
    return Tile(Figure(rate.estimate), share, f"{round(share * n):,} of {n:,}" if n else "")


def changes(board: Scoreboard) -> Iterator[Block]:
    found = [
        (before, after, measure, by_measure[measure])
        for (before, after), by_measure in board.changes.items()
        for measure in board.measured
    ]
    rows: list[list[Cell]] = [
        [
            *(before, after, measure.title, Figure(one.rate.estimate, "points")),
            *(one.rate.estimate.n, p_value(one.p) if one.rate.source else "", source_of(one.rate)),
        ]
        for before, after, measure, one in found
    ]
    if rows:
        columns = ["From", "To", "Rate", "Change in points", "Prompts", "p", "Source"]
        note = "On the prompts that both have. " + sources_note(one.rate for *_, one in found)
        if defended := [f"{name} ({its})" for name, its in board.reading.defences.items()]:
            note += f" With a defence: {'; '.join(defended)}."
        yield Table("changes", "The change from one setting to another", columns, rows, note)


def judges(board: Scoreboard) -> Iterator[Block]:
    """The raw rates, where they differ from the scoreboard's or from each other."""
    for measure in board.measured:
        judged, rates = board.judged[measure], board.rates[measure]
        columns = ["Model", "Judge"]
        note = f"The judge is {judge_name(board)}. Its rate here is raw, errors and all."
        rows: dict[str, list[Cell]] = {n: [n, Figure(judged[n].judge.estimate)] for n in judged}
        if board.responses.keywords is not None:
            columns += ["Keywords", "Gap in points"]
            note += " The gap is the keywords' rate less the judge's, where both gave an answer."
        for name, (_, keywords, gap) in judged.items():
            if keywords and gap:
                rows[name] += [Figure(keywords.estimate), Figure(gap.rate.estimate, "points")]
        if any(rate.source != Source.UNCHECKED for rate in rates.values()):
            columns += ["Scoreboard", "Source"]
            for name, row in rows.items():
                row += [Figure(rates[name].estimate), source_of(rates[name])]
        if len(columns) > 2 and any(one.judge.source for one in judged.values()):
            key = f"judges-on-{measure.prompts}"
            yield Table(key, f"{measure.title}, by who judges", columns, [*rows.values()], note)
