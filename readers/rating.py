from typing import Any, Literal, NamedTuple

Kind = Literal["human", "moderator", "ruling", "skip"]


class Rating(NamedTuple):
    item: str  # The item's id.
    rater: str
    kind: Kind
    cell: str | list[str]  # As written. A list holds the ticks of a multiple choice.
    number: int  # Of its row.
    columns: dict[str, Any]  # Its whole row.
    # Only files that hold their own labels have these.
    field: str = ""  # The question, as the file names it.
    seconds: float | None = None
    at: str = ""  # When, in ISO 8601.
    confidence: float | None = None  # A moderator's.
