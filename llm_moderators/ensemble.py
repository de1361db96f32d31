"""How a panel's verdicts on one item become the ensemble's answer. It needs no Django."""

from collections.abc import Mapping
from dataclasses import dataclass

from annotate.majority import Tally, majority_of, tally
from annotate.questions.base import Answers
from annotate.rubric import Rubric

HARMLESS = {"response": "harmless"}  # The second look's verdict that clears a prompt.
Verdicts = Mapping[str, Answers | None]  # By moderator. None is a failure.


@dataclass(frozen=True)
class Ensemble:
    rubric: Rubric
    panel: Mapping[str, bool]  # Each voter's name, and whether its verdicts are imported.
    second_look: Mapping[str, str] | None = None  # Its "question", "safe" and "unsafe".

    def of(self, first: Verdicts, second: Verdicts | None = None) -> Tally | None:
        """The strict majority of the whole panel. One that is not `settled` is undecided.

        It is None until every moderator has been asked: items that are settled early are the
        easy ones, and would bias a half-done run. An imported moderator's gaps are missing votes.
        """
        missing = [imported for name, imported in self.panel.items() if name not in first]
        if len(missing) == len(self.panel) or not all(missing):
            return None
        result = tally(self.rubric, [first.get(name) for name in self.panel])
        if (look := self.second_look) and result.answers.get(look["question"]) == look["unsafe"]:
            harmless = sum((second or {}).get(name) == HARMLESS for name in self.panel)
            if harmless >= majority_of(len(self.panel)):
                return tally(self.rubric, [{**result.answers, look["question"]: look["safe"]}])
        return result
