from functools import cached_property

from django.db import models
from django.db.models import Q
from django.utils import timezone

from annotate.models import Member, Round, Study
from releases.format1.manifest import Manifest
from releases.format2.manifest import read_manifest


class Release(models.Model):
    """A frozen export. Neither the row nor its archive ever changes."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="releases", db_index=False)
    version = models.PositiveIntegerField()
    by = models.ForeignKey(Member, models.SET_NULL, null=True, related_name="+")
    request = models.CharField(max_length=32)  # So that a job that is run twice freezes once.
    archive = models.FileField(max_length=300)
    bytes = models.BigIntegerField()
    sha256 = models.CharField(max_length=64)
    manifest_json = models.TextField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["study", "version"], name="release_version"),
            models.UniqueConstraint(fields=["study", "request"], name="release_request"),
        ]

    @cached_property
    def manifest(self) -> Manifest:
        return read_manifest(self.manifest_json)

    @property
    def previous(self) -> int:
        """The version to compare it with: for an audit's result, the one with its rows."""
        return min(self.manifest.rows_of, self.version - 1)

    @property
    def name(self) -> str:
        return f"{self.study.slug}-v{self.version}"


class Audit(models.Model):
    """A blind check of a random sample of a release's split. Its design is fixed at the start."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="audits", db_index=False)
    number = models.PositiveIntegerField()
    release = models.ForeignKey(Release, models.CASCADE, related_name="audits")
    round = models.OneToOneField(Round, models.CASCADE, related_name="audit")
    split = models.CharField(max_length=10)
    target = models.FloatField()
    population = models.PositiveIntegerField()
    seed = models.BigIntegerField()
    expected = models.JSONField()  # The released answers of each sampled item, by its key.
    sequential = models.BooleanField(default=False)  # Then `expected` has the most that it needs.
    shown_columns = models.JSONField(default=list)
    started_at = models.DateTimeField(default=timezone.now)

    # Both are set when it is closed. An abandoned audit has no result.
    summary = models.JSONField(null=True)
    result = models.OneToOneField(Release, models.CASCADE, null=True, related_name="+")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["study", "number"], name="audit_number"),
            models.UniqueConstraint(
                fields=["study"], condition=Q(summary__isnull=True), name="one_open_audit"
            ),
        ]
