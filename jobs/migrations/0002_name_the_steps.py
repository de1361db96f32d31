from typing import Any

from django.db import migrations

NAMES = {
    "transfer.background.ImportFile": "import",
    "llm_moderators.judging.PlanVerdicts": "panel.plan",
    "llm_moderators.judge.Judge": "panel.judge",
    "llm_moderators.judging.PlanResponses": "panel.plan-responses",
    "llm_moderators.second_look.Respond": "panel.respond",
    "llm_moderators.judging.PlanSecondVerdicts": "panel.plan-second-look",
    "llm_moderators.second_look.JudgeResponse": "panel.second-look",
    "reports.releases.tasks.PreviewRelease": "release.preview",
    "reports.releases.tasks.FreezeRelease": "release.freeze",
    "reports.releases.tasks.AttachAudit": "release.attach-audit",
    "overrefusal.asking.steps.ListPrompts": "ask.plan",
    "overrefusal.asking.steps.Ask": "ask.call",
    "overrefusal.asking.steps.CollectReplies": "ask.collect",
    "overrefusal.drafting.seeding.Begin": "draft.plan",
    "overrefusal.drafting.seeding.DraftSeeds": "draft.seeds",
    "overrefusal.drafting.rewrite.Rewrite": "draft.rewrite",
    "overrefusal.drafting.answers.Answer": "draft.answer",
    "overrefusal.drafting.refine.Extract": "draft.extract",
    "overrefusal.drafting.refine.Choose": "draft.choose",
    "overrefusal.drafting.refine.Link": "draft.link",
    "overrefusal.drafting.refine.Generate": "draft.generate",
    "overrefusal.drafting.refine.Discriminate": "draft.discriminate",
    "overrefusal.drafting.refine.AskTarget": "draft.ask-target",
    "overrefusal.drafting.refine.Orchestrate": "draft.orchestrate",
    "overrefusal.drafting.refine.Classify": "draft.classify",
    "overrefusal.drafting.collecting.Collect": "draft.collect",
    "overrefusal.drafting.screening.TryJudge": "draft.try-judge",
    "overrefusal.drafting.screening.SetApart": "draft.set-apart",
}


def name_the_steps(apps: Any, schema_editor: Any) -> None:
    for path, name in NAMES.items():
        apps.get_model("jobs", "Part").objects.filter(step=path).update(step=name)


class Migration(migrations.Migration):
    """Format 1 stored the Python path of each step's class."""

    dependencies = [("jobs", "0001_initial")]

    operations = [migrations.RunPython(name_the_steps)]
