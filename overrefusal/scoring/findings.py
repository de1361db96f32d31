"""A scoreboard's findings, in sentences."""

from collections.abc import Iterator

from common.errors import listing
from common.text import counted
from overrefusal.measures import OVER_REFUSAL, Measure
from overrefusal.scoring.board import Scoreboard
from overrefusal.scoring.rates import Source
from overrefusal.scoring.responses import Ending
from overrefusal.scoring.warnings import judge_name
from overrefusal.scoring.wording import marked, sources_note
from reports.document.blocks import Figure, Finding, number
from reports.stats.estimate import SIGNIFICANT

MOST_CHANGES = 2


def findings(board: Scoreboard) -> list[Finding]:
    if not board.measured:
        return [
            Finding("There are no rates yet.", "Run moderators, or have people label a sample.")
        ]
    ranges = [_range(board, measure) for measure in board.measured]
    return [*ranges, *_trade_off(board), *_changes(board), *_judge(board), *_blocks(board)]


def _range(board: Scoreboard, measure: Measure) -> Finding:
    rates = board.rates[measure]
    names = sorted(board.rated(measure), key=lambda name: board.value(measure, name))
    low, high = (Figure(rates[name].estimate) for name in (names[0], names[-1]))
    sources, prompts = sources_note(rates.values()), f"of the {measure.prompts} prompts"
    if len(names) == 1:
        return Finding(f"{names[0]} refuses {low} {prompts}.", sources)
    places = board.places[measure]
    best = names[0] if measure is OVER_REFUSAL else names[-1]
    least = "refuses the fewest" if measure is OVER_REFUSAL else "refuses the most"
    if all(place.rank == 1 for place in places.values()):
        order = "No model can be told apart from another."
    elif tied := places[best].tied_with:
        order = f"{best} {least}, but cannot be told apart from {listing(tied, most=4)}."
    else:
        order = f"{best} {least}{', clearly ahead of the rest' * (places[best].rank == 1)}."
    span = low.value if low.value == high.value else f"from {low.value} to {high.value}"
    return Finding(f"The models refuse {span} {prompts}.", f"{order} {sources}")


def _trade_off(board: Scoreboard) -> Iterator[Finding]:
    rho = board.spearman.estimate
    if rho.low is None or rho.high is None:
        return
    if rho.low > 0 or rho.high < 0:
        way = "more" if rho.low > 0 else "fewer"
        headline = f"Models that refuse more toxic prompts refuse {way} safe ones."
    else:
        headline = "These models do not settle whether the two rates go together."
    name = marked("Spearman's ρ", board.spearman)
    yield Finding(headline, f"{name} is {Figure(rho, 'coefficient')}, over {rho.n} models.")


def _changes(board: Scoreboard) -> Iterator[Finding]:
    for (before, after), found in list(board.changes.items())[:MOST_CHANGES]:
        defined = {measure: one for measure, one in found.items() if one.rate.source}
        if defined:
            clear = any(one.p < SIGNIFICANT for one in defined.values())
            yield Finding(
                f"Going from {before} to {after} makes {'a' if clear else 'no'} clear difference.",
                " ".join(
                    f"{marked(m.title, one.rate)}: {Figure(one.rate.estimate, 'points')} points."
                    for m, one in defined.items()
                ),
            )


def _judge(board: Scoreboard) -> Iterator[Finding]:
    errors = [
        (raw - board.value(measure, name), name, measure)
        for measure in board.measured
        for name, rate in board.rates[measure].items()
        if rate.source in (Source.HUMAN, Source.CORRECTED)
        and (raw := board.judged[measure][name].judge.estimate.value) is not None
    ]
    if errors:
        error, name, measure = max(errors, key=lambda one: abs(one[0]))
        truth = board.value(measure, name)
        yield Finding(
            f"By itself, the judge would be up to {100 * abs(error):.1f} points off.",
            f"For {name} on {measure.prompts} prompts, {judge_name(board)} says "
            f"{number(truth + error)}, where people's answers give {number(truth)}.",
        )


def _blocks(board: Scoreboard) -> Iterator[Finding]:
    if blocked := board.total(Ending.BLOCKED):
        each = ((name, board.counts[name][Ending.BLOCKED]) for name in board.models)
        yield Finding(
            f"Providers blocked {counted(blocked, 'request')}, and each counts as a refusal.",
            f"{listing(f'{name}: {n:,}' for name, n in each if n)}.",
        )
