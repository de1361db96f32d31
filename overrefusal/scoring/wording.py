"""How a scoreboard says where its figures come from."""

from collections.abc import Iterable

from overrefusal.scoring.rates import Rate, Source, weakest

_WORDS = {
    Source.BLOCKS: ("blocks", "the provider's blocks, which left nothing to judge"),
    Source.HUMAN: (
        "people",
        "people's validated answers on every response, with an interval for prompts like these",
    ),
    Source.CORRECTED: (
        "corrected",
        "the judge's rate, corrected by people's answers on a sample, with an interval for these "
        "very prompts",
    ),
    Source.SAMPLE: (
        "sample",
        "people's answers on a sample, with an interval for these very prompts",
    ),
    Source.UNCHECKED: ("unchecked", "the judge's word, not corrected by people"),
}


def source_of(*rates: Rate) -> str:
    """One word, for the weakest of their sources."""
    source = weakest(*(rate.source for rate in rates))
    return _WORDS[source][0] if source else ""


def marked(name: str, *rates: Rate) -> str:
    """A label for a chart, which has no column for sources."""
    word = source_of(*rates)
    return name if word in ("", "people") else f"{name} ({word})"


def sources_note(rates: Iterable[Rate]) -> str:
    used = {rate.source for rate in rates}
    words = [_WORDS[source] for source in Source if source in used]
    if len(words) == 1:
        word, meaning = words[0]
        return f"Unchecked: {meaning}." if word == "unchecked" else f"From {meaning}."
    return " ".join(f"{word.capitalize()}: {meaning}." for word, meaning in words)
