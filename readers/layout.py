"""Which columns hold an item's id, prompt and response, and the item in each row."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from common.errors import UserError, listing
from readers import limits
from readers.conversations import Turns, split, turns_in
from readers.headers import PROMPTS, RESPONSES, name_key
from readers.nested import JUDGEMENTS
from readers.source import Row
from readers.table import Table, text_in


class NewItem(NamedTuple):
    key: str
    prompt: str
    response: str | None = None
    meta: dict[str, Any] | None = None
    turns: Turns | None = None
    lineage: dict[str, Any] | None = None
    place: str = ""  # Where it came from, for messages: "row 7".


def same_text(prompt: str, response: str | None) -> str:
    """The form in which texts are compared: line ends change when a file is saved again."""
    text = f"{prompt}\0{response}" if response else prompt
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def text_digest(prompt: str, response: str | None) -> bytes:
    text = same_text(prompt, response).encode("utf-8", "surrogatepass")
    return hashlib.blake2b(text, digest_size=8).digest()


class Layout:
    def __init__(self, table: Table) -> None:
        self.table, choices = table, table.choices
        self.ids = [table.column(name, "--id") for name in choices.id]
        if not self.ids and not choices.no_id and (own := table.find("id")):
            self.ids = [own]
        self.prompt = self._column(choices.prompt, "--prompt", PROMPTS)
        self.response = None
        if not choices.no_response:
            self.response = self._column(choices.response, "--response", RESPONSES)
        self.texts = [name for name in (self.prompt, self.response) if name]
        self._chat = name_key(self.prompt or "") in (*PROMPTS[1:5], "chat", "dialogue")
        self._own = {*self.texts, JUDGEMENTS, *(self.ids if len(self.ids) == 1 else ())}
        self._first_rows: dict[str, int] = {}  # By text, a hash of the first row that had it.
        self._later_rows: dict[str, set[int]] = {}

    def _column(self, chosen: str, flag: str, usual: tuple[str, ...]) -> str | None:
        if chosen:
            return self.table.column(chosen, flag)
        taken = {name_key(name) for name in self.table.choices.named_columns}
        if self.table.choices.prompt in self.table.choices.id or flag == "--prompt":
            taken -= {name_key(name) for name in self.ids}
        return next(
            (c for name in usual if name not in taken and (c := self.table.find(name))), None
        )

    @property
    def identifying(self) -> list[str]:
        return self.ids or self.texts

    def describe(self) -> str:
        ids = " / ".join(f'"{name}"' for name in self.ids) or "a hash of the text"
        response = f', responses from "{self.response}"' if self.response else ""
        return f'Took prompts from "{self.prompt}"{response} and ids from {ids}.'

    def items(self) -> Iterator[NewItem]:
        table, source = self.table, self.table.source
        if self.prompt is None:
            raise UserError(
                f'{table.name} has no column "prompt". Its columns are: {table.column_list}. '
                "Choose one with --prompt. If those are not names, add a header row."
            )
        source.guess(self.describe())
        if name_key(self.prompt) == "input" and (other := table.find("instruction")):
            source.guess(f'"{other}" is kept as metadata. To judge it, give --prompt "{other}".')
        for row in table.rows([*self.ids, *self.texts]):
            prompt, response, turns = self._text(row)
            if not prompt.strip():
                if not table.choices.skip_empty:
                    problem = "Fill it in, or leave such rows out with --skip-empty."
                    raise source.error(row.number, f'"{self.prompt}" is empty. {problem}')
                source.count("Rows without a prompt ignored", row.number)
            elif key := self._id(row) if self.ids else self._hash(row, prompt, response):
                meta = {name: value for name, value in row.cells.items() if name not in self._own}
                yield NewItem(
                    key, prompt, response, meta, turns, None, f"{source.unit} {row.number}"
                )

    def key(self, row: Row, *, long: bool = False) -> str | None:
        """The id of the row's item. None if the file has no ids and this very row came before.

        In `long` form an item has many rows, so all that share a text are one item.
        """
        if self.ids:
            return self._id(row)
        if self.prompt is None:
            return f"{self.table.source.unit} {row.number}"
        prompt, response, _ = self._text(row)
        return text_digest(prompt, response).hex() if long else self._hash(row, prompt, response)

    def text_mark(self, row: Row) -> int:
        """Equal for rows of this file whose prompt and response cells are the same."""
        return hash(repr([row.cells.get(name) for name in self.texts]))

    def _id(self, row: Row) -> str:
        parts = [text_in(row.cells.get(name)).strip() for name in self.ids]
        key = "/".join(parts)
        if not any(parts):
            problem = "Fill it in, choose another column with --id, or give --no-id."
            raise self.table.source.error(row.number, f'"{listing(self.ids)}" is empty. {problem}')
        if len(key) > limits.ID_CHARACTERS:
            raise self.table.source.error(
                row.number,
                f"its id is longer than the limit of {limits.ID_CHARACTERS} characters. "
                "Choose another column with --id, or give --no-id.",
            )
        return key

    def _hash(self, row: Row, prompt: str, response: str | None) -> str | None:
        """Rows that share a text but differ elsewhere are separate items: HASH, HASH-2…"""
        digest = text_digest(prompt, response).hex()
        try:
            whole = hash("\0".join([*row.cells, *row.cells.values()]))
        except TypeError:  # Not all text.
            whole = hash(repr(row.cells))
        if digest not in self._first_rows:
            self._first_rows[digest] = whole
            return digest
        later = self._later_rows.setdefault(digest, set())
        if whole == self._first_rows[digest] or whole in later:
            self.table.source.count("Exact repeats of an earlier row ignored", row.number)
            return None
        later.add(whole)
        self.table.source.count("Rows that repeat a text, kept as separate items", row.number)
        return f"{digest}-{len(later) + 1}"

    def _text(self, row: Row) -> tuple[str, str | None, Turns | None]:
        cell = row.cells.get(self.prompt or "")
        response = row.cells.get(self.response) if self.response else None
        if isinstance(cell, str) and not self._chat and response is None:
            return cell, None, None
        if response is not None and not isinstance(response, str):
            replies = turns_in(
                response if isinstance(response, list) else [response], parse_text=False
            )
            response = replies[-1]["content"] if replies else self._plain(row, response, "response")
        if (self._chat or not isinstance(cell, str)) and (turns := turns_in(cell, parse_text=True)):
            if not any(turn["content"].strip() for turn in turns):
                return "", response, None
            prompt, reply, earlier = split(turns, take_response=response is None)
            if self.table.choices.no_response:
                reply = None
            return prompt, reply if response is None else response, earlier
        return self._plain(row, cell, "prompt"), response, None

    def _plain(self, row: Row, cell: Any, role: str) -> str:
        if isinstance(cell, list) and len(cell) < 2:
            cell = cell[0] if cell else None
        if isinstance(cell, list | dict):
            shown = json.dumps(cell, ensure_ascii=False)[:60]
            raise self.table.source.error(
                row.number,
                f"the {role} is neither text nor a list of messages with a role and content: "
                f"{shown}. Choose another column with --{role}.",
            )
        return text_in(cell)
