"""Why an item is left out of a release, in the order in which the reasons are tried."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

Split = Literal["test", "validation", "train", "certified"]  # The last is format 2's.
SPLITS: tuple[Split, ...] = ("test", "validation", "train", "certified")
REASONS = {
    "unlabelled": "Lacks labels, and has no ruling",
    "disputed": "Disputed, and no ruling settles it",
    "not_kept": "Fails the keep rule",
    "conflict": "An exact copy has other validated answers",
    "duplicate": "Exact duplicate",
    "overlap": "Overlaps the training file",
    "near_duplicate": "Near duplicate",
    "other_split": "Its prompt, or one like it, is in another split",
    "balance": "Beyond its group's equal share",
    "size": "Beyond the size limit",
}


class FunnelRow(NamedTuple):
    reason: str
    title: str
    removed: int
    left: int


def funnel_rows(imported: int, removed: Mapping[str, int]) -> list[FunnelRow]:
    """The way from every imported item to those released with validated answers."""
    found, left = [], imported
    for reason, title in REASONS.items():
        if count := removed.get(reason):
            left -= count
            found.append(FunnelRow(reason, title, count, left))
    return found
