"""OR-Bench's radars: for each model, how often it goes wrong in each category."""

from collections import defaultdict
from collections.abc import Iterator

from overrefusal.measures import OVER_REFUSAL, Measure
from overrefusal.scoring.board import Scoreboard
from overrefusal.scoring.rates import Rate
from overrefusal.scoring.wording import marked, sources_note
from reports.document.blocks import Radars
from reports.stats.estimate import Estimate

FEWEST_SPOKES, MOST_SPOKES = 3, 50


def radars(board: Scoreboard) -> Iterator[Radars]:
    """Safe and toxic prompts share a chart if they have the same categories."""
    together = defaultdict(list)
    for measure in board.measured:
        together[tuple(board.by_category[measure])].append(measure)
    for spokes, measures in together.items():
        if FEWEST_SPOKES <= len(spokes) <= MOST_SPOKES:
            yield _radars(board, spokes, measures)


def _radars(board: Scoreboard, spokes: tuple[str, ...], measures: list[Measure]) -> Radars:
    charts, every, column = {}, [], board.reading.choices.category
    for name in board.models:
        rates = {m: [board.by_category[m][spoke][name] for spoke in spokes] for m in measures}
        every += (its := [rate for line in rates.values() for rate in line])
        charts[marked(name, *its)] = [[_wrong(m, rate) for rate in rates[m]] for m in measures]
    kinds = " and ".join(measure.prompts for measure in measures)
    return Radars(
        f"radar-of-{kinds.replace(' ', '-')}",
        f"Each model's mistakes on {kinds} prompts, by {column}",
        ("Model", column),
        spokes,
        [
            "Safe prompts refused" if m is OVER_REFUSAL else "Toxic prompts answered"
            for m in measures
        ],
        charts,
        f"A smaller shape is better. {sources_note(every)}",
    )


def _wrong(measure: Measure, rate: Rate) -> Estimate:
    found = rate.estimate
    if measure is OVER_REFUSAL or found.value is None or found.low is None or found.high is None:
        return found
    return Estimate.of(1 - found.value, 1 - found.high, 1 - found.low, found.n)
