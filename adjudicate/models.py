from django.db import models
from django.db.models import Q
from django.utils import timezone

from annotate.models import Item, Member, Study


class Ruling(models.Model):
    """One revision of an adjudicator's answers for an item. Only `current` ever changes."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="rulings")
    item = models.ForeignKey(Item, models.CASCADE, related_name="rulings", db_index=False)
    member = models.ForeignKey(Member, models.CASCADE, null=True, related_name="rulings")
    revision = models.PositiveIntegerField(default=1)
    rubric_version = models.PositiveIntegerField(default=1)
    batch = models.PositiveIntegerField(default=0)  # The number of its import, if it came by one.
    current = models.BooleanField(default=True)
    imported = models.BooleanField(default=False)
    # An imported ruling may cover only some questions. With none, this takes the ruling back.
    answers = models.JSONField()
    reason = models.TextField(default="")
    fingerprint = models.CharField(max_length=16, default="")  # Of the labels that were ruled on.
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["item", "revision"], name="ruling_revision"),
            models.UniqueConstraint(
                fields=["item"], condition=Q(current=True), name="one_current_ruling"
            ),
        ]


class Claim(models.Model):
    """The dispute that an adjudicator has open, so that others are sent elsewhere for a while."""

    member = models.OneToOneField(Member, models.CASCADE, related_name="claim")
    item = models.ForeignKey(Item, models.CASCADE, related_name="+")
    at = models.DateTimeField(default=timezone.now)
