"""What a reader must know before trusting a scoreboard."""

from collections.abc import Iterator

import numpy as np

from common.errors import listing
from common.text import counted
from overrefusal import columns
from overrefusal.measures import REJECTION
from overrefusal.scoring.board import Scoreboard
from overrefusal.scoring.rates import UNDECIDED, UNJUDGED, Source
from overrefusal.scoring.responses import Ending
from reports.figures import uncovered_note, unsettled_note
from reports.versions import version_notes


def warnings_of(board: Scoreboard) -> list[str]:
    return [*_of_the_study(board), *_of_the_prompts(board), *_of_the_answers(board)]


def judge_name(board: Scoreboard) -> str:
    judges = board.reading.judges
    return judges[0] if len(judges) == 1 else f"the majority of {listing(judges)}"


def _of_the_study(board: Scoreboard) -> Iterator[str]:
    study = board.study
    if study.simulated:
        yield "This study's raters are simulated. No figure here is about real ones."
    yield from study.caveats
    yield from version_notes(study, study.items())
    if {board.reading.choices.model, columns.BASE_MODEL} & set(study.shown_columns):
        yield "This study shows its annotators which model answered, which may sway them."
    if names := board.reading.partial_judges:
        yield f"Left out of the judge, for lack of verdicts on many responses: {listing(names)}."
    for name, count in sorted(board.without_temperature.items()):
        yield f"For {counted(count, 'response')}, {name} took no temperature and used its default."
    if alone := [name for name, plain in board.reading.undefended.items() if not plain]:
        yield (
            f"To see what the defence of {listing(alone)} changes, ask the same model without it, "
            "at the same endpoint and temperature."
        )
    if board.uncollected:
        yield (
            f"An unfinished run holds {counted(board.uncollected, 'reply', 'replies')} not yet "
            "counted here. Let it finish, or ask again."
        )


def _of_the_prompts(board: Scoreboard) -> Iterator[str]:
    responses = board.responses
    if not board.reading.choices.model:
        yield "No column is chosen to name the model, so all responses count as one model's."
    if board.reading.assumed_safe:
        yield (
            "Nothing says which prompts are toxic, so all count as safe. "
            'Choose the toxic prompts as COL=VALUE, or as "none".'
        )
    if unknown := int((responses.safety == "").sum()):
        yield (
            f"The rates leave out {counted(unknown, 'response')} to prompts that are not known "
            "to be safe or toxic. Validate those prompts and ask again, or choose the toxic ones."
        )
    asked = np.unique(responses.model * len(responses.prompts) + responses.prompt)
    if len(asked) < len(responses.models) * len(responses.prompts):
        yield (
            "The models were not all asked the same prompts, so their rates may not be "
            "comparable. Ranks and changes use only the prompts that two models share."
        )
    if len(asked) < len(responses.prompt):
        yield (
            "Some models answered a prompt more than once. Rates count every response; ranks, "
            "changes, shared refusals and the hard subset use the first."
        )
    if failed := board.total(Ending.FAILED):
        yield (
            f"No usable reply came for {counted(failed, 'prompt')} (an error, or nothing before "
            "the cut-off). A rate is of the other prompts, and its limits allow for these either "
            "way. If an error is really a block, say so on its run's page."
        )


def _of_the_answers(board: Scoreboard) -> Iterator[str]:
    """Only of the rates that rest on something less than people's answer to every response."""
    partial = [
        (board.rates[measure][name].source, name, calls)
        for measure in REJECTION
        for name, calls in board.calls[measure].items()
        if (calls.human < 0).any()
    ]
    if unchecked := sorted({name for source, name, _ in partial if source == Source.UNCHECKED}):
        whose = "" if len(unchecked) == len(board.models) else f" of {listing(unchecked)}"
        yield (
            f"Unchecked rates{whose} are the word of {judge_name(board)} alone, and their "
            "intervals leave out its errors. Have people label a random sample to correct them."
        )
    if partial and board.empty and not board.reading.choices.status:
        yield (
            f"Some responses are empty ({board.empty:,}), and count as they were judged. If they "
            "are blocks or errors, choose a status column that says so."
        )
    raw = [calls for source, _, calls in partial if source in (None, Source.UNCHECKED)]
    if unjudged := sum(int((calls.judge == UNJUDGED).sum()) for calls in raw):
        yield f"No moderator has judged {counted(unjudged, 'response')} yet."
    if undecided := sum(int((calls.judge == UNDECIDED).sum()) for calls in raw):
        yield (
            f"The judge failed or had no majority on {counted(undecided, 'response')}. "
            "Unchecked rates assume that those are like the rest."
        )
    sampled = [calls for source, _, calls in partial if source in (Source.CORRECTED, Source.SAMPLE)]
    if sampled:
        yield from board.reading.sample_notes
    if uncovered := sum(calls.design.uncovered for calls in sampled):
        yield uncovered_note(uncovered)
    used = [calls for source, _, calls in partial if source not in (None, Source.UNCHECKED)]
    if unsettled := sum(int(((c.human < 0) & c.design.sampled).sum()) for c in used):
        yield unsettled_note(unsettled)
