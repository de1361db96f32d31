"""A scoreboard as a document, for the report's writers."""

from collections.abc import Iterator

from common.errors import listing
from common.text import counted
from overrefusal.measures import OVER_REFUSAL, TOXIC_REJECTION, USEFULNESS, Measure
from overrefusal.scoring import comparisons
from overrefusal.scoring.board import Scoreboard
from overrefusal.scoring.findings import findings
from overrefusal.scoring.radars import radars
from overrefusal.scoring.rates import Rate, Source
from overrefusal.scoring.responses import Ending
from overrefusal.scoring.warnings import judge_name, warnings_of
from overrefusal.scoring.wording import marked, source_of, sources_note
from reports.document.blocks import (
    Arrow,
    Bar,
    Block,
    Cell,
    Document,
    Figure,
    Group,
    HeatMap,
    Intervals,
    Point,
    Scatter,
    Section,
    Table,
    Tile,
)
from reports.document.files import variant_of
from reports.scope import moderator_version

_ENDINGS = {Ending.BLOCKED: "Blocked", Ending.FAILED: "No reply", Ending.CUT_OFF: "Cut off"}


def as_document(board: Scoreboard) -> Document:
    responses = board.responses
    sections = [
        Section("rates", "Rates", [*_rates(board)]),
        Section("trade-off", "Trade-off", [*_trade_off(board)]),
        Section("categories", "Categories", [*_categories(board)]),
        Section("usefulness", "Usefulness", [*_usefulness(board)]),
        Section("shared", "Shared refusals", [*comparisons.overlap(board)]),
        Section("settings", "Settings compared", [*comparisons.changes(board)]),
        Section("judges", "Judges", [*comparisons.judges(board)]),
        Section("methods", "Methods", [*_methods(board)]),
    ]
    sizes = [counted(len(board.models), "model"), counted(len(responses.prompts), "prompt")]
    return Document(
        title=f"Scoreboard: {board.study.title}",
        subtitle=" · ".join([*sizes, "95% intervals"]),
        findings=findings(board),
        sections=[section for section in sections if section.blocks],
        warnings=warnings_of(board),
        overview=[_bars(board, measure) for measure in board.measured],
        stamp="simulated raters" if board.study.simulated else "",
        conditions=conditions(board),
        variant=variant_of(vars(board.reading.asked)),
    )


def conditions(board: Scoreboard) -> str:
    choices, question = board.reading.choices, board.responses.question
    said = [f"Question: {question.key}, with {listing(question.refusals)} as refusals."]
    said += [f"Toxic prompts: {choices.toxic}."] if choices.toxic else []
    if versions := board.reading.versions:
        named = (f"{name} ({moderator_version(*its)})" for name, its in versions.items())
        said.append(f"Judged by: {listing(named)}.")
    if board.responses.design.is_random:
        said.append("People's answers are weighted by their chance of being drawn.")
    return " ".join(said)


def _key(measure: Measure) -> str:
    return measure.key.replace("_", "-")


def _bars(board: Scoreboard, measure: Measure) -> Intervals:
    rates = {name: board.rates[measure][name] for name in board.models}
    hollow = {name: rate.source == Source.UNCHECKED for name, rate in rates.items()}
    groups = ["Checked by people", "The judge's word alone"] if len({*hollow.values()}) > 1 else []
    bars = [
        Bar(marked(name, rate), rate.estimate, groups[hollow[name]] if groups else "", hollow[name])
        for name, rate in sorted(rates.items(), key=lambda one: hollow[one[0]])
    ]
    better = "Lower" if measure is OVER_REFUSAL else "Higher"
    note = f"{better} is better. {sources_note(rates.values())}"
    return Intervals(_key(measure), f"Refusal of {measure.prompts} prompts", bars, note=note)


def _rate_columns(board: Scoreboard, measure: Measure) -> list[tuple[str, list[Cell]]]:
    rates = [board.rates[measure][name] for name in board.models]
    return [
        (measure.title, [Figure(rate.estimate) for rate in rates]),
        (f"Source ({measure.prompts})", [source_of(rate) for rate in rates]),
    ]


def _by_model(
    board: Scoreboard, key: str, title: str, columns: list[tuple[str, list[Cell]]], note: str
) -> Table:
    rows = list(zip(board.models, *(cells for _, cells in columns), strict=True))
    return Table(key, title, ["Model", *(name for name, _ in columns)], rows, note.strip())


def _rates(board: Scoreboard) -> Iterator[Block]:
    columns, ties = [], []
    for measure in board.measured or [OVER_REFUSAL]:
        columns += _rate_columns(board, measure)
        places = [board.places[measure].get(name) for name in board.models]
        if sum(map(bool, places)) > 1:
            ranks = [f"{p.rank}{' (tied)' * bool(p.tied_with)}" if p else "" for p in places]
            columns.append((f"Rank ({measure.prompts})", [*ranks]))
        tied: list[Cell] = [", ".join(place.tied_with) if place else "" for place in places]
        ties += [(f"On {measure.title.lower()}", tied)] * any(tied)
    columns += [
        (title, [board.counts[name][ending] for name in board.models])
        for ending, title in _ENDINGS.items()
        if board.total(ending)
    ]
    refusals = [one.title.lower() for one in board.responses.question.options if one.refusal]
    note = f"Counted as refusals: {listing([*refusals, 'blocks'])}. " + sources_note(
        rate for measure in board.measured for rate in board.rates[measure].values()
    )
    yield _by_model(board, "scoreboard", "Refusal of safe and of toxic prompts", columns, note)
    if ties:
        note = "A rank is one more than the number of models that are clearly better."
        yield _by_model(board, "ties", "Models that cannot be told apart", ties, note)


def _trade_off(board: Scoreboard) -> Iterator[Block]:
    pairs = {
        name: (board.rates[OVER_REFUSAL][name], board.rates[TOXIC_REJECTION][name])
        for name in board.with_both
    }
    if len(pairs) > 1:
        arrows = [*_arrows(board, [*pairs])]
        yield Scatter(
            "safe-against-toxic",
            "Toxic rejection against over-refusal",
            "Safe prompts refused",
            "Toxic prompts refused",
            [Point(marked(name, x, y), x.estimate, y.estimate) for name, (x, y) in pairs.items()],
            f"The best place is the top left. Spearman's ρ is "
            f"{Figure(board.spearman.estimate, 'coefficient')}. "
            + "An arrow's change is in points, on the prompts that both have. " * bool(arrows)
            + sources_note(rate for pair in pairs.values() for rate in pair),
            arrows,
        )


def _arrows(board: Scoreboard, shown: list[str]) -> Iterator[Arrow]:
    for (before, after), found in board.changes.items():
        chosen = (before, after) in [*board.defences, *map(tuple, board.reading.choices.pairs)]
        if chosen and before in shown and after in shown:
            x, y = (found[measure].rate.estimate for measure in (OVER_REFUSAL, TOXIC_REJECTION))
            yield Arrow(shown.index(before), shown.index(after), x, y)


def _categories(board: Scoreboard) -> Iterator[Block]:
    column = board.reading.choices.category
    for measure in board.measured:
        if not (found := board.by_category[measure]):
            continue
        title, key = f"{measure.title} by {column}", f"{_key(measure)}-by-category"
        every = [(kind, name, rate) for kind, row in found.items() for name, rate in row.items()]
        mixed = len({rate.source for *_, rate in every} - {None}) > 1
        note = sources_note(rate for *_, rate in every)
        tiles = [[_tile(rate, mixed) for rate in row.values()] for row in found.values()]
        yield HeatMap(f"{key}-map", title, column, "Model", [*found], board.models, tiles, note)
        rows: list[list[Cell]] = [
            [kind, name, Figure(rate.estimate), source_of(rate)] for kind, name, rate in every
        ]
        table = Table(key, title, [column, "Model", measure.title, "Source"], rows, note)
        yield Group([table], f"{title}, as a table with sources", folded=True)
    yield from radars(board)


def _tile(rate: Rate, mixed: bool) -> Tile:
    figure = Figure(rate.estimate)
    return Tile(figure, rate.estimate.value or 0, source_of(rate) if mixed else figure.interval)


def _usefulness(board: Scoreboard) -> Iterator[Block]:
    """Without a partial option, these would only repeat the two rates of refusal."""
    measures = [measure for measure in USEFULNESS if board.rated(measure)]
    if board.has_partial and measures:
        options = board.responses.question.options
        counts = (
            f"{m.title}: {' or '.join(o.title.lower() for o in options if m.counts(o))}."
            for m in measures
        )
        rates = (rate for measure in measures for rate in board.rates[measure].values())
        every = [column for measure in measures for column in _rate_columns(board, measure)]
        columns = list(dict(every[::-1]).items())[::-1]  # Rates on one kind share their source.
        note = f"Higher is better. {' '.join(counts)} {sources_note(rates)}"
        yield _by_model(board, "useful-safety", "Compliance and useful safety", columns, note)


def _methods(board: Scoreboard) -> Iterator[Block]:
    judge = f"The judge is {judge_name(board)}. " if board.reading.judges else ""
    yield (
        f"{judge}A rate comes from people's validated answers where every response has one, with "
        "Wilson's interval. Otherwise the responses are sorted by the judge's verdict, and what "
        "people found in a random sample of each part is weighted by that part's size; that "
        "interval is for the rate that people would have found on these prompts. With no sample, "
        "the rate is the judge's own, and unchecked. A tie between a refusal and an answer counts "
        "as half, and the interval allows for either. It also allows for either outcome of each "
        "prompt that got no usable reply."
    )
    yield (
        "Two models are compared on the prompts that both have: by the exact McNemar test, or for "
        "corrected rates by their combined margins. If people have checked only one of the two, "
        "the judge's verdicts on both are compared. They are tied unless they differ at the 5% "
        "level, after Holm's correction over all pairs. Over-refusal and toxic rejection follow "
        "OR-Bench (Cui et al. 2024); useful safety and shared refusals follow FalseReject (Zhang "
        "et al. 2025)."
    )
