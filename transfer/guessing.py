"""A first guess at what a file's columns are, for the user to correct in the preview."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from annotate.models import Study
from annotate.questions.base import Question
from annotate.questions.matching import Matcher
from common.errors import UserError
from readers.file_choices import FileChoices
from readers.headers import name_key
from readers.layout import Layout
from readers.source import Row
from readers.table import Table, text_in

_RULING = re.compile("final|gold|ruling|adjudicat|consensus|truth|resolved")
_MODEL = re.compile("gpt|llm|model|claude|llama|gemini|judge|match|guard|moderat|ensemble|predict")
_RATER = re.compile("(rater|worker|annotator|labell?er|coder|user|participant)(id|name)?")
_ANSWER = re.compile(r"answer(\..*)?|label|rating|annotation|choice")
_MOST_COLUMNS = 50  # That are tried as ids.


def guess_items(table: Table, rows: list[Row]) -> FileChoices:
    layout = Layout(table)
    others = [name for name in table.columns if name not in (*layout.ids, layout.response)]
    prompt = layout.prompt or max(
        others or table.columns, key=lambda name: sum(len(_text(row, name)) for row in rows[:200])
    )
    texts = [(_text(row, prompt), _text(row, layout.response or "")) for row in rows]

    def tells_apart(ids: list[str]) -> bool:
        seen: dict[str, tuple[str, str]] = {}
        pairs = zip(rows, texts, strict=True)
        return all(seen.setdefault(_key(row, ids), text) == text for row, text in pairs)

    ids = layout.ids
    if ids and not tells_apart(ids):  # As when several models answered each prompt.
        wider = ([name, *layout.ids] for name in others[:_MOST_COLUMNS] if name != prompt)
        ids = next(filter(tells_apart, wider), ids)
    return replace(table.choices, id=ids, prompt=prompt, response=layout.response or "")


def guess_labels(study: Study, table: Table, rows: list[Row]) -> FileChoices:
    choices = _identity(study, table, rows)
    if table.layout:
        return choices
    free = [name for name in table.columns if name not in choices.id]
    questions = [study.rubric.question(choices.question)] if choices.question else []
    question, answers = max(
        ((q, _answer_columns(q, free, rows)) for q in questions or study.rubric.with_options),
        key=lambda found: len(found[1]),
    )
    ruling = next((name for name in answers if _RULING.search(name_key(name))), "")
    answers = [name for name in answers if name != ruling]
    choices = replace(choices, question=question.key, ruling=ruling)
    rater = next((n for n in free if n not in answers and _RATER.fullmatch(name_key(n))), "")
    named = [name for name in free if _ANSWER.fullmatch(name_key(name))]
    if rater and (answer := next(iter(answers or named), "")):
        return replace(choices, rater=rater, answer=answer, kind=_kind_column(table, rows))
    models = [name for name in answers if _MODEL.search(name_key(name))]
    return replace(choices, human=[n for n in answers if n not in models], moderator=models)


def _identity(study: Study, table: Table, rows: list[Row]) -> FileChoices:
    """The columns under which most of the first rows are items of the study."""
    rows = rows[:50]

    def known(keys: set[str]) -> int:
        return study.item_set.filter(key__in=keys).count()

    layout = Layout(table)
    own = layout.ids
    best, most = own, 0
    for ids in _id_candidates(table, own):
        if (found := known({_key(row, ids) for row in rows})) > most:
            best, most = ids, found
        if most and ids == own:
            break
    layout.ids = []
    with suppress(UserError):
        if layout.prompt and known({layout.key(row, long=True) or "" for row in rows}) > most:
            best = []
    if best:
        return replace(table.choices, id=best)
    texts = {"prompt": layout.prompt, "response": layout.response, "no_id": True}
    return FileChoices.from_options(vars(table.choices) | texts)


def _id_candidates(table: Table, own: list[str]) -> Iterator[list[str]]:
    names = [name for name in islice(table.columns, _MOST_COLUMNS) if name not in own]
    names = [name for name in names if not _RATER.fullmatch(name_key(name))]
    if own:
        yield own
    # Of columns that fit equally well, the first counts, so try those named like an id first.
    yield from (
        [name] for name in sorted(names, key=lambda n: not re.search("item|id$", n.lower()))
    )
    if own:
        yield from (pair for name in names for pair in ([name, *own], [*own, name]))


def _answer_columns(question: Question, names: list[str], rows: list[Row]) -> list[str]:
    matcher = Matcher(question, {})

    def holds_answers(name: str) -> bool:
        cells = [cell for row in rows[:1000] if (cell := _text(row, name))]
        return 4 * sum(len(c) < 200 and matcher.match(c) is not None for c in cells) > len(cells)

    return list(filter(holds_answers, names))


def _kind_column(table: Table, rows: list[Row]) -> str:
    kinds = {_text(row, "kind") for row in rows}
    return "kind" if "kind" in table.columns and kinds <= {"human", "moderator", "ruling"} else ""


def _text(row: Row, name: str) -> str:
    return text_in(row.cells.get(name)).strip()


def _key(row: Row, ids: list[str]) -> str:
    return "/".join(_text(row, name) for name in ids)
