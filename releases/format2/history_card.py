"""The card's account of a study's history, from the manifest and the rubric's versions alone."""

from collections.abc import Iterator, Mapping

from annotate.rubric import Rubric
from common.text import counted
from releases.format1 import card as format1
from releases.format1 import wording
from releases.format2.manifest import History, Version

_EARLIER_ANSWERS = {
    "wording": "Stand: the researchers called it only wording",
    "stand": "Stand, unless they lack a required answer",
    "again": "Asked again",
}


def sentences(history: History) -> list[str]:
    """All but the tables."""
    said, current = [], history.versions[-1].number
    used = [one.number for one in history.versions if any(one.answers.values())]
    if len(history.versions) > 1:
        said.append(f"The rubric was revised while the study ran, and is at version {current}.")
        said.append(
            f"Every answer in the evidence is to version {used[0]}."
            if len(used) == 1
            else f"The evidence mixes answers to versions {', '.join(map(str, used))}."
        )
    if history.pilots:
        adopted = sum(pilot.adopted for pilot in history.pilots)
        said.append(
            f"The study ran {counted(len(history.pilots), 'pilot')}. "
            + (
                f"Adopted as the items' own, and standing: {counted(adopted, 'pilot label')}. The "
                "others are in no answer or figure here."
                if adopted
                else "No pilot label is in any answer or figure here, but for that pilot's own α."
            )
        )
    if history.worked_examples:
        examples = counted(history.worked_examples, "item")
        said.append(f"The guidelines show {examples} with answers, set aside as worked examples.")
    if history.withdrawn_items:
        items = counted(history.withdrawn_items, "imported item")
        said.append(
            f"The researchers withdrew {items}, which no other count on this card includes."
        )
    said += [
        f"The researchers withdrew an import of {added}." for added in history.withdrawn_imports
    ]
    if history.selection:
        said.append(
            f"This release and its figures cover only a selection of the study's "
            f"{counted(history.selected_from or 0, 'item')}: {'; '.join(history.selection)}."
        )
    return said


def section(history: History, rubric: Rubric, rubrics: Mapping[int, Rubric]) -> Iterator[str]:
    yield "## How the study changed"
    retired = [f"{key} (of {one.key})" for one in rubric.questions for key in one.retired]
    still = [f"Some answers chose an option that is now retired: {', '.join(retired)}."]
    yield format1.text([*sentences(history), *(still if retired else [])])
    if len(history.versions) > 1:
        yield format1.table(
            [
                "Version",
                "What changed",
                "Earlier answers",
                "Labels",
                "Rulings",
                "Verdicts",
                "Labels set aside",
            ],
            [_version_row(version, rubrics) for version in history.versions],
        )
        yield (
            "`audit/rubrics/` has each version. Each label, ruling and verdict names its own. The "
            "table counts all that the evidence holds, with auditors' labels and surplus."
        )
    if history.pilots:
        yield format1.table(
            ["Pilot", "Rubric version", "Items", "Raters", "Labels", "Krippendorff's α", "Adopted"],
            [
                (
                    *(one.name, ", ".join(map(str, one.rubric_versions))),
                    *(f"{n:,}" for n in (one.items, one.raters, one.labels)),
                    f"{one.question}: {wording.figure(one.alpha)}" if one.alpha else "–",
                    f"{one.adopted:,}",
                )
                for one in history.pilots
            ],
        )
        yield (
            "A pilot's row leaves out withdrawn items and excluded raters. `verify` cannot check "
            "the pilots, nor what was withdrawn or set aside."
        )


def _version_row(version: Version, rubrics: Mapping[int, Rubric]) -> list[object]:
    before = rubrics.get(version.number - 1)
    return [
        version.number,
        "; ".join(_changes(before, rubrics[version.number])) or "Neither questions nor guidelines"
        if before
        else "–",
        _EARLIER_ANSWERS[version.earlier_answers] if before else "–",
        *(f"{version.answers.get(kind, 0):,}" for kind in ("labels", "rulings", "verdicts")),
        f"{version.set_aside:,}",
    ]


def _changes(old: Rubric, new: Rubric) -> Iterator[str]:
    if old.guidelines != new.guidelines:
        yield "the guidelines"
    before = {question.key: question for question in old.asked.questions}
    for question in new.asked.questions:
        if (was := before.pop(question.key, None)) is None:
            yield f"new question {question.key}"
            continue
        yield from (
            f"new option {key} of {was.key}" for key in question.keys if key not in was.keys
        )
        yield from (
            f"retired option {key} of {was.key}" for key in was.keys if key not in question.keys
        )
        shared = set(was.keys) & set(question.keys)
        texts = [
            (
                one.text,
                one.help,
                one.required,
                one.when,
                [o for o in one.options if o.key in shared],
            )
            for one in (was, question)
        ]
        if texts[0] != texts[1]:
            yield f"how {was.key} is asked"
    yield from (f"retired question {key}" for key in before)
    if old.keep != new.keep:
        yield "the keep rule"
