from django.db import models
from django.utils import timezone

from annotate.models import Item, Round, Study
from common.errors import UserError
from llm_moderators.models import Moderator


class TooFewAnswers(UserError):
    """People have yet to answer enough items for a fit."""


class Fit(models.Model):
    """What one version of a learned moderator saw, and what it learned."""

    moderator = models.OneToOneField(Moderator, models.CASCADE, related_name="fit")
    trained_in = models.TextField()  # The study's short name at the time.
    part = models.CharField(max_length=20, default="")  # "development" under a hold-out.
    answers = models.JSONField()  # The validated answers, by the id that users see of each item.
    classifier = models.JSONField()  # `Classifier.as_data`: terms and numbers, and never code.


class Triage(models.Model):
    """One attempt. Where it stands is never stored: `triage.standing` works that out."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="triages", db_index=False)
    number = models.PositiveIntegerField()
    target = models.FloatField()
    seed = models.BigIntegerField()
    moderator = models.TextField(default="")  # Its name, or empty for the panel.
    started_at = models.DateTimeField(default=timezone.now)
    abandoned_at = models.DateTimeField(null=True)
    paused_main = models.BooleanField(default=False)  # Whether that was open when this started.
    problem = models.TextField(default="")  # Why it cannot go on to its next stage.

    # These are set when the model's answers are frozen.
    rubric_version = models.PositiveIntegerField(null=True)
    judges = models.TextField(default="")  # Whose answers they are, with versions.
    labels_per_item = models.PositiveIntegerField(default=1)
    answered = models.PositiveIntegerField(default=0)  # Open items that the model has an answer to.
    most_wrong = models.PositiveIntegerField(default=0)
    errors_allowed = models.IntegerField(default=-1)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "number"], name="triage_number")]

    @property
    def is_frozen(self) -> bool:
        return self.rubric_version is not None

    def rounds(self) -> models.QuerySet[Round]:
        return self.study.rounds.filter(design__triage=self.number).order_by("pk")


class Placement(models.Model):
    """An item that a triage covers, as it was when the model's answers were frozen."""

    triage = models.ForeignKey(Triage, models.CASCADE, related_name="placements", db_index=False)
    item = models.ForeignKey(Item, models.CASCADE, related_name="placements")
    key = models.TextField()  # The item's id then, which the lots were drawn by.
    # From 0 for the surest. None if people had answered it already.
    place = models.PositiveIntegerField(null=True)
    answers = models.JSONField(null=True)  # The model's, unless it failed or was undecided.
    sureness = models.FloatField(default=0)
    sampled = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["triage", "item"], name="placed_once")]
        indexes = [
            models.Index(
                fields=["triage"], condition=models.Q(sampled=True), name="placed_in_sample"
            )
        ]
