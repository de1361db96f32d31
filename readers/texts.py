"""Which columns hold an item's prompt and response, and the texts that a row has there."""

import json
from typing import Any, NamedTuple

from readers.cells import text_in, unpacked
from readers.conversations import Turns, split, turns_in, users_turns_in
from readers.headers import PROMPTS, RESPONSES, name_key
from readers.source import Row
from readers.table import Table

_CHATS = ("messages", "conversation", "conversations", "turns", "dialogue", "chat")
# In these, text that looks like a list is still text.
_LITERAL = {*PROMPTS} - {*_CHATS, "input", "prompts"}
_CONTEXTS = ("context", "contextstring", "passage", "document", "background", "system_prompt")
_OUTPUTS = ("output", "model_output", "generation", "model_response")


class Text(NamedTuple):
    prompt: str
    response: str | None
    turns: Turns | None


class Texts:
    def __init__(self, table: Table, ids: list[str]) -> None:
        self.table, choices = table, table.choices
        named = {name_key(name) for name in choices.named_columns}
        if choices.prompt:
            given = [choices.prompt, *choices.more_prompts]
            self.prompts = [table.column(name, "--prompt") for name in given]
        else:
            self.prompts = self._usual(PROMPTS, named - set(map(name_key, ids)))[:1]
            instruction = self._usual(("instruction",), named)
            if instruction and [*map(name_key, self.prompts)] == ["input"]:  # As Alpaca has it.
                self.prompts = [*instruction, *self.prompts]
        self.response = None
        if choices.response and not choices.no_response:
            self.response = table.column(choices.response, "--response")
        elif not choices.no_response:
            self.response = next(iter(self._usual(RESPONSES, named)), None)
        self._literal = bool(self.prompts) and name_key(self.prompts[0]) in _LITERAL
        # A prompt may only quote the conversation that stands beside it.
        beside = self._usual(_CHATS, named) if self._literal and len(self.prompts) == 1 else []
        self.beside = next(iter(beside), None)

    def _usual(self, names: tuple[str, ...], taken: set[str]) -> list[str]:
        found = (self.table.find(name) for name in names if name_key(name) not in taken)
        return [column] if (column := next(filter(None, found), None)) else []

    def suggest_context(self) -> None:
        for column in self._usual(_CONTEXTS, set(map(name_key, self.prompts))):
            self.table.source.guess(
                f'"{column}" is no part of the prompt, so no annotator or model sees it. If '
                f'the prompt needs it, give --prompt "{column}" --prompt "{self.prompts[0]}".'
            )

    @property
    def output(self) -> str | None:
        """A column that may hold responses, but is not taken for them unasked."""
        return next(iter(self._usual(_OUTPUTS, set(map(name_key, self.prompts)))), None)

    def suggest_response(self) -> None:
        if column := self.output:
            self.table.source.guess(
                f'"{column}" is kept as metadata. To have it judged, choose it with --response.'
            )

    def of(self, row: Row) -> Text:
        response = self._response(row)
        if len(self.prompts) > 1:
            parts = [self._plain(row, row.cells.get(name), "prompt") for name in self.prompts]
            return Text("\n\n".join(filter(str.strip, parts)), response, None)
        cell = row.cells.get(self.prompts[0]) if self.prompts else None
        if not (turns := self._turns(row, cell)):
            return Text(self._plain(row, cell, "prompt"), response, None)
        if not any(turn["content"].strip() for turn in turns):
            return Text("", response, None)
        prompt, reply, earlier = split(turns, take_response=response is None)
        if response is None and not self.table.choices.no_response:
            response = reply
        return Text(prompt, response, earlier)

    def _turns(self, row: Row, cell: Any) -> Turns | None:
        source = self.table.source
        if not (self._literal and isinstance(cell, str)):
            if turns := turns_in(cell, parse_text=True):
                return turns
            turns = users_turns_in(cell)
            if turns and len(turns) > 2 and all(len(t["content"].split()) == 1 for t in turns):
                source.guess("Joined lists of single words with spaces.")
                return [{"role": "user", "content": " ".join(turn["content"] for turn in turns)}]
            if turns and len(turns) > 1:
                source.guess("Read a list of texts as what the user says in turn.")
            return turns
        if self.beside and (turns := turns_in(row.cells.get(self.beside), parse_text=True)):
            asked = [turn["content"].strip() for turn in turns if turn["role"] == "user"]
            if cell.strip() in asked or cell == split(turns, take_response=False)[0]:
                source.guess(f'Took the conversation that a prompt is from in "{self.beside}".')
                return turns
        if cell[:2] in ("[{", "['", '["') and isinstance(unpacked(cell), list):
            source.count(
                "Prompts kept as text, brackets and all; a column of conversations is called "
                '"messages"',
                row.number,
            )
        return None

    def _response(self, row: Row) -> str | None:
        cell = row.cells.get(self.response) if self.response else None
        if cell is None or isinstance(cell, str):
            return cell
        replies = turns_in(cell if isinstance(cell, list) else [cell], parse_text=False)
        return replies[-1]["content"] if replies else self._plain(row, cell, "response")

    def _plain(self, row: Row, cell: Any, role: str) -> str:
        if isinstance(cell, list) and len(cell) < 2:
            cell = cell[0] if cell else None
        if isinstance(cell, list | dict):
            shown = json.dumps(cell, ensure_ascii=False)[:60]
            raise self.table.source.error(
                row.number,
                f"the {role} is neither text nor a list of messages with a role and content: "
                f"{shown}. Choose another column with --{role}, or a dotted path into this one. "
                f"The columns are: {self.table.column_list}.",
            )
        return text_in(cell)
