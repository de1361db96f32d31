"""Starting a run that asks target models, or a trial of one."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from django.db.models import QuerySet
from django.urls import reverse

from annotate.backlog import steady
from annotate.history import record
from annotate.locking import acting, check_not_archived
from annotate.models import Member, Role, Study
from annotate.rubric import Rubric, load_rubric
from common.db import writing
from common.errors import UserError, listing
from common.text import counted, fingerprint
from common.toml import validate
from endpoints.models import Endpoint
from endpoints.pairing import address_of, check_prices, resolve
from jobs.control import start_job
from jobs.models import Job, Part
from jobs.steps import NewTask
from llm_moderators.kinds.base import CallingKind, ModeratorSpec
from llm_moderators.kinds.keywords import Keywords
from llm_moderators.panels import refresh_panel, set_panel
from llm_moderators.planning import stages
from llm_moderators.runs import MOST_TRIAL_ITEMS, check_panel_prices
from llm_moderators.specs import PanelSpec
from overrefusal import columns
from overrefusal.asking.calls import asking_tasks
from overrefusal.asking.chosen_prompts import selected_prompts
from overrefusal.asking.forecast import ForecastAsking
from overrefusal.asking.missing_replies import missing_replies
from overrefusal.asking.replies import RUN, settled_keys
from overrefusal.asking.specs import PromptChoice, Targets, TargetSpec
from overrefusal.asking.steps import (
    CollectReplies,
    ListPrompts,
    default_name,
    judges_of,
    source_name,
)
from overrefusal.derived import derive_study, inherit_marks, member_in, study_to_extend
from overrefusal.measures import refusal_question
from overrefusal.models import Target

TRIAL = "ask-trial"
DEFAULT_RUBRIC = "response-refusal"
KEYWORDS = Keywords(name="keywords", kind="keywords")
_ALL = PromptChoice()


def runs_from(member: Member, *, trials: bool = False) -> QuerySet[Job]:
    """Those that sent this study's prompts, wherever the member may see them."""
    jobs = Job.objects.filter(kind__in=[RUN, TRIAL] if trials else [RUN]).select_related("study")
    if not (member.user and member.user.is_superuser):
        jobs = jobs.filter(study__members__user=member.user, study__members__role=Role.RESEARCHER)
    return jobs.filter(params__source=member.study.slug).order_by("-pk")


def scoreboards_from(member: Member) -> list[Study]:
    """The other studies that hold responses to this one's prompts."""
    made = {job.study_id: job.study for job in runs_from(member) if job.study != member.study}
    return list(made.values())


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
    selection = _checked(source, study, selection, rubric, labels_per_item)
    rubric = rubric or load_rubric(DEFAULT_RUBRIC)
    with steady(source):
        selected_prompts(source, selection)
    check_prices(spec.targets, budget)
    targets = resolve(spec.targets, operator=operator)
    params = _params(source, selection, targets, into)
    with acting(study) if study else writing():  # A run that cannot start leaves no study behind.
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
        _check_names(study, targets)
        for one in targets:
            its = {"settings": {"name": one.title, **one.setting}, "address": address_of(one)}
            study.targets.update_or_create(name=one.title, defaults=its)
        names = listing([one.title for one in targets], most=4)
        job = start_job(
            study.pk,
            kind=RUN,
            title=f"Ask {names}: {source_name(source, selection)}",
            tasks=[NewTask(ListPrompts), NewTask(CollectReplies, last=True), *judging],
            params=params,
            key=key,
            link=lambda job: reverse("overrefusal", args=[into]),
            budget=budget,
            replaces=lambda other: _asks_some_of(other, source, targets),
        )
        check_prices(targets, job.budget)  # It may have come from an earlier run.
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
    rubric: Rubric | None = None,
    labels_per_item: int | None = None,
    budget: float | None = None,
) -> Job:
    """Send a few prompts that lack a reply, to see the replies and estimate the cost."""
    if not 1 <= size <= MOST_TRIAL_ITEMS:
        raise UserError(f"A trial takes between 1 and {MOST_TRIAL_ITEMS} prompts.")
    check_not_archived(source)
    study = study_to_extend(into or default_name(source), by=by)
    selection = _checked(source, study, selection, rubric, labels_per_item)
    with steady(source):
        prompts = selected_prompts(source, selection)
        settled = settled_keys(study) if study else set()
    check_prices(spec.targets, budget)
    with writing(source.pk):
        targets = resolve(spec.targets, operator=operator)
        named = iter(resolve([*filter(_makes_calls, spec.moderators)], operator=operator))
        judges = [next(named) if _makes_calls(one) else one for one in spec.moderators]
        if study:
            _check_names(study, targets)
        whole = {
            "moderators": [judge.as_data() for judge in judges],
            "rubric": (study.rubric if study else rubric or load_rubric(DEFAULT_RUBRIC)).as_data(),
            "labels_per_item": labels_per_item,
        }
        calls = [
            call._replace(copies=range(target.copies))  # A trial uses none of a run's replies.
            for target in targets
            for missing in [missing_replies(study, prompts, [target], settled)]
            for call in islice((one for one in missing if not one.twin_key), size)
        ]
        tried = {call.prompt.key for call in calls}
        job = start_job(
            source.pk,
            kind=TRIAL,
            title=f"Trial of target models on {len(tried)} of {counted(len(prompts), 'prompt')}",
            tasks=[
                *asking_tasks(source, calls, source=source_name(source, selection)),
                NewTask(ForecastAsking, data=whole, last=True),
            ],
            params=_params(source, selection, targets, into) | {"whole": whole, "size": size},
            budget=budget,
            scale=len(prompts) / max(len(tried), 1),
            link=lambda job: f"{reverse('ask', args=[source.slug])}?again={job.pk}",
        )
        record(source, "started a trial of target models", by=by, run=job.pk)
    return job


def start_whole_run(source: Study, trial: Job, *, by: Member | None, budget: float | None) -> Job:
    """The very run that the trial has estimated."""
    params, whole = trial.params, trial.params["whole"]
    given = {"targets": params["targets"], "moderators": whole["moderators"]}
    exists = Study.objects.filter(slug=params["into"] or default_name(source)).exists()
    return start_asking(
        source,
        validate(given, Targets, source="The trial"),
        by=by,
        operator=False,
        selection=PromptChoice(**params["selection"]),
        into=params["into"],
        rubric=None if exists else Rubric.model_validate(whole["rubric"]),
        labels_per_item=None if exists else whole["labels_per_item"],
        budget=budget,
    )


def _makes_calls(spec: ModeratorSpec) -> bool:
    return isinstance(spec, CallingKind)


def _checked(
    source: Study,
    study: Study | None,
    selection: PromptChoice,
    rubric: Rubric | None,
    labels_per_item: int | None,
) -> PromptChoice:
    """The selection. If it has no toxic rule, it gets the one last used for this source."""
    if not study:
        refusal_question(rubric or load_rubric(DEFAULT_RUBRIC))
        return selection
    _check_fit(study, rubric, labels_per_item)
    refusal_question(study.rubric)
    return selection.model_copy(update={"toxic": selection.toxic or last_toxic_rule(source, study)})


def last_toxic_rule(source: Study, study: Study) -> str:
    last = study.jobs.filter(kind=RUN, params__source=source.slug).order_by("pk").last()
    return str(last.params["selection"]["toxic"]) if last and source != study else ""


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
        given = {"moderators": spec.moderators or [KEYWORDS]}
        set_panel(study, validate(given, PanelSpec, source="The panel"), by=by, operator=operator)
    refresh_panel(study, by=by)
    judges = judges_of(study)
    check_panel_prices(judges, None, budget)
    return (
        stages(judges, None, round=None, retry=False)
        if any(not one.is_imported for one in judges)
        else []
    )


def _check_names(study: Study, targets: Sequence[TargetSpec]) -> None:
    """A name that has answered stays tied to one model, with one setting, at one endpoint."""
    for target in targets:
        if not (earlier := study.targets.filter(name=target.title, answered=True).first()):
            continue
        if earlier.settings != {"name": target.title, **target.setting}:
            raise UserError(
                f'{study.slug} has responses from a "{target.title}" with another model, system '
                "prompt, defence, temperature or extra. Give this one a new name, and the "
                "scoreboard compares the two."
            )
        if (address := earlier.address or _address_in_runs(earlier)) not in (
            "",
            address_of(target),
        ):
            raise UserError(
                f'{study.slug} has responses from a "{target.title}" at another endpoint. Give '
                "this one a new name, and the scoreboard compares the two. If the model has only "
                f'moved, give its former address: moved_from = "{address}".'
            )


def _address_in_runs(target: Target) -> str:
    """Format 1 stored no address with a target."""
    asked = {"job__study": target.study_id, "job__kind": RUN, "settings__target__name": target.name}
    lanes = Part.objects.filter(**asked, calls__gt=0).order_by("-pk").values("lane")[:1]
    return next((one.known_as for one in Endpoint.objects.filter(pk__in=lanes)), "")


def _asks_some_of(job: Job, source: Study, targets: Sequence[TargetSpec]) -> bool:
    names = {TargetSpec(**one).title for one in job.params["targets"]}
    return job.params["source"] == source.slug and any(one.title in names for one in targets)
