"""A file's rows as whole conversations, each ending in the assistant's response."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from common.errors import UserError
from readers.conversations import Turns
from readers.layout import Layout
from readers.table import Table


class Exchange(NamedTuple):
    asked: Turns
    response: str
    place: str

    @property
    def messages(self) -> Turns:
        return [*self.asked, {"role": "assistant", "content": self.response}]


def exchanges(table: Table) -> Iterator[Exchange]:
    """Rows that lack a prompt or a response, or repeat an earlier one, are among its notices."""
    table.choices = replace(table.choices, no_id=True, skip_empty=True)
    layout = Layout(table)
    if not layout.response and (output := layout.reader.output or table.find("answer")):
        table.choices = replace(table.choices, response=output)
        layout = Layout(table)
    if layout.response in layout.reader.prompts:
        raise UserError(f'"{layout.response}" cannot be both the --prompt and the --response.')
    found = False
    for item in layout.items():
        if item.response and item.response.strip():
            asked, found = item.turns or [{"role": "user", "content": item.prompt}], True
            yield Exchange(asked, item.response, item.place)
        else:
            table.source.count("Rows without a response ignored", int(item.place.split()[-1]))
    if not found:
        raise UserError(
            f"{table.name} has no row with a prompt and a response. Its columns are: "
            f"{table.column_list}. Choose them with --prompt and --response."
        )
