"""The rules that a training mix is made by, and checking one against them."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Literal

from releases.format1.check_release import CHAT
from releases.format1.evidence import asked_in
from releases.format1.folder import Fault, Folder
from releases.format1.manifest import Record
from releases.format2.mix import GENERAL, MIX, REFERENCE, Mix
from releases.similarity import Corpus, Index, tokens_of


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


def overlap_test(
    held_out: Iterable[str], similarity: float
) -> Callable[[list[dict[str, str]]], bool]:
    """For messages: whether a user's turn, or a paragraph of one, is like a held-out prompt."""
    index = Index(corpus := Corpus(prompts := list(set(held_out)), similarity))
    for position in range(len(prompts)):
        index.add(position)

    def overlaps(messages: list[dict[str, str]]) -> bool:
        turns = [turn["content"] for turn in messages if turn["role"] == "user"]
        texts = {*turns, *(part for turn in turns for part in turn.split("\n\n") if part.strip())}
        return any(index.first_like(corpus.sketch(tokens_of(text))) is not None for text in texts)

    return overlaps


def held_out_in(folder: Folder) -> Iterator[str]:
    for split in {"test", "validation"} & {*folder.manifest.splits}:
        for row in folder.lines(f"data/{split}.jsonl", dict):
            yield from asked_in(row["prompt"], json.loads(row.get("turns") or "null"))


def check_mix(folder: Folder, mix: Mix) -> str:
    manifest = folder.manifest
    usable, released = mix.offered - mix.overlapping, manifest.chat.rows if manifest.chat else 0
    if sizes(mix.share, general=usable, answers=released) != (mix.general, mix.answers):
        raise Fault("The counts of the training mix in manifest.json do not follow from its share.")
    if not mix.published:
        return "The training mix is not in the folder, so only its counts were checked."
    answers = {row["id"]: row["messages"] for row in folder.lines(CHAT, dict)}
    overlaps = overlap_test(held_out_in(folder), manifest.options.similarity)
    found: Counter[str] = Counter()
    for row in folder.lines(MIX, Row.model_validate):
        messages = [turn.model_dump() for turn in row.messages]
        if row.source == REFERENCE and answers.pop(row.id, None) != messages:
            raise Fault(f'In {MIX}, the row "{row.id}" is not the reference answer of that id.')
        if row.source == GENERAL and overlaps(messages):
            raise Fault(f'In {MIX}, the row "{row.id}" is like a test or validation prompt.')
        found[row.source] += 1
    if found != Counter({GENERAL: mix.general, REFERENCE: mix.answers}) or (
        manifest.files[MIX] != mix.blend
    ):
        raise Fault(f"{MIX} is not the mix that manifest.json describes.")
    return "The training mix has its reference answers, and no test or validation prompt."
