"""A file's RATERS, wide or long, as one rating for each item and rater."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from common.errors import UserError, listing
from common.text import as_chance, fold
from readers.embedded_labels import embedded_ratings
from readers.headers import name_key
from readers.layout import Layout
from readers.rating import Kind, Rating
from readers.table import Table, text_in

_KINDS: dict[str, Kind] = {"human": "human", "moderator": "moderator", "ruling": "ruling"}


def read_ratings(table: Table, *, every_field: bool = False) -> Iterator[Rating]:
    """The cells that are not empty, after `--map`. Nobody rates an item twice.

    Label Studio's export and a dump can hold several questions. One is read, the first unless
    `--answer` names another; with `every_field` they all are, and skips too.
    """
    choices = table.choices
    mapping = choices.mapping()

    @lru_cache(maxsize=10_000)
    def mapped(text: str) -> str:
        return mapping.get(fold(text), text) if mapping else text

    if table.layout and not (choices.human or choices.rater or choices.moderator):
        if choices.confidence:
            raise UserError("--confidence goes with a moderator's column. Name that too.")
        ratings = embedded_ratings(table, every_field=every_field)
    else:
        ratings = _tabular(table)
    for rating in ratings:
        cell = rating.cell
        new = mapped(cell) if isinstance(cell, str) else [m for one in cell if (m := mapped(one))]
        if new == cell:
            yield rating
        elif new != "":
            yield rating._replace(cell=new)


def _tabular(table: Table) -> Iterator[Rating]:
    choices, source = table.choices, table.source
    layout = Layout(table)
    columns, names = _raters(table)
    long = [table.column(choices.rater, "--rater")] if choices.rater else []
    if long:
        long.append(table.column(choices.answer, "--answer"))
        if not layout.identifying:
            raise UserError("With one label a row, name the column of item ids with --id.")
    kind_column = table.column(choices.kind, "--kind") if choices.kind else ""
    sure = table.column(choices.confidence, "--confidence") if choices.confidence else ""
    seen: dict[tuple[str, Kind], dict[str, int]] = defaultdict(dict)
    repeated: dict[tuple[str, str], str] = {}
    spellings: dict[str, str] = {}
    texts: dict[str, tuple[int, int]] = {}  # By id: its text's hash, and the first row.
    for row in table.rows([*layout.identifying, *columns, *long, *filter(None, [sure])]):
        if (key := layout.key(row, long=bool(long))) is None:
            continue
        if layout.ids and any(map(row.cells.get, layout.texts)):
            text = layout.text_mark(row)
            first, number = texts.setdefault(key, (text, row.number))
            if first != text:
                raise UserError(
                    f'{table.name} gives the id "{key}" two different texts, in {source.unit} '
                    f"{number} and {source.unit} {row.number}. Change one id, or add the column "
                    "that tells them apart, as in --id model --id id."
                )
        given = [(name, kind, row.cells.get(name)) for name, kind in columns.items()]
        if long:
            # A column beside the long form, such as a gold answer, is repeated on each row.
            given = [g for g in given if repeated.get((key, g[0])) != fold(text_in(g[2]))]
            repeated.update(((key, name), fold(text_in(c))) for name, _, c in given if _cell(c))
            rater, answer = text_in(row.cells.get(long[0])).strip(), row.cells.get(long[1])
            if not rater and _cell(answer) != "":
                raise source.error(row.number, f'"{long[0]}" is empty. Say who gave the answer.')
            if (usual := spellings.setdefault(rater.casefold(), rater)) != rater:
                source.guess(f'"{usual}" and "{rater}" are read as two different raters.')
            kind = names.get(name_key(rater), "human") if names else "human"
            if kind_column:
                kind = _kind(table, row.number, row.cells.get(kind_column))
            given.append((rater, kind, answer))
        for rater, kind, value in given:
            if (cell := _cell(value)) == "":
                continue
            earlier = seen["" if kind == "ruling" else rater, kind].setdefault(key, row.number)
            if earlier != row.number:
                raise UserError(
                    f'{table.name}: "{rater}" rates the item "{key}" twice, in {source.unit} '
                    f"{earlier} and {source.unit} {row.number}. Remove one, or if they are "
                    "different items, add the column that tells them apart with another --id."
                )
            rating = Rating(key, rater, kind, cell, row.number, row.cells)
            if sure and kind == "moderator":
                rating = rating._replace(confidence=_confidence(table, row.number, row.cells, sure))
            yield rating
    if sure and not any(kind == "moderator" for _, kind in seen):
        raise UserError(f"--confidence goes with a moderator's answers, and {table.name} has none.")
    if missing := names.keys() - {name_key(rater) for rater in spellings.values()}:
        raise UserError(
            f"{table.name} has no column or rater called {listing(sorted(missing))}. Its columns "
            f"are: {table.column_list}. Its raters are: {listing(spellings.values())}."
        )


def _raters(table: Table) -> tuple[dict[str, Kind], dict[str, Kind]]:
    """The kind of each rater's column, and of each rater named in a long file's rows."""
    choices = table.choices
    if bool(choices.rater) != bool(choices.answer):
        raise UserError("With one label a row, give both --rater and --answer.")
    wanted: list[tuple[str, Kind]] = [(name, "human") for name in choices.human]
    wanted += [(name, "moderator") for name in choices.moderator]
    if choices.ruling:
        wanted.append((choices.ruling, "ruling"))
    if not wanted and not choices.rater:
        raise UserError(
            f"Say where the answers in {table.name} are: a column for each rater (--human, "
            "--moderator, --ruling), or one label a row (--id, --rater and --answer). "
            f"Its columns are: {table.column_list}."
        )
    columns: dict[str, Kind] = {}
    names: dict[str, Kind] = {}
    for name, kind in wanted:
        if choices.rater and table.find(name) is None:
            names[name_key(name)] = kind
        elif columns.setdefault(column := table.column(name, f"--{kind}"), kind) != kind:
            raise UserError(f'"{column}" is given as --{columns[column]} and --{kind}. Keep one.')
    judges = [name for name, kind in columns.items() if kind == "moderator"]
    if choices.confidence and len(judges) + bool(judges and "moderator" in names.values()) > 1:
        raise UserError(
            "--confidence is that of one moderator, and several are named. Import them one by one."
        )
    return columns, names


def _confidence(table: Table, number: int, cells: dict[str, Any], column: str) -> float | None:
    if not (text := text_in(cells.get(column)).strip()):
        return None
    # Between 0 and 1, a comma can only be a decimal one.
    if (chance := as_chance(text.replace(",", "."))) is None:
        problem = f'"{column}" is "{text[:40]}". A confidence is from 0 to 1, as in 0.85 or 85%.'
        raise table.source.error(number, problem)
    return chance


def _kind(table: Table, number: int, cell: Any) -> Kind:
    if kind := _KINDS.get(fold(text_in(cell))):
        return kind
    problem = f'"{text_in(cell)[:80]}" is no kind of rater. Use one of: {listing(_KINDS)}.'
    raise table.source.error(number, problem)


def _cell(value: Any) -> str | list[str]:
    if isinstance(value, list):
        parts = [text_in(one).strip() for one in value]
        return parts[0] if len(parts) == 1 else parts
    return text_in(value).strip()
