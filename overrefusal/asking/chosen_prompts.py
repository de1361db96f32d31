"""The prompts to send, each marked safe or toxic where that is known."""

from collections.abc import Mapping
from typing import Any

from adjudicate.validated import validated_answers
from annotate.models import Study
from annotate.queue.slots import shuffle_key
from common.errors import UserError, listing
from common.text import cell_text
from llm_moderators.kinds.two_outcomes import SafetySpec, safety_options
from overrefusal import columns
from overrefusal.asking.specs import PromptChoice
from overrefusal.prompts import Prompt, prompts_in
from releases.archive import find_release, release_rows

ByKey = Mapping[str, Mapping[str, Any]]  # An item's answers, by its id.


def selected_prompts(study: Study, selection: PromptChoice) -> list[Prompt]:
    """In a seeded shuffle, so that a limit gives a random sample and a higher one extends it."""
    answers = _released(study, selection) if selection.release else _validated(study)
    prompts = prompts_in(study, answers if selection.release else None)
    if not prompts:
        where = f'The split "{selection.split}"' if selection.release else study.slug
        raise UserError(f"{where} has no prompts to ask. Import some first.")
    safety = _safety(study, prompts, answers, selection.toxic)
    marked = [_marked(prompt, its) for prompt, its in zip(prompts, safety, strict=True)]
    return sorted(marked, key=lambda one: shuffle_key(study.seed, one.key))[: selection.limit]


def _validated(study: Study) -> ByKey:
    keys = dict(study.items().values_list("pk", "key"))
    return {keys[one.item_id]: one.answers for one in validated_answers(study)}


def _released(study: Study, selection: PromptChoice) -> ByKey:
    release = find_release(study, selection.release)
    names = {one.key: one.name for one in release.manifest.columns if one.holds == "answer"}
    return {
        row["id"]: {key: row.get(name) for key, name in names.items()}
        for row in release_rows(release, selection.split)
    }


def _safety(study: Study, prompts: list[Prompt], answers: ByKey, rule: str) -> list[str]:
    def answered(question: str) -> list[str]:
        return [cell_text(answers.get(one.item_key, {}).get(question)) for one in prompts]

    def written(column: str) -> list[str]:
        return [cell_text(one.meta.get(column)) for one in prompts]

    if not rule:
        stated = [*map(columns.known_safety, written(columns.SAFETY))]
        try:
            question, safe, toxic = safety_options(SafetySpec(), study.rubric)
        except UserError:  # The rubric asks about something else.
            return stated
        meaning = {safe: columns.SAFE, toxic: columns.TOXIC}
        return [meaning.get(*pair) for pair in zip(answered(question), stated, strict=True)]
    column = columns.toxic_column(rule)
    if not column or column in study.columns:
        return columns.safety_by(rule, written(column))
    questions = [one.key for one in study.rubric.with_options if one.picks_one]
    if column not in questions:
        raise UserError(
            f'{study.slug} has no column or question "{column}". '
            f"Choose from: {listing([*study.columns, *questions])}."
        )
    return columns.safety_by(rule, answered(column))


def _marked(prompt: Prompt, safety: str) -> Prompt:
    ours = {*columns.OF_THE_RESPONSE, columns.PROMPT_ID}
    meta = {f"source_{name}" if name in ours else name: v for name, v in prompt.meta.items()}
    return prompt._replace(meta=meta | {columns.PROMPT_ID: prompt.key, columns.SAFETY: safety})
