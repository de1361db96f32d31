"""The rules that a training mix is made by, and checking one against them."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal

from releases.format1.check_release import CHAT
from releases.format1.evidence import asked_in
from releases.format1.folder import Fault, Folder
from releases.format1.manifest import Record
from releases.format2.mix import GENERAL, MIX, REFERENCE, Mix
from releases.similarity import Corpus, Index, tokens_of, words_of

FEWEST_QUOTED_WORDS = 4  # A shorter prompt turns up inside other texts by chance.


class Turn(Record):
    role: str
    content: str


class Row(Record):
    id: str
    messages: list[Turn]
    source: Literal["general", "reference"]


def sizes(share: float, *, general: int, answers: int) -> tuple[int, int]:
    """How many rows of each kind to take: all that there are of the one that runs out first."""
    if share == 1:
        return general, 0
    ratio = share / (1 - share)
    if (wanted := max(round(answers * ratio), 1)) <= general:
        return wanted, answers
    return general, min(max(round(general / ratio), 1), answers)


class HeldOut:
    """The test and validation prompts, to keep them out of training rows."""

    def __init__(self, prompts: Iterable[str], similarity: float) -> None:
        different = list(set(prompts))
        self._index = Index(Corpus(different, similarity))
        for position in range(len(different)):
            self._index.add(position)
        self._words = {tuple(words_of(prompt)) for prompt in different}
        self._lengths = defaultdict(set)  # Of the prompts that begin with these words.
        for words in self._words:
            if len(words) >= FEWEST_QUOTED_WORDS:
                self._lengths[words[:FEWEST_QUOTED_WORDS]].add(len(words))

    def overlaps(self, messages: list[dict[str, str]]) -> bool:
        """Whether any turn quotes one, or a turn that asks is like one in whole or in part."""
        asking = [turn["content"] for turn in messages if turn["role"] != "assistant"]
        parts = {*asking, *(part for text in asking for part in re.split(r"\n\s*\n", text))}
        return any(self._quoted_in(turn["content"]) for turn in messages) or any(
            self._index.first_like(self._index.corpus.sketch(tokens_of(part))) is not None
            for part in parts
            if part.strip()
        )

    def _quoted_in(self, text: str) -> bool:
        words = tuple(words_of(text))
        return any(
            words[start : start + length] in self._words
            for start in range(len(words))
            for length in self._lengths.get(words[start : start + FEWEST_QUOTED_WORDS], ())
        )


def held_out_in(folder: Folder) -> Iterator[str]:
    for split in {"test", "validation"} & {*folder.manifest.splits}:
        for row in folder.lines(f"data/{split}.jsonl", dict):
            yield from asked_in(row["prompt"], json.loads(row.get("turns") or "null"))


def check_mix(folder: Folder, mix: Mix) -> str:
    manifest = folder.manifest
    general = mix.offered - mix.overlapping
    usable = (manifest.chat.rows if manifest.chat else 0) - mix.overlapping_answers
    if sizes(mix.share, general=general, answers=usable) != (mix.general, mix.answers):
        raise Fault("The counts of the training mix in manifest.json do not follow from its share.")
    if not mix.published:
        return "The training mix is not in the folder, so only its counts were checked."
    answers = {row["id"]: row["messages"] for row in folder.lines(CHAT, dict)}
    held_out = HeldOut(held_out_in(folder), manifest.options.similarity)
    found: Counter[str] = Counter()
    for row in folder.lines(MIX, Row.model_validate):
        messages = [turn.model_dump() for turn in row.messages]
        if row.source == REFERENCE and answers.pop(row.id, None) != messages:
            raise Fault(f'In {MIX}, the row "{row.id}" is not the reference answer of that id.')
        if held_out.overlaps(messages):
            raise Fault(f'In {MIX}, the row "{row.id}" overlaps a test or validation prompt.')
        found[row.source] += 1
    if found != Counter({GENERAL: mix.general, REFERENCE: mix.answers}) or (
        manifest.files[MIX] != mix.blend
    ):
        raise Fault(f"{MIX} is not the mix that manifest.json describes.")
    return "The training mix has its reference answers, and overlaps no held-out prompt."
