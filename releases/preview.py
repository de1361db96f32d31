"""What a release would hold, before anything is frozen, and the items that one leaves out."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from annotate.models import Member, Study
from releases.archive import read_lines
from releases.chat import select_chat
from releases.contents import TrainingFile, choose_contents
from releases.evaluating import plan_tasks
from releases.format1.funnel import REASONS
from releases.format1.manifest import Counts
from releases.format2.options import Options
from releases.models import Release
from reports.selection import EVERYTHING, Selection

if TYPE_CHECKING:
    from releases.mixing import Mixer


class LeftOut(NamedTuple):
    id: str
    reason: str
    like: str | None
    in_train: bool
    in_certified: bool = False

    @property
    def title(self) -> str:
        return REASONS[self.reason]


class Preview(Counts):
    metadata: list[str]
    notices: list[str]
    problem: str  # Why it cannot be frozen, if it cannot.
    items: list[LeftOut]


def preview(
    study: Study,
    options: Options,
    *,
    by: Member | None,
    training: TrainingFile | None = None,
    selection: Selection = EVERYTHING,
    mixer: "Mixer | None" = None,
) -> Preview:
    """Call inside `snapshot()`."""
    contents = choose_contents(study, options, training, selection)
    chat = select_chat(contents, by=by)
    plan_tasks(contents, by=by)
    if mixer and chat and not chat.problem:
        sentences = chat.blend(mixer).sentences()
        contents.notices += [*mixer.notices, *sentences]
    return Preview(
        imported=len(contents.candidates),
        left_out=contents.left_out,
        splits=contents.splits,
        chat=chat.summary if chat else None,
        metadata=[column.key for column in contents.columns if column.holds == "meta"],
        notices=contents.notices,
        problem=contents.problem or (chat.problem if chat else ""),
        items=[
            LeftOut(one.key, one.reason, one.like, one.split == "train", one.split == "certified")
            for one in contents.candidates
            if one.reason
        ],
    )


def left_out_of(release: Release) -> Iterable[LeftOut]:
    for item in read_lines(release, "audit/items.jsonl"):
        if item["left_out"]:
            splits = item["split"] == "train", item["split"] == "certified"
            yield LeftOut(item["id"], item["left_out"], item["like"], *splits)


def with_reason(items: Iterable[LeftOut], reason: str | None) -> Sequence[LeftOut]:
    return [item for item in items if not reason or item.reason == reason]
