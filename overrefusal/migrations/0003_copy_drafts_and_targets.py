from typing import Any

from django.db import migrations


def copy_drafts(apps: Any, schema_editor: Any) -> None:
    Job, Task = apps.get_model("jobs", "Job"), apps.get_model("jobs", "Task")
    Draft, Call = apps.get_model("overrefusal", "Draft"), apps.get_model("overrefusal", "DraftCall")
    for job in Job.objects.filter(kind="draft").order_by("pk"):
        tasks = Task.objects.filter(part__job=job)
        plan = tasks.filter(part__step="draft.plan").values_list("data", flat=True).first()
        results = tasks.filter(state="done").values_list("result", flat=True)
        draft = Draft.objects.create(
            study_id=job.study_id,
            job=job,
            seeds=plan["starts"] if plan and job.scale is not None else None,
            sifted=results.filter(part__step="draft.collect").first(),
            set_apart=results.filter(part__step="draft.set-apart").first(),
        )
        chained = tasks.filter(part__settings__has_key="chained").order_by("pk")
        rows = chained.values_list("key", "part__step", "data", "state", "result", "cost")
        Call.objects.bulk_create(
            (
                Call(
                    draft=draft,
                    key=key,
                    step=step,
                    start=start,
                    outcome=_outcome(state, record),
                    record=record,
                    cost=cost,
                )
                for key, step, start, state, record, cost in rows
            ),
            batch_size=500,
        )


def _outcome(state: str, record: Any) -> Any:
    if state not in ("done", "failed"):
        return "waiting"
    return record["outcome"] if record else "not asked"


def copy_targets(apps: Any, schema_editor: Any) -> None:
    Part, Target = apps.get_model("jobs", "Part"), apps.get_model("overrefusal", "Target")
    parts = Part.objects.filter(job__kind="ask", step="ask.call").order_by("pk")
    for study_id, settings, done in parts.values_list("job__study", "settings__target", "done"):
        key = {"study_id": study_id, "name": settings["name"]}
        if not Target.objects.filter(**key, answered=True).exists():
            Target.objects.update_or_create(
                **key, defaults={"settings": settings, "answered": done > 0}
            )


class Migration(migrations.Migration):
    """Format 1 kept these in the rows of jobs."""

    dependencies = [("overrefusal", "0002_drafts_and_targets"), ("jobs", "0002_name_the_steps")]

    operations = [migrations.RunPython(copy_drafts), migrations.RunPython(copy_targets)]
