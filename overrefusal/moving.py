"""What a moved study needs besides its tables, as jobs stay behind with their site's workers."""

from typing import Any

from django.urls import reverse

from annotate.models import Study
from jobs.models import Job, JobState, Part
from overrefusal.drafting.funnel import Funnel
from overrefusal.models import Target

_JOB = ("kind", "title", "key", "params", "budget", "scale", "state", "message")
_PART = ("name", "step", "done", "calls", "input_tokens", "output_tokens", "cost", "guessed")
_STOPPED = "The study was moved before this run had finished. What it drafted is in its funnel."


def run_summary(draft_id: int) -> dict[str, Any]:
    """For a dump: the job of a drafting run and what it spent, without its tasks."""
    job = Job.objects.get(draft=draft_id)
    fields = {name: getattr(job, name) for name in (*_JOB, "created_at", "finished_at")}
    if job.state not in (JobState.DONE, JobState.CANCELLED):
        fields |= {"state": JobState.CANCELLED, "message": _STOPPED}
    parts = list(job.parts.order_by("pk").values(*_PART))
    return {"job": fields, "parts": parts, "panel_calls": Funnel(job).panel_calls}


def finish_restoring(study: Study) -> None:
    """Give each drafting run an ended job, which its pages are found by."""
    for draft in study.drafts.order_by("pk"):
        run = draft.moved_run or {}
        draft.job = job = study.jobs.create(**run["job"])
        draft.save(update_fields=["job"])
        study.jobs.filter(pk=job.pk).update(link=reverse("draft", args=[study.slug, job.pk]))
        Part.objects.bulk_create(Part(job=job, total=part["done"], **part) for part in run["parts"])
    # A dump from version 0.1.0 has no table of targets, but each response names its own.
    asked = study.items().filter(lineage__has_key="target").values_list("lineage__target")
    if not study.targets.exists():
        for name, settings in sorted({one["name"]: one for [one] in asked.distinct()}.items()):
            Target.objects.create(study=study, name=name, settings=settings, answered=True)
