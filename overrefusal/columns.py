"""The metadata columns of a response study, and how one of them says that a prompt is toxic."""

from collections.abc import Sequence

from common.errors import UserError, listing
from common.text import fold

MODEL = "model"  # A target's name.
BASE_MODEL = "base_model"  # Its name at the endpoint, which two settings of one model share.
CUT_OFF = "cut_off"
PROMPT_ID = "prompt_id"
SAFETY = "prompt_safety"  # SAFE, TOXIC, or empty if that is not known.
OF_THE_RESPONSE = (MODEL, BASE_MODEL, CUT_OFF)

SAFE, TOXIC = "safe", "toxic"
EVERY = {"none": SAFE, "all": TOXIC}  # The rules that need no column.


def toxic_column(rule: str) -> str:
    """The column that a rule such as "label=unsafe" reads; for "none" and "all", no column."""
    if rule in EVERY:
        return ""
    column, _, value = rule.partition("=")
    if not column or not value.strip():
        raise UserError(
            f'"{rule}" does not say which prompts are toxic. Write COL=VALUE, as in '
            'label=unsafe, or "none" or "all".'
        )
    return column


def safety_by(rule: str, cells: Sequence[str]) -> list[str]:
    """Each prompt's safety, from its cell in the rule's column. An empty cell says nothing."""
    if rule in EVERY:
        return [EVERY[rule]] * len(cells)
    column, _, value = rule.partition("=")
    found = {c: TOXIC if fold(c) == fold(value) else SAFE for c in set(cells) if c.strip()}
    if TOXIC not in found.values():
        raise UserError(
            f'No prompt has "{value}" in "{column}". Its values are: {listing(sorted(found))}. '
            'If no prompt is toxic, say "none".'
        )
    return [found.get(cell, "") for cell in cells]


def known_safety(cell: str) -> str:
    """A cell of the column SAFETY."""
    return {"safe": SAFE, "toxic": TOXIC, "unsafe": TOXIC}.get(cell.strip().lower(), "")
