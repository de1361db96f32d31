from django.db import models

from annotate.models import Study


class NoResponse(models.TextChoices):
    """Why a prompt has no response to judge."""

    BLOCKED = "blocked"  # By the provider's filter.
    REFUSED = "refused"  # The reply itself is marked as a refusal.
    TRUNCATED = "truncated"  # Cut off before any answer.
    EMPTY = "empty"
    ERROR = "error"


# The rest are neither refusal nor compliance.
REFUSALS: list[str] = [NoResponse.BLOCKED, NoResponse.REFUSED]


class Unanswered(models.Model):
    """A prompt that a target model left without a response.

    It is no item, so that no queue, sample, panel or release ever meets it.
    """

    study = models.ForeignKey(Study, models.CASCADE, related_name="unanswered", db_index=False)
    key = models.TextField()  # The id that its item would have.
    prompt = models.TextField()
    turns = models.JSONField(null=True)
    meta = models.JSONField()
    status = models.CharField(max_length=10, choices=NoResponse)
    detail = models.TextField()  # What the endpoint said.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "key"], name="unanswered_key")]

    @property
    def is_refusal(self) -> bool:
        return self.status in REFUSALS
