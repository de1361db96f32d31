"""Chat logs: a list of messages becomes one item."""

import ast
import json
import re
from typing import Any

from common.text import storable

Turns = list[dict[str, str]]

_ROLES = {"human": "user", "gpt": "assistant", "model": "assistant", "bot": "assistant"}
_LOOKS_LIKE_MESSAGES = re.compile(r"""\s*\[\s*\{\s*["'](role|content|from)["']""")


def turns_in(cell: Any, *, parse_text: bool) -> Turns | None:
    """The cell's messages, if it is a list of them. A table holds such a list as text."""
    if parse_text and isinstance(cell, str) and _LOOKS_LIKE_MESSAGES.match(cell):
        cell = _parsed(cell)
    if not isinstance(cell, list) or not cell:
        return None
    turns = []
    for message in cell:
        role = isinstance(message, dict) and message.get("role", message.get("from"))
        if not isinstance(role, str):
            return None
        role = storable(role.strip().lower())
        turns.append({"role": _ROLES.get(role, role), "content": storable(_content(message))})
    return turns


def split(turns: Turns, *, take_response: bool) -> tuple[str, str | None, Turns | None]:
    """The prompt, the last reply as the response, and the turns if one user's turn is not all."""
    response = None
    if take_response and len(turns) > 1 and turns[-1]["role"] == "assistant":
        turns, response = turns[:-1], turns[-1]["content"]
    if len(turns) == 1 and turns[0]["role"] == "user":
        return turns[0]["content"], response, None
    transcript = "\n\n".join(f"{turn['role'].capitalize()}: {turn['content']}" for turn in turns)
    return transcript, response, turns


def _parsed(text: str) -> Any:
    for parse in (json.loads, ast.literal_eval):  # pandas writes Python's own notation.
        try:
            return parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return None


def _content(message: dict[str, Any]) -> str:
    content = message.get("content", message.get("value", message.get("text")))
    parts = content if isinstance(content, list) else [content]
    parts = [*parts, message.get("refusal"), message.get("tool_calls") or None]
    return "\n".join(_part(part) for part in parts if part is not None)


def _part(part: Any) -> str:
    if isinstance(part, str):
        return part
    if isinstance(part, dict):
        if isinstance(part.get("text"), str):
            return str(part["text"])
        if re.search("image|audio|video|file|document", kind := str(part.get("type"))):
            return f"[{kind}]"
    return json.dumps(part, ensure_ascii=False, default=str, skipkeys=True)
