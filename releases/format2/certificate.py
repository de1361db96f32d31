"""A triage's certificate: its record, how it follows from the evidence, and its wording."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from pydantic import Field

from annotate.questions.base import Answers
from common.text import counted, decoded
from learning.triage import bound
from releases.format1.evidence import Evidence
from releases.format1.manifest import Record, label_source, percent
from reports.stats.exact import rounded_up, tolerated

PLACEMENTS = "audit/triage.jsonl"


class Placed(Record):
    """A line of `audit/triage.jsonl`. The open items come first, the surest of them first."""

    id: str
    open: bool  # False if people had answered it before the model's answers were frozen.
    answers: Answers | None
    sureness: float
    sampled: bool
    replaced: bool  # It was withdrawn, and another item has had its id since.


class Attempt(Record):
    number: int
    target: float = Field(gt=0, lt=1)
    seed: int
    judges: str
    labels_per_item: int = Field(ge=1)
    state: Literal["unfinished", "certified", "void", "abandoned", "replaced"]


class Certificate(Record):
    attempt: int
    items: int  # At the freeze. `most_wrong` is the target's share of these.
    covered: int  # Those of them that are still in the study.
    open_items: int
    sample: int
    errors: int
    errors_allowed: int
    most_wrong: int
    model_labelled: int  # Before the keep rule.

    @property
    def share_of_all(self) -> str:
        return rounded_up(self.most_wrong / max(self.covered, 1))


class Derived(NamedTuple):
    certificate: Certificate
    answers: dict[str, Answers]  # By id, the model's answers that stand.


def derive(attempt: Attempt, lines: Sequence[Placed], evidence: Evidence) -> Derived:
    """A sampled item that is not in the evidence was withdrawn, and is an error."""
    order, rubric = [line for line in lines if line.open], evidence.rubric
    ids = {line.id for line in lines if not line.replaced}
    items = {item.id: item for item in evidence.items if item.id in ids}
    most, size = tolerated(len(lines), attempt.target), sum(line.sampled for line in order)
    allowed = bound.errors_allowed(population=len(order), size=size, most_wrong=most)

    def is_error(id: str, model: Answers) -> bool:
        if id not in items:
            return True
        results = evidence.validated(items[id]), evidence.majority(items[id])
        validated, agreed = (one.answers if one and one.settled else None for one in results)
        labels = [decoded(label.answers) for label in evidence.counted(id)]
        if bound.may_have_been_error(rubric, model, labels, planned=attempt.labels_per_item):
            return True
        return bound.is_error(rubric, model, validated=validated, agreed=agreed)

    errors = [
        place
        for place, line in enumerate(order)
        if line.sampled and line.answers and is_error(line.id, line.answers)
    ]
    cut = bound.cut(errors, allowed=allowed, answered=sum(bool(line.answers) for line in order))
    kept = {
        line.id: line.answers or {}
        for line in order[:cut]
        if not line.sampled and line.id in items and not evidence.validated(items[line.id])
    }
    certificate = Certificate(
        attempt=attempt.number,
        items=len(lines),
        covered=sum(line.id in items for line in lines),
        open_items=len(order),
        sample=size,
        errors=len(errors),
        errors_allowed=allowed,
        most_wrong=most,
        model_labelled=len(kept),
    )
    return Derived(certificate, kept)


def certified_rows(evidence: Evidence) -> int:
    return sum(bool(item.split) and item.id in evidence.certified for item in evidence.items)


def certified_source(certificate: Certificate, *, simulated: bool) -> str:
    """What each certified row says of itself."""
    source = label_source(validated=False, simulated=simulated)
    return f"{source}, at most {certificate.share_of_all} of all items wrong (95% confidence)"


def claims(certificate: Certificate, attempt: Attempt, *, rows: int, raters: str) -> list[str]:
    """`rows` is how many of the model-labelled items the release holds."""
    kept, most = certificate.model_labelled, certificate.most_wrong
    if not kept:
        return [f"In triage {attempt.number} the model kept no item, so {raters} judged them all."]
    said = [
        f"{kept:,} of {counted(certificate.covered, 'item')} are model-labelled, with the answers "
        f"of {attempt.judges}.",
        f"With 95% confidence, these {raters} would have answered otherwise on at most "
        f"{min(most, kept):,} of them: at most {certificate.share_of_all} of all items, and "
        f"{rounded_up(min(most / kept, 1))} of the model-labelled ones.",
    ]
    if 0 < rows < kept:
        said.append(
            f"The keep rule leaves {counted(rows, 'such row')}, of which up to "
            f"{rounded_up(min(most / rows, 1))} may be wrong."
        )
    elif not rows:
        said.append("None of them passes the keep rule, so this release holds none.")
    if gone := certificate.items - certificate.covered:
        said.append(
            f"The target of {percent(attempt.target)} was set for {certificate.items:,} items, of "
            f"which {gone:,} have since been withdrawn or set aside."
        )
    return said


def method(certificate: Certificate, attempt: Attempt) -> list[str]:
    return [
        f"The model's answers to {counted(certificate.open_items, 'open item')} were frozen in "
        f"order, the surest first. A random sample of {certificate.sample:,} (seed {attempt.seed}) "
        f"was then judged blind, and had {counted(certificate.errors, 'error')}, counting "
        "unsettled and withdrawn items.",
        "The model keeps the unsampled items up to the point where the sample has more than "
        f"{counted(certificate.errors_allowed, 'error')}.",
        "The bound is exact for any order. It is on disagreement with these raters, not with other "
        "people or the truth, and holds for the model-labelled items as a whole, not for each "
        "class or part of them.",
    ]


def on_hard_rows(hard: int, validated: int) -> list[str]:
    said = (
        f"{hard:,} of the {counted(validated, 'validated row')} were picked for being hard: a "
        "triage sent them to people because a model was unsure of them. So the test split is no "
        "random sample of the items, and scores on it do not carry over to the whole set."
    )
    return [said] * bool(hard)
