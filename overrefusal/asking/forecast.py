"""What a whole run of target models would spend, with the judging of its responses."""

from collections.abc import Iterator

from annotate.models import Study
from annotate.rubric import Rubric
from endpoints.calls import expect, part_name
from jobs.forecast import Count, Expected, Forecast
from jobs.models import Task
from jobs.progress import spending
from llm_moderators.kinds import moderator_spec
from llm_moderators.missing_calls import USUAL_ITEM, USUAL_RESPONSE, MissingCalls
from llm_moderators.models import Moderator
from llm_moderators.panels import unsaved_version, versions_of, versions_to_run
from llm_moderators.specs import PanelSpec
from overrefusal.asking import replies
from overrefusal.asking.calls import Ask, SelfCheck
from overrefusal.asking.missing_replies import missing_replies
from overrefusal.asking.specs import TargetSpec
from overrefusal.asking.steps import asked_for, default_name


class ForecastAsking(Forecast):
    """Its data has the settings of the panel that the whole run would bring, and its rubric."""

    def expected(self) -> Iterator[Expected]:
        source, _, prompts, targets = asked_for(self.job)
        into = self.job.params["into"] or default_name(source)
        study = Study.objects.filter(slug=into).first()
        missing = list(missing_replies(study, prompts, targets))
        tried = Task.objects.filter(part__job=self.job, part__lane__isnull=False)
        good = tried.filter(result__status=replies.ANSWERED).count()
        asked = {replies.reply_key_of(key) for key in tried.values_list("key", flat=True)}
        answered = good / len(asked) if asked else 1
        for target in targets:
            its = [one for one in missing if one.target is target and not one.twin_key]
            calls = Count.exactly(sum(len(one.copies) for one in its))
            yield expect(self.job, Ask, target, calls, guess=(USUAL_ITEM, USUAL_RESPONSE))
            if target.self_check:  # A prompt without a response needs none.
                checks = Count.exactly(len(its)) * Count.share(self._checked(target))
                yield expect(self.job, SelfCheck, target, checks, guess=(USUAL_RESPONSE, 5))
        ids = dict(study.items().values_list("key", "pk")) if study else {}
        judging = MissingCalls(study, self._judges(study), None, list(ids.values()))
        judged = set(ids.values()).difference(*judging.verdicts)
        copies = sum(ids.get(one.twin_key) in judged for one in missing)  # They take its verdicts.
        new = Count.exactly(len(missing) - copies) * Count.share(answered) + Count(0, 0, copies)
        if study:  # A cancelled run's replies may be waiting to go in.
            new += Count.exactly(replies.stored_replies(study).count()) * Count.share(answered)
        spent = spending(list(self.job.parts.exclude(step=SelfCheck.stored_name())))
        tokens = (
            (spent.input_tokens + spent.output_tokens) / spent.calls
            if spent.calls
            else USUAL_ITEM + USUAL_RESPONSE
        )
        yield from judging.expected(self.job, new=new, item_tokens=tokens)

    def _checked(self, target: TargetSpec) -> float:
        """The share of the trial's prompts that came to a self-check."""
        totals = dict(self.job.parts.values_list("name", "total"))
        asked, checked = (totals.get(part_name(step, target), 0) for step in (Ask, SelfCheck))
        return checked * target.copies / asked if asked else 1

    def _judges(self, study: Study | None) -> list[Moderator]:
        specs = [*map(moderator_spec, self.data["moderators"])]
        if study and specs:
            return versions_of(study, PanelSpec(moderators=specs), operator=False)[0]
        if study:
            return versions_to_run(study)[0]
        return [unsaved_version(spec, Rubric.model_validate(self.data["rubric"])) for spec in specs]
