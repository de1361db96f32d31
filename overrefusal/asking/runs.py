"""Starting a run that asks target models, or a trial of one."""

from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet
from django.urls import reverse

from annotate.history import record
from annotate.models import Member, Role, Study
from annotate.rubric import Rubric, load_rubric
from annotate.studies import check_not_archived
from common.db import snapshot, writing
from common.errors import UserError
from common.text import counted, fingerprint
from common.toml import validate
from endpoints.pairing import check_prices, resolve
from jobs.control import cancel, start_job
from jobs.models import UNFINISHED, Job
from jobs.steps import NewTask
from llm_moderators.kinds.keywords import Keywords
from llm_moderators.panels import refresh_panel, set_panel
from llm_moderators.planning import judging_tasks
from llm_moderators.runs import MOST_TRIAL_ITEMS, check_panel_prices
from llm_moderators.specs import PanelSpec
from llm_moderators.verdicts import panel
from overrefusal import columns
from overrefusal.asking.chosen_prompts import selected_prompts
from overrefusal.asking.replies import RUN
from overrefusal.asking.specs import PromptChoice, Targets, TargetSpec
from overrefusal.asking.steps import CollectReplies, ListPrompts, asking_tasks, source_name
from overrefusal.derived import derive_study, inherit_marks, member_in, study_to_extend
from overrefusal.measures import refusal_question

TRIAL = "ask-trial"
DEFAULT_RUBRIC = "response-refusal"
_KEYWORDS = Keywords(name="keywords", kind="keywords")
_ALL = PromptChoice()


def default_name(source: Study) -> str:
    """A study that asking has made takes further models itself."""
    return source.slug if source.targets.exists() else f"{source.slug[:50]}-responses"


def runs_from(member: Member, *, trials: bool = False) -> QuerySet[Job]:
    """Those that sent this study's prompts, wherever the member may see them."""
    jobs = Job.objects.filter(kind__in=[RUN, TRIAL] if trials else [RUN]).select_related("study")
    if not (member.user and member.user.is_superuser):
        jobs = jobs.filter(study__members__user=member.user, study__members__role=Role.RESEARCHER)
    return jobs.filter(params__source=member.study.slug).order_by("-pk")


def start_asking(
    source: Study,
    spec: Targets,
    *,
    by: Member | None,
    operator: bool,
    selection: PromptChoice = _ALL,
    into: str = "",
    rubric: Rubric | None = None,
    labels_per_item: int | None = None,
    budget: float | None = None,
) -> Job:
    """A job of the study `into`, which is created if need be. Its panel then judges the replies.

    Only what that study lacks is asked, so the same call resumes a run or retries its failures.
    """
    into = into or default_name(source)
    study = study_to_extend(into, by=by)
    if study:
        _check_fit(study, rubric, labels_per_item)
    rubric = study.rubric if study else rubric or load_rubric(DEFAULT_RUBRIC)
    refusal_question(rubric)
    with snapshot():
        selected_prompts(source, selection)
    check_prices(spec.targets, budget)
    targets = resolve(spec.targets, operator=operator)
    params = _params(source, selection, targets, into)
    with writing(study.pk if study else None):  # A run that cannot start leaves no study behind.
        study = study or derive_study(
            source,
            into,
            rubric=rubric,
            by=by,
            title=f"Responses to {source.title}",
            labels_per_item=labels_per_item,
        )
        by = member_in(study, by)
        inherit_marks(study, source)
        judging = _judging(study, spec, by=by, operator=operator, budget=budget)
        # A paused run goes on under the rubric's version that it began with.
        scopes = [{k: v for k, v in t.data.items() if k != "rubric_version"} for t in judging]
        key = fingerprint([params, scopes])
        _replace_earlier_runs(study, targets, source, key)
        job = start_job(
            study.pk,
            kind=RUN,
            title=f"Ask {counted(len(targets), 'model')}: {source_name(source, selection)}",
            tasks=[NewTask(ListPrompts), NewTask(CollectReplies, last=True), *judging],
            params=params,
            key=key,
            link=lambda job: reverse("overrefusal", args=[into]),
            budget=budget,
        )
        record(study, "asked target models", by=by, run=job.pk, prompts=source.slug)
    return job


def start_trial(
    source: Study,
    spec: Targets,
    *,
    by: Member | None,
    operator: bool,
    size: int,
    selection: PromptChoice = _ALL,
    into: str = "",
    budget: float | None = None,
) -> Job:
    """Send a few random prompts, to see the replies and estimate the cost. No study is made."""
    if not 1 <= size <= MOST_TRIAL_ITEMS:
        raise UserError(f"A trial takes between 1 and {MOST_TRIAL_ITEMS} prompts.")
    check_not_archived(source)
    with snapshot():
        prompts = selected_prompts(source, selection)
    check_prices(spec.targets, budget)
    targets, tried = resolve(spec.targets, operator=operator), prompts[:size]
    with writing(source.pk):
        job = start_job(
            source.pk,
            kind=TRIAL,
            title=f"Trial of target models on {len(tried)} of {counted(len(prompts), 'prompt')}",
            tasks=asking_tasks(source, tried, targets, source=source_name(source, selection)),
            params=_params(source, selection, targets, into),
            budget=budget,
            scale=len(prompts) / len(tried),
            link=lambda job: f"{reverse('ask', args=[source.slug])}?again={job.pk}",
        )
        record(source, "started a trial of target models", by=by, run=job.pk)
    return job


def _params(
    source: Study, selection: PromptChoice, targets: Sequence[TargetSpec], into: str
) -> dict[str, Any]:
    return {
        "source": source.slug,
        "selection": selection.model_dump(),
        "targets": [target.as_data() for target in targets],
        "into": into,
    }


def _check_fit(study: Study, rubric: Rubric | None, labels: int | None) -> None:
    if study.items().filter(response=None).exists():
        raise UserError(f"{study.slug} is a study of prompts. Name a new one for the responses.")
    if (rubric and rubric.as_data() != study.rubric.as_data()) or (
        labels not in (None, study.main_round.labels_per_item)
    ):
        raise UserError(
            f"{study.slug} exists, with another rubric or number of labels per item. "
            "Leave those out to add to it, or name a new study."
        )
    if telling := {columns.MODEL, columns.BASE_MODEL} & set(study.shown_columns):
        raise UserError(
            f'{study.slug} shows the column "{min(telling)}", which would tell its annotators '
            "which model answered. Hide it in the study's settings."
        )


def _judging(
    study: Study, spec: Targets, *, by: Member | None, operator: bool, budget: float | None
) -> list[NewTask]:
    """The file's panel, else the study's own, else keywords, which cost nothing."""
    if spec.moderators or not study.moderators.exists():
        given = {"moderators": spec.moderators or [_KEYWORDS]}
        set_panel(study, validate(given, PanelSpec, source="The panel"), by=by, operator=operator)
    refresh_panel(study, by=by)
    judges = panel(study)
    check_panel_prices(judges, None, budget)
    return judging_tasks(study) if any(not one.is_imported for one in judges) else []


def _replace_earlier_runs(
    study: Study, targets: Sequence[TargetSpec], source: Study, key: str
) -> None:
    """End the runs that this one replaces, and keep each name to one setting."""
    settings = {target.title: {"name": target.title, **target.setting} for target in targets}
    for name, its in settings.items():
        earlier, _ = study.targets.get_or_create(name=name, defaults={"settings": its})
        if earlier.answered and earlier.settings != its:
            raise UserError(
                f'{study.slug} has responses from a "{name}" with another model, system '
                "prompt, temperature or extra. Give this one a new name, and the scoreboard "
                "compares the two."
            )
        study.targets.filter(name=name).update(settings=its)
    for job in study.jobs.filter(kind=RUN, state__in=UNFINISHED).exclude(key=key):
        names = {TargetSpec(**one).title for one in job.params["targets"]}
        if job.params["source"] == source.slug and names & settings.keys():
            cancel(job, "A later run took its place, and its replies.")
