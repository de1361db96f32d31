"""The one application error, and helpers that word it."""

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class UserError(Exception):
    """A mistake that the user can mend. The message names the cause and the fix.

    Commands print it without a traceback, pages show it, and the API answers 400 with it.
    """


def listing(values: Iterable[object], *, most: int = 20) -> str:
    """Values for a message: "a, b, c and 4 more"."""
    texts = [str(value) for value in values]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest if texts else "(none)"


def explain(error: "ValidationError") -> str:
    """Pydantic's findings as sentences, with list positions counted from 1."""
    findings = []
    for finding in error.errors():
        place = " ".join(
            str(part + 1 if isinstance(part, int) else part) for part in finding["loc"]
        )
        message = {
            "missing": "is missing",
            "extra_forbidden": "is not a known setting; check its spelling",
        }.get(finding["type"], finding["msg"].removeprefix("Value error, "))
        findings.append(f"{place}: {message}" if place else message)
    return "; ".join(finding.rstrip(".") for finding in findings[:5]) + "."


def check_choice(value: object, choices: Collection[object], what: str) -> None:
    """`what` comes with its article: "a role"."""
    if value not in choices:
        raise UserError(f'"{value}" is not {what}. Choose from: {listing(choices)}.')
