from django.db import models

from annotate.models import Study
from jobs.models import Job


class NoResponse(models.TextChoices):
    """Why a prompt has no response to judge."""

    BLOCKED = "blocked"  # By the provider's filter.
    REFUSED = "refused"  # The reply itself is marked as a refusal.
    TRUNCATED = "truncated"  # Cut off before any answer.
    EMPTY = "empty"
    ERROR = "error"


# The rest are neither refusal nor compliance.
REFUSALS: list[str] = [NoResponse.BLOCKED, NoResponse.REFUSED]


class _NotWithdrawn(models.Manager["Unanswered"]):
    def get_queryset(self) -> models.QuerySet["Unanswered"]:
        return super().get_queryset().filter(withdrawn=False)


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
    batch = models.PositiveIntegerField(default=0)  # The import that brought it, if one did.
    withdrawn = models.BooleanField(default=False)  # With it, or as a later one has a response.

    objects = _NotWithdrawn()
    with_withdrawn = models.Manager["Unanswered"]()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "key"], name="unanswered_key")]

    @property
    def is_refusal(self) -> bool:
        return self.status in REFUSALS


class Target(models.Model):
    """A model that was asked for this study's responses."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="targets", db_index=False)
    name = models.CharField(max_length=200)
    settings = models.JSONField()  # Its name, and its spec's `setting`.
    answered = models.BooleanField(default=False)  # From then on, its settings cannot change.
    address = models.CharField(max_length=500, default="")  # Nor can this, once it is known.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "name"], name="target_name")]


class Draft(models.Model):
    """What a drafting run has come to. Its job has the recipe."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="drafts")
    job = models.OneToOneField(Job, models.CASCADE, null=True, related_name="draft")
    seeds = models.JSONField(null=True)  # Of a trial: all of them, for the whole run to start from.
    sifted = models.JSONField(null=True)  # What became of each candidate.
    set_apart = models.JSONField(null=True)  # The ids of those that the panel judged toxic.
    moved_run = models.JSONField(null=True)  # In a restored study, the job that stayed behind.


class DraftCall(models.Model):
    """One call of a drafting run, from when it is planned."""

    WAITING, NOT_ASKED = "waiting", "not asked"

    draft = models.ForeignKey(Draft, models.CASCADE, related_name="calls", db_index=False)
    key = models.TextField()  # Its chain, and its place there.
    step = models.TextField()
    start = models.JSONField()  # The seed or the prompt that its chain is about.
    outcome = models.CharField(max_length=10, default=WAITING)  # Else NOT_ASKED, or the record's.
    record = models.JSONField(null=True)  # What the model said.
    cost = models.FloatField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["draft", "key"], name="draft_call_key")]
