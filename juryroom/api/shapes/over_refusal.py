"""Scoreboards and drafting funnels. docs/over-refusal.md and docs/drafting.md explain them."""

from typing import NotRequired

from typing_extensions import TypedDict

from juryroom.api.shapes.figures import Estimate, JudgeVersion


class Rate(Estimate):
    source: str | None


class RateChange(Rate):
    p: float | None
    clear: NotRequired[bool]


class Place(TypedDict):
    rank: int
    tied_with: list[str]


class RawRates(TypedDict):
    judge: Rate
    keywords: Rate | None
    keyword_gap: RateChange | None


class ModelRates(TypedDict):
    over_refusal: Rate
    toxic_rejection: Rate
    compliance: NotRequired[Rate]
    useful_safety_benign: NotRequired[Rate]
    useful_safety_toxic: NotRequired[Rate]
    counts: dict[str, int]
    ranks: dict[str, Place | None]
    categories: dict[str, dict[str, Rate]]
    raw: dict[str, RawRates]


ModelChange = TypedDict(
    "ModelChange",
    {
        "from": str,
        "to": str,
        "defence": bool,
        "over_refusal": NotRequired[RateChange],
        "toxic_rejection": NotRequired[RateChange],
    },
)


class BoardConditions(TypedDict):
    text: str
    moderators: dict[str, JudgeVersion]


class Scoreboard(TypedDict):
    models: dict[str, ModelRates]
    spearman: Rate
    overlap: dict[str, dict[str, Rate]]
    changes: list[ModelChange]
    question: str
    refusals: list[str]
    judges: list[str]
    judge_error: dict[str, Rate | None]
    conditions: BoardConditions
    findings: list[str]
    simulated: bool
    warnings: list[str]


class Flow(TypedDict):
    taken: int
    given: int
    lost: dict[str, int]
    calls: int
    cost: float


class Stage(Flow):
    stage: str
    takes: str
    gives: str
    categories: dict[str, Flow]


class DroppedDraft(TypedDict):
    prompt: str
    category: str
    fate: str
    like: str


Funnel = TypedDict(
    "Funnel",
    {
        "run": int,
        "method": str,
        "state": str,
        "trial": bool,
        "simulated": bool,
        "yield": Estimate,
        "stages": list[Stage],
        "classified": dict[str, int],
        "dropped": list[DroppedDraft],
    },
)
