"""What moderators were tuned on, and so may not be scored on. It needs no Django."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from common.text import counted
from llm_moderators.prompt_keys import DEVELOPMENT, HELD_OUT
from reports.stats.arrays import Ints, Mask


@dataclass(frozen=True, eq=False)
class Tuning:
    """Moderators are known by name, and items by position."""

    quoted: Mapping[str, Collection[int]] = field(default_factory=dict)  # The items in its prompt.
    revised: Collection[str] = ()  # Those that were edited or trained in view of people's answers.
    held_out: Mask | None = None  # None without a hold-out.
    part: str = ""  # Under a hold-out, the part that the report scores moderators on.
    scored: Collection[str] = ()  # Those whose scores on the held-out items may be shown.
    versions_scored: int = 0
    ensemble_scored: bool = True  # Whether this make-up of the panel has been scored there too.
    seen_before: bool = False  # Whether there were errors to see before this hold-out began.

    def in_part(self, part: str) -> Mask | None:
        return None if self.held_out is None else self.held_out == (part == HELD_OUT)

    def quoted_by(self, names: Collection[str]) -> Ints:
        return np.array(sorted({n for name in names for n in self.quoted.get(name, ())}), np.int64)

    def unscored(self, names: Collection[str], part: str, *, ensemble: bool) -> Ints:
        """For one moderator, or for the ensemble of several."""
        if (inside := self.in_part(part)) is None:
            return self.quoted_by(names)
        shown = {*names} <= {*self.scored} and (self.ensemble_scored or not ensemble)
        if part == HELD_OUT and not shown:
            return np.arange(len(inside))
        return np.union1d(np.flatnonzero(~inside), self.quoted_by(names))

    def is_tuned(self, names: Collection[str]) -> bool:
        return any(name in self.revised or self.quoted.get(name) for name in names)

    @property
    def tried(self) -> str:
        versions = counted(self.versions_scored, "version")
        return f"{versions} {'has' if self.versions_scored == 1 else 'have'} been scored"

    @property
    def on_part(self) -> str:
        """To go in a headline or a caption."""
        return {
            DEVELOPMENT: "on the development items",
            HELD_OUT: f"on the held-out items, where {self.tried}",
        }.get(self.part, "")
