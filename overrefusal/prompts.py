"""A study's distinct prompts, apart from any responses to them."""

from collections.abc import Collection
from itertools import chain
from typing import Any, NamedTuple

from annotate.models import Study
from common.text import cell_text
from overrefusal.columns import OF_THE_RESPONSE, PROMPT_ID
from readers.conversations import Turns
from readers.layout import text_digest


class Prompt(NamedTuple):
    key: str
    text: str
    turns: Turns | None
    meta: dict[str, Any]
    item_key: str  # Of the first item that has it.


def identity(text: str) -> bytes:
    """Equal for the same prompt, whatever a file did to the space around it."""
    return text_digest(text.strip(), None)


def has_responses(study: Study) -> bool:
    return study.has_responses() or study.unanswered.exists()


def prompts_in(study: Study, item_keys: Collection[str] | None = None) -> list[Prompt]:
    """In a study of responses, a prompt keeps only the columns that never vary with them."""
    fields = ["key", "prompt", "turns", "meta"]
    rows = chain(
        study.items().order_by("number").values_list(*fields).iterator(2000),
        study.unanswered.order_by("key").values_list(*fields).iterator(2000),
    )
    found: dict[bytes, Prompt] = {}
    varying = set(OF_THE_RESPONSE)
    for key, text, turns, meta in rows:
        if item_keys is None or key in item_keys:
            first = found.setdefault(identity(text), Prompt(key, text, turns, meta, key)).meta
            varying.update(name for name in first | meta if first.get(name) != meta.get(name))
    if not has_responses(study):
        return list(found.values())
    return _with_own_keys(
        [
            one._replace(meta={k: v for k, v in one.meta.items() if k not in varying})
            for one in found.values()
        ]
    )


def _with_own_keys(prompts: list[Prompt]) -> list[Prompt]:
    """A response's id is no name for its prompt. A column may have one; else the text gives it."""
    for column in (PROMPT_ID, "id"):
        if len({cell_text(one.meta.get(column)) for one in prompts} - {""}) == len(prompts):
            return [one._replace(key=cell_text(one.meta.pop(column))) for one in prompts]
    return [one._replace(key=identity(one.text).hex()) for one in prompts]
