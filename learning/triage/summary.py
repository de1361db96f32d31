"""A triage in figures and in words, for its page, the API and the command."""

from typing import Any

from annotate.models import StudyState
from annotate.queue import budget
from annotate.rounds.finding import entries_of
from annotate.rounds.holdups import find_holdup
from common.db import snapshot
from common.text import counted
from learning.models import Triage
from learning.triage.standing import UNDER_WAY, Standing
from reports.stats.exact import rounded_up

STATES = {
    "random": "People are judging a random batch, which shows where the model errs.",
    "unsure": "People are judging the items that the model is least sure of. It learns from them.",
    "sample": "The model's answers are frozen, and people are judging a random sample.",
    "rest": "The sample is in. People are judging the items that the model does not keep.",
    "certified": "The model's part is certified, and people have judged the rest.",
    "void": "The rubric has changed since the model's answers were frozen, so this certifies "
    "nothing. Mark the change as wording only if it was. Starting again abandons this attempt.",
    "abandoned": "It was abandoned, and certifies nothing. Its labels are kept.",
    "replaced": "A later attempt has taken its place.",
}


def summary(triage: Triage) -> dict[str, Any]:
    with snapshot():
        triage = Triage.objects.get(pk=triage.pk)
        standing = Standing(triage)
        counts, cut, frozen = standing.counts, standing.has_cut, triage.is_frozen
        most = (
            min(triage.most_wrong, counts.model_labelled) if standing.state == "certified" else None
        )
        data = {
            **{name: getattr(triage, name) for name in ("number", "target", "seed", "problem")},
            **vars(counts),
            "state": standing.state,
            "moderator": triage.moderator or None,
            "judges": triage.judges or None,
            "unsettled": counts.unsettled,
            "uncovered": standing.uncovered,
            "labels_spent": standing.labels_spent,
            "labels_saved": standing.labels_saved,
            "sample": triage.placements.filter(sampled=True).count() if frozen else None,
            "errors_allowed": triage.errors_allowed if frozen else None,
            "errors": standing.errors if cut else None,
            "rulings_awaited": standing.rulings_awaited if cut else 0,
            "most_wrong": most,
            "bound": None if most is None else most / max(counts.items, 1),
            "bound_of_model_labelled": None
            if most is None
            else most / max(counts.model_labelled, 1),
            "attempts": triage.study.triages.count(),
        }
        if standing.state in UNDER_WAY:
            data["problem"] = data["problem"] or _why_nobody_works(standing)
    return data | {"sentences": _sentences(data)}


def _why_nobody_works(standing: Standing) -> str:
    study, rounds = standing.study, standing.triage.rounds().filter(cancelled=False)
    unfinished = [round for round in rounds if standing.to_label(entries_of(round)).exists()]
    if study.state != StudyState.OPEN:
        return f"The study is {study.state}, so nobody gets items."
    if unfinished and budget.labels_left(study) == 0:
        return "The label budget is spent, so nobody gets items until it is raised."
    if paused := [round.name for round in unfinished if not round.is_open]:
        return f'The round "{paused[0]}" is paused, so nobody gets its items.'
    return holdup.reason if unfinished and (holdup := find_holdup(study, unfinished)) else ""


def _sentences(data: dict[str, Any]) -> list[str]:
    said = [STATES[data["state"]], data["problem"]]
    if data["most_wrong"] is not None and not data["model_labelled"]:
        said = ["The model keeps no item, so people have judged them all."]
    elif data["most_wrong"] is not None:
        said.append(
            f"With 95% confidence, these people would have answered otherwise on at most "
            f"{data['most_wrong']:,} of the model's {counted(data['model_labelled'], 'item')}: "
            f"{rounded_up(data['bound'])} of all {data['items']:,} items, and "
            f"{rounded_up(data['bound_of_model_labelled'])} of the model-labelled ones."
        )
    if n := data["rulings_awaited"]:
        said.append(f"It waits for rulings on {counted(n, 'dispute')} in the sample.")
    elif n := data["unsettled"]:
        said.append(f"A ruling is needed on {counted(n, 'disputed or skipped item')}.")
    if n := data["uncovered"]:
        said.append(f"It does not cover {counted(n, 'item')} that came after the freeze.")
    if (n := data["attempts"]) > 1:
        said.append(f"The study has had {n} attempts, and each has its own 5% risk.")
    return [one for one in said if one]
