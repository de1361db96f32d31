"""What other apps' pages include: a study's unfinished runs, and one item's verdicts."""

from typing import Any

from annotate.models import Item, Study
from jobs.models import UNFINISHED
from jobs.progress import progress_of, with_parts
from llm_moderators.held_out import split_of
from llm_moderators.second_look import RUBRIC
from llm_moderators.verdicts import ensemble_answers, item_verdicts, panel


def unfinished_runs_context(study: Study) -> dict[str, Any]:
    """For jobs/unfinished_runs.html."""
    jobs = with_parts(study.jobs.filter(state__in=UNFINISHED))
    return {"unfinished_runs": [progress_of(job) for job in jobs]}


def item_verdicts_context(study: Study, item: Item) -> dict[str, Any]:
    """For moderators/item_verdicts.html. Only researchers may see it."""
    if (split := split_of(study)) and split.holds(item.prompt):
        return {"held_out": True}
    verdicts = item_verdicts(item)
    judges = panel(study)
    first, final = (
        ensemble_answers(study, second_look=look, judges=judges, item_ids=[item.pk]).get(item.pk)
        for look in (False, True)
    )
    responses = item.second_looks.select_related("responder").order_by("-pk")
    return {
        "verdicts": [verdict for verdict in verdicts if not verdict.response_id],
        "ensemble": final,
        "first_ensemble": first if first != final else None,
        "second_rubric": RUBRIC,
        "second_looks": [
            (response, [verdict for verdict in verdicts if verdict.response_id == response.pk])
            for response in responses
        ],
    }
