"""Starting a panel's run or a trial of it, and steering any job of a study."""

from collections.abc import Collection, Sequence

from annotate.history import record
from annotate.models import Member, Round, Study
from annotate.studies import check_not_archived
from common.db import writing
from common.errors import UserError, check_choice
from common.text import counted, fingerprint
from endpoints.pairing import check_prices
from endpoints.specs import ModelSpec
from jobs import control
from jobs.models import UNFINISHED, Job
from llm_moderators.models import Moderator, Responder
from llm_moderators.panels import RUN, refresh_panel, versions_of
from llm_moderators.planning import in_order, judging_tasks, stages
from llm_moderators.specs import PanelSpec
from llm_moderators.twins import judged_ids
from llm_moderators.verdicts import panel, responder

MOST_TRIAL_ITEMS = 100

ACTIONS = {
    "pause": (control.pause, "paused a run"),
    "resume": (control.resume, "resumed a run"),
    "cancel": (control.cancel, "cancelled a run"),
    "retry": (control.retry_failures, "retried a run's failures"),
}


def start_run(
    study: Study,
    *,
    by: Member | None,
    round: Round | None = None,
    budget: float | None = None,
    retry: bool = False,
    among: Collection[int] | None = None,
) -> Job:
    """Have the panel judge what it has not yet; with `retry`, also what it failed on.

    `among` has the ids of the only items to judge. If such a run is unfinished, that one goes on.
    """
    round = round or study.main_round
    with writing(study.pk):
        refresh_panel(study, by=by)
        check_ready(study, panel(study), responder(study), budget)
        title = "Judge every item" if round.kind == "main" else f'Judge the round "{round.name}"'
        scope: int | str = round.pk
        items = []
        if among is not None:
            if not (items := in_order(round, among)):
                raise UserError("No item of the study is selected, so there is nothing to judge.")
            title, scope = f"Judge {counted(len(items), 'selected item')}", fingerprint(items)
        job = control.start_job(
            study.pk,
            kind=RUN,
            title=title,
            tasks=judging_tasks(study, round=round, retry=retry, items=items),
            params={"round": scope, "panel": _panel_ids(study)},
            key=fingerprint([scope, retry, study.item_count]),
            link=lambda job: f"/studies/{study.slug}/moderators/",
            budget=budget,
        )
        for other in study.jobs.filter(kind=RUN, state__in=UNFINISHED).exclude(pk=job.pk):
            if other.params["round"] == scope:
                control.cancel(other, "A newer run on the same items took its place.")
        record(study, "started a run", by=by, run=job.pk, round=round.name)
    return job


def start_trial(
    study: Study,
    *,
    by: Member | None,
    size: int,
    round: Round | None = None,
    budget: float | None = None,
    instead: PanelSpec | None = None,
    among: Collection[int] | None = None,
) -> Job:
    """Judge a few random items, to see the prompts and estimate the run. The verdicts are kept.

    `instead` is an operator's panel to try, which leaves the study's own in place.
    """
    if not 1 <= size <= MOST_TRIAL_ITEMS:
        raise UserError(f"A trial takes between 1 and {MOST_TRIAL_ITEMS} items.")
    check_not_archived(study)
    if instead:
        judges, second = versions_of(study, instead, operator=True)
    else:
        refresh_panel(study, by=by)
        judges, second = panel(study), responder(study)
    check_ready(study, judges, second, budget)
    asked = [judge for judge in judges if judge.makes_calls]
    had = [judged_ids(one, asked) for one in asked]
    ids = in_order(round or study.main_round, among)
    waiting = [i for i in ids if any(i not in its for its in had)]
    if not waiting:
        raise UserError("There is nothing to try: no model on the panel has an item left to judge.")
    tried = waiting[:size]
    with writing(study.pk):
        job = control.start_job(
            study.pk,
            kind="moderate-trial",
            title=f"Trial on {len(tried)} of {counted(len(waiting), 'item')}",
            tasks=stages([one for one in judges if not one.is_learned], second, items=tried),
            link=lambda job: f"/studies/{study.slug}/moderators/",
            budget=budget,
            scale=len(waiting) / len(tried),
        )
        record(study, "started a trial", by=by, run=job.pk)
    return job


def _panel_ids(study: Study) -> list[int]:
    """A learned moderator is known by its first fit, since the run itself makes the others."""
    second, versions = responder(study), study.moderators.order_by("pk")
    firsts = (versions.filter(name=one.name, digest=one.digest)[0] for one in panel(study))
    return [*(judge.pk for judge in firsts), second.pk if second else 0]


def check_ready(
    study: Study, judges: Sequence[Moderator], second: Responder | None, budget: float | None
) -> None:
    if not study.items().exists():
        raise UserError(f"{study.slug} has no items to judge. Import some first.")
    needy = [judge for judge in judges if not judge.is_imported and judge.spec.needs_responses]
    if needy and not study.has_responses():
        raise UserError(f'"{needy[0].name}" judges responses, and this study\'s items have none.')
    check_panel_prices(judges, second, budget)


def check_panel_prices(
    judges: Sequence[Moderator], second: Responder | None, budget: float | None
) -> None:
    models = [judge.spec for judge in judges if judge.makes_calls]
    check_prices([*models, second.spec] if second else models, budget)


def steer(study: Study, job: Job, action: str, *, by: Member | None) -> None:
    """Pause, resume, cancel or retry. One that does not apply any more has no effect."""
    check_choice(action, ACTIONS, "an action")
    if action in ("resume", "retry"):
        check_not_archived(study)
    act, noted = ACTIONS[action]
    with writing(study.pk):
        if action == "retry" and job.kind == RUN:
            refresh_panel(study, by=by)
            if job.params["panel"] != _panel_ids(study):
                raise UserError("The panel has changed since this run. Start a new one.")
        if act(job):
            record(study, noted, by=by, run=job.pk)


def change_budget(study: Study, job: Job, budget: float | None, *, by: Member | None) -> None:
    check_not_archived(study)
    asked = job.parts.exclude(lane=None)
    check_prices([ModelSpec.model_validate(part.settings["model"]) for part in asked], budget)
    with writing(study.pk):
        change = {"from": job.budget, "to": budget}
        control.set_budget(job, budget)
        record(study, "changed a run's budget", by=by, run=job.pk, budget=change)
