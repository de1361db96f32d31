from django.db import models

from llm_moderators.models import Moderator


class Fit(models.Model):
    """What one version of a learned moderator saw, and what it learned."""

    moderator = models.OneToOneField(Moderator, models.CASCADE, related_name="fit")
    trained_in = models.TextField()  # The study's short name at the time.
    part = models.CharField(max_length=20, default="")  # "development" under a hold-out.
    answers = models.JSONField()  # The validated answers, by the id that users see of each item.
    classifier = models.JSONField()  # `Classifier.as_data`: terms and numbers, and never code.
