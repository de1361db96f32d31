"""The first and last tasks of a run: list what to ask, and collect the replies."""

from collections.abc import Iterator

from annotate.backlog import steady
from annotate.models import Study
from annotate.studies import find_study
from common.text import counted
from jobs.control import add_tasks
from jobs.models import Job, JobState
from jobs.steps import Done, Step
from llm_moderators.missing_calls import MissingCalls
from llm_moderators.models import Moderator
from llm_moderators.planning import judge_here
from llm_moderators.verdicts import moderators
from overrefusal import columns
from overrefusal.asking import replies
from overrefusal.asking.calls import asking_tasks
from overrefusal.asking.chosen_prompts import selected_prompts
from overrefusal.asking.missing_replies import Missing, missing_replies
from overrefusal.asking.specs import PromptChoice, TargetSpec
from overrefusal.models import REFUSALS
from overrefusal.prompts import Prompt, identity


def source_name(source: Study, selection: PromptChoice) -> str:
    release = f", release {selection.release}, {selection.split}" if selection.release else ""
    return source.slug + release


def asked_for(job: Job) -> tuple[Study, PromptChoice, list[Prompt], list[TargetSpec]]:
    selection = PromptChoice(**job.params["selection"])
    with steady(find_study(job.params["source"])):
        source = find_study(job.params["source"])
        prompts = selected_prompts(source, selection)
    return source, selection, prompts, [TargetSpec(**one) for one in job.params["targets"]]


class ListPrompts(Step):
    title = "List the prompts"

    def run(self) -> None:
        study = Study.objects.get(pk=self.job.study_id)
        source, selection, prompts, targets = asked_for(self.job)
        # An earlier run's replies go in first, so that their prompts' safety is updated too.
        replies.collect(study)
        replies.update_safety(study, {identity(p.text): p.meta[columns.SAFETY] for p in prompts})
        prompts = replies.with_known_safety(study, prompts)
        missing = self._reporting(missing_replies(study, prompts, targets))
        origins = replies.origins(study) if source == study else {}
        tasks = asking_tasks(study, missing, source=source_name(source, selection), origins=origins)
        add_tasks(self.job, tasks)

    def _reporting(self, missing: Iterator[Missing]) -> Iterator[Missing]:
        for count, one in enumerate(missing):
            self.report("Listing what to ask", count)
            yield one


class CollectReplies(Step):
    title = "Add the responses to the study"
    keeps_results = True

    def run(self) -> str:
        study = Study.objects.get(pk=self.job.study_id)
        replies.collect(study)
        if self.job.state == JobState.CANCELLED:  # No stage follows, and these cost nothing.
            ids = list(study.items().values_list("pk", flat=True))
            judge_here(self, MissingCalls(study, judges_of(study), None, ids), study.rubric_version)
        blocked = study.unanswered.filter(status__in=REFUSALS).count()
        failed = study.unanswered.count() - blocked
        return (
            f"{study.slug} has {counted(study.items().count(), 'response')} to judge"
            + (f"; {blocked:,} blocked, which count as refusals" if blocked else "")
            + (f"; {failed:,} failed or empty, which widen the rates' limits" if failed else "")
            + "."
        )

    def store(self, result: str) -> Done:
        return Done(summary=result)


def judges_of(study: Study) -> list[Moderator]:
    """The panel, and keywords even if they are off it: the scoreboard sets the two side by side."""
    return [one for one in moderators(study) if one.votes or one.kind == "keywords"]


def default_name(source: Study) -> str:
    """A study that asking has made takes further models itself."""
    return source.slug if source.targets.exists() else f"{source.slug[:50]}-responses"
