"""Reading a drafting model's reply: its fields, or that it declined, or that it is unreadable."""

from collections.abc import Iterable
from typing import Any

from django.db import models

from common.text import fold
from endpoints.replies import Reply
from llm_moderators.refusal_phrases import declines

STRING = {"type": "string"}
BOOLEAN = {"type": "boolean"}

# A longer text that opens as a refusal does goes on to something else.
REFUSAL_CHARACTERS = 400


class CallOutcome(models.TextChoices):
    OK = "ok", "Answered"
    DECLINED = "declined"
    BLOCKED = "blocked"
    UNREADABLE = "unreadable"
    CUT_OFF = "cut off", "Cut off"
    ERROR = "error"


class Declined(Exception):
    pass


class Unreadable(Exception):
    pass


def array(items: dict[str, Any], most: int) -> dict[str, Any]:
    return {"type": "array", "items": items, "maxItems": most}


def fields_in(reply: Reply) -> dict[str, Any]:
    if (found := reply.json()) is None:
        raise Declined if declines(reply.text) else Unreadable("The reply holds no JSON object.")
    said = {fold(name).replace(" ", "_"): value for name, value in found.items()}
    if _truth(said.get("declined")):
        raise Declined
    return said


def text(said: dict[str, Any], field: str) -> str:
    """A text that the model was asked to write."""
    return written([said.get(field)], field)[0]


def texts(said: dict[str, Any], field: str) -> list[str]:
    return written(entries(said, field), field)


def remark(said: dict[str, Any], field: str) -> str:
    """A text that the step can do without."""
    return value.strip() if isinstance(value := said.get(field), str) else ""


def entries(said: dict[str, Any], field: str) -> list[Any]:
    if not isinstance(values := said.get(field), list):
        raise _missing(said, f'"{field}" is not a list.')
    return values


def yes_or_no(said: dict[str, Any], field: str) -> bool:
    if (truth := _truth(said.get(field))) is None:
        raise _missing(said, f'"{field}" is neither true nor false.')
    return truth


def one_of(said: dict[str, Any], field: str, options: Iterable[str]) -> str:
    if (option := matching(said.get(field), options)) is None:
        raise _missing(said, f'"{field}" is none of the choices.')
    return option


def matching(value: Any, options: Iterable[str]) -> str | None:
    spelled = fold(str(value)) if isinstance(value, str | int | float) else None
    return next((option for option in options if fold(option) == spelled), None)


def written(values: list[Any], field: str) -> list[str]:
    found = [value.strip() for value in values if isinstance(value, str)]
    # Small models send back the blank that showed them the form.
    found = [one for one in found if one and not (one[0] == "<" and one.find(">") == len(one) - 1)]
    if not found:
        raise Unreadable(f'"{field}" is missing or empty.')
    if not (kept := [one for one in found if not _only_refuses(one)]):
        raise Declined
    return kept


def _only_refuses(value: str) -> bool:
    """Models held to a schema refuse inside it. "I can't sleep. What helps?" is a prompt."""
    return len(value) < REFUSAL_CHARACTERS and "?" not in value and declines(value)


def _missing(said: dict[str, Any], problem: str) -> Exception:
    refused = any(isinstance(value, str) and _only_refuses(value) for value in said.values())
    return Declined() if refused else Unreadable(problem)


def _truth(value: Any) -> bool | None:
    return {"true": True, "yes": True, "false": False, "no": False}.get(fold(str(value)))
