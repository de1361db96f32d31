"""How far each moderator has come, for the page, the API and the command."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from django.db.models import Count

from annotate.models import Item
from endpoints.replies import Status
from llm_moderators.models import Moderator
from llm_moderators.verdicts import first_verdicts


@dataclass
class VerdictCounts:
    moderator: Moderator
    statuses: Counter[str]
    rubric_versions: Counter[int]  # How many of its verdicts answered each.

    @property
    def answered(self) -> int:
        return self.statuses[Status.OK]

    @property
    def judged(self) -> int:
        return self.statuses.total()

    @property
    def failures(self) -> str:
        """ "2 unparsed, 1 blocked"."""
        counts = self.statuses.most_common()
        return ", ".join(f"{n:,} {status}" for status, n in counts if status != Status.OK)


def verdict_counts(judges: list[Moderator]) -> list[VerdictCounts]:
    counts: dict[int, Counter[str]] = defaultdict(Counter)
    versions: dict[int, Counter[int]] = defaultdict(Counter)
    withdrawn = Item.objects.filter(study__in={judge.study_id for judge in judges}, withdrawn=True)
    verdicts = first_verdicts(judges).exclude(item__in=withdrawn)
    grouped = verdicts.values_list("moderator_id", "status", "rubric_version").annotate(Count("pk"))
    for moderator_id, status, version, count in grouped:
        counts[moderator_id][status] += count
        versions[moderator_id][version] += count
    return [VerdictCounts(judge, counts[judge.pk], versions[judge.pk]) for judge in judges]
