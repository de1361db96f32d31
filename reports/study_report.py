"""A study's report, from one consistent reading of its labels, rulings and verdicts."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from adjudicate.validated import validated_answers
from annotate.models import Label, Study, Track
from annotate.questions.base import Answers
from annotate.studies import check_column
from common.db import as_text, snapshot
from common.text import cell_text, decoded
from llm_moderators import verdicts
from reports.human_sample import human_sample
from reports.judgements import ByItem, Judgements, RaterAnswers
from reports.report import Report
from reports.view import View

Positions = Mapping[int, int]  # From an item's id.


def study_report(study: Study, *, pseudonyms: bool = False, **choices: Any) -> Report:
    """`choices` are the fields of `View`: question, reference, by and the rest.

    A report holds no item's text and no note. With `pseudonyms`, it holds no person's name either.
    """
    view = View(**choices)
    with snapshot():
        study = Study.objects.get(pk=study.pk)
        if view.by:
            check_column(study, view.by)
        items = study.items().order_by("number")
        positions = {pk: n for n, pk in enumerate(items.values_list("pk", flat=True))}
        validated, votable = {}, []
        for one in validated_answers(study):
            validated[position := positions[one.item_id]] = one.answers
            if not one.ruled:
                votable.append(position)
        prompts = []
        if study.has_responses():
            prompts = [hash(text) for text in items.values_list("prompt", flat=True).iterator(2000)]
        sample = human_sample(study)
        second_look = verdicts.responder(study) is not None
        judgements = Judgements(
            study.rubric,
            len(positions),
            [*_people(study, positions, pseudonyms), *_moderators(study, positions)],
            validated=validated,
            votable=votable,
            unanimous=study.unanimous,
            ensemble=_ensemble(study, positions, second_look=True),
            first_look=_ensemble(study, positions, second_look=False) if second_look else None,
            prompts=prompts,
            weights=[sample.weights.get(pk, 0) for pk in positions],
        )
        metas = items.values_list("meta", flat=True).iterator(5000)
        values = [cell_text(meta.get(view.by)) for meta in metas] if view.by else []
    return Report(
        study.title,
        judgements,
        view,
        values,
        study.simulated,
        study.caveats,
        sample.notes,
        [*positions],
    )


def _people(study: Study, positions: Positions, pseudonyms: bool) -> list[RaterAnswers]:
    labels = Label.objects.filter(member__study=study, counted=True)
    names = {one.pk: one.pseudonym if pseudonyms else one.name for one in study.members.all()}
    people = []
    for track in (Track.CROWD, Track.EXPERT):
        if track == Track.EXPERT and not study.rounds.filter(kind=track).exists():
            continue
        rows = labels.filter(entry__track=track).values_list("member", "item", as_text("answers"))
        given: dict[int, dict[int, Answers]] = defaultdict(dict)
        for member_id, item_id, answers in rows.iterator(5000):
            if item_id in positions:
                given[member_id][positions[item_id]] = decoded(answers)
        for pk in sorted(given, key=names.__getitem__):
            people.append(RaterAnswers(names[pk], "human", given[pk], track == Track.CROWD))
    return people


def _moderators(study: Study, positions: Positions) -> list[RaterAnswers]:
    judges = verdicts.moderators(study)
    given: dict[str, dict[int, Answers | None]] = {judge.name: {} for judge in judges}
    for item_id, name, _, answers in verdicts.verdict_rows(study, judges):
        if item_id in positions:
            given[name][positions[item_id]] = answers
    judges.sort(key=lambda judge: judge.name)  # Databases differ in how they sort text.
    return [
        RaterAnswers(judge.name, "moderator", given[judge.name], judge.votes) for judge in judges
    ]


def _ensemble(study: Study, positions: Positions, *, second_look: bool) -> ByItem:
    tallies = verdicts.ensemble_answers(study, second_look=second_look)
    return {positions[pk]: one.answers for pk, one in tallies.items() if pk in positions}
