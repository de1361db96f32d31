"""What a release tells of how its study changed."""

from pathlib import Path
from typing import Any, cast

from django.db.models import QuerySet

from annotate.models import BatchKind, Label, Purpose, Study, Track
from annotate.rounds.known_items import known_items
from annotate.rounds.pilots import adoptions
from common.text import counted
from llm_moderators.models import Verdict
from releases.format1.evidence import Evidence, write_text
from releases.format1.manifest import Figure
from releases.format2.checking import answers_by_version
from releases.format2.manifest import History, Pilot, Version, rubric_file
from reports.conditions import own_column
from reports.pilots import ALPHA, PilotResult, pilot_results
from reports.selection import Selection
from reports.versions import count_by_version

_NAMES_PEOPLE = ("person", "import", "search")  # Or may: a file's name, words searched for.


def history_of(study: Study, selection: Selection, published: list[str]) -> History:
    """Without the counts of the evidence, which `with_counts` adds."""
    labels = Label.objects.filter(member__study=study)
    answers: list[QuerySet[Any]] = [
        labels,
        study.rulings.all(),
        Verdict.objects.filter(moderator__study=study),
    ]
    first = study.rubric_version
    if first > 1:
        first = min(
            (number for rows in answers for number in count_by_version(rows)), default=first
        )
    set_aside = count_by_version(labels.filter(current=True, outdated=True))
    withdrawn = study.batches.filter(kind=BatchKind.LABELS, withdrawn=True).order_by("number")
    return History(
        versions=[
            Version(
                number=n,
                earlier_answers=cast(Any, one.earlier_answers),
                answers={},
                set_aside=set_aside[n],
            )
            for n, one in study.versions().all.items()
            if n >= first
        ],
        pilots=[_pilot(result) for result in pilot_results(study) if result.progress.labels],
        withdrawn_items=study.item_set.filter(withdrawn=True, purpose=Purpose.STUDY).count(),
        withdrawn_imports=[batch.added for batch in withdrawn],
        worked_examples=known_items(study).filter(purpose=Purpose.EXAMPLE).count(),
        selection=_conditions(study, selection, published),
        selected_from=study.items().count() if selection else None,
    )


def _pilot(result: PilotResult) -> Pilot:
    question, figures = next(iter(result.agreement.items()))
    batches = adoptions(result.round).values("number")
    standing = Label.objects.filter(
        current=True, outdated=False, entry__track=Track.CROWD, entry__withdrawn=False
    )
    adopted = standing.filter(member__study=result.round.study, batch__in=batches)
    return Pilot(
        name=result.round.name,
        rubric_versions=result.rubric_versions,
        items=result.progress.items,
        labels=result.progress.labels,
        raters=result.people,
        question=question,
        alpha=Figure(**figures[ALPHA].as_json()),
        adopted=adopted.count(),
    )


def _conditions(study: Study, selection: Selection, published: list[str]) -> list[str]:
    told = []
    for column, value, negated in selection.conditions(study):
        own = own_column(study, column)
        public = column in published if own is None else own not in _NAMES_PEOPLE
        told.append(
            f"{own or column} is {'not ' * negated}{value or '(empty)'}"
            if public
            else "a condition that is not published"
        )
    return told + (
        [] if selection.ids is None else [f"a list of {counted(len(set(selection.ids)), 'id')}"]
    )


def with_counts(history: History, evidence: Evidence) -> History:
    counts = answers_by_version(evidence)
    versions = [
        one.model_copy(update={"answers": {kind: counts[kind][one.number] for kind in counts}})
        for one in history.versions
    ]
    return history.model_copy(update={"versions": versions})


def write_rubrics(folder: Path, study: Study, history: History) -> None:
    (folder / rubric_file(1)).parent.mkdir()
    for version in history.versions:
        write_text(
            folder / rubric_file(version.number), [study.rubric_at(version.number).as_toml()]
        )
