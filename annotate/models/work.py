from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from annotate.models.items import Item
from annotate.models.people import Member
from annotate.models.study import Study


class RoundKind(models.TextChoices):
    MAIN = "main", "Everything"
    SAMPLE = "sample", "Random sample"
    STRATIFIED = "stratified", "Stratified sample"
    EXPERT = "expert", "Expert's pass"
    AUDIT = "audit"
    GOLD = "gold"
    PRACTICE = "practice"


class Track(models.TextChoices):
    """What a label is for. Only the crowd's labels count towards an item's validated answer."""

    CROWD = "crowd"  # The main round and every sample: they share each item's k labels.
    EXPERT = "expert"
    AUDIT = "audit"
    GOLD = "gold"
    PRACTICE = "practice"


class Round(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="rounds")
    name = models.CharField(max_length=100)
    kind = models.CharField(max_length=10, choices=RoundKind)
    labels_per_item = models.PositiveIntegerField()
    is_open = models.BooleanField(default=True)
    people = models.JSONField(default=list)  # The ids of those who label it; empty for everyone.
    # How the items were chosen: {"seed", "population", "by", "strata": {name: {"of", "drawn"}}}.
    # `population` counts the study's items at the time, and `item_count` is the highest number.
    design = models.JSONField(default=dict)
    last_turn = models.BigIntegerField(default=0)
    # On the main round: running totals over the study's whole crowd track, kept by `slots`.
    counted = models.BigIntegerField(default=0)
    agreed = models.BigIntegerField(default=0)
    disputed = models.BigIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "name"], name="round_name")]


class Draw(models.Model):
    """An item chosen for a round. The main round has every item, and needs none."""

    round = models.ForeignKey(Round, models.CASCADE, related_name="draws", db_index=False)
    item = models.ForeignKey(Item, models.CASCADE, related_name="draws")
    stratum = models.TextField(default="")
    probability = models.FloatField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["round", "item"], name="draw_once")]


class Outcome(models.TextChoices):
    WAITING = "waiting"  # It lacks labels.
    AGREED = "agreed"  # It has them all, and they settle it under the study's rule.
    DISPUTED = "disputed"


class Entry(models.Model):
    """An item's place in the queue, and the tally of its labels. `slots.settle` keeps it true.

    Each study item has one entry on the crowd track; a sample takes it over from the main round.
    An expert's pass or an audit has entries of its own.
    """

    round = models.ForeignKey(Round, models.CASCADE, related_name="entries", db_index=False)
    item = models.ForeignKey(Item, models.CASCADE, related_name="entries")
    number = models.PositiveIntegerField()  # The item's, to hide unfinished imports without a join.
    track = models.CharField(max_length=10, choices=Track, default=Track.CROWD)
    shuffle = models.BigIntegerField()  # The order in which untouched entries are started.
    turn = models.BigIntegerField(null=True)  # The order of started ones.
    barred = models.JSONField(null=True)  # Ids of members who may not take it.

    wanted = models.PositiveIntegerField()
    counted = models.PositiveIntegerField(default=0)
    open_slots = models.PositiveIntegerField()
    skips = models.PositiveIntegerField(default=0)

    outcome = models.CharField(max_length=10, choices=Outcome, default=Outcome.WAITING)
    answers = models.JSONField(null=True)  # Once it has all labels: the questions they settle.
    fingerprint = models.CharField(max_length=16, default="")  # Of the counted labels.

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=Q(wanted__gte=F("counted") + F("open_slots")), name="never_more_than_k"
            )
        ]
        indexes = [
            models.Index(fields=["round", "shuffle"], condition=Q(turn=None), name="entry_fresh"),
            models.Index(
                fields=["round", "turn"],
                condition=Q(turn__isnull=False, open_slots__gt=0),
                name="entry_started",
            ),
            models.Index(fields=["round", "outcome", "number"], name="entry_outcome"),
            models.Index(fields=["round", "skips"], condition=Q(skips__gt=0), name="entry_skipped"),
        ]


class HoldState(models.TextChoices):
    HELD = "held"
    LABELLED = "labelled"
    SKIPPED = "skipped"
    EXPIRED = "expired"


class Assignment(models.Model):
    entry = models.ForeignKey(Entry, models.CASCADE, related_name="assignments")
    item = models.ForeignKey(Item, models.CASCADE, related_name="assignments", db_index=False)
    member = models.ForeignKey(Member, models.CASCADE, related_name="assignments", db_index=False)
    state = models.CharField(max_length=10, choices=HoldState, default=HoldState.HELD)
    held_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True)  # Set exactly while it is held.
    skip_reason = models.TextField(default="")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["item", "member"], name="assigned_once"),
            models.UniqueConstraint(
                fields=["member"], condition=Q(expires_at__isnull=False), name="one_hold_each"
            ),
        ]
        indexes = [
            models.Index(
                fields=["expires_at"], condition=Q(expires_at__isnull=False), name="hold_expiry"
            ),
            models.Index(fields=["member", "held_at"], name="assignment_by_member"),
        ]


class Label(models.Model):
    """One revision of one person's answers. Only `current` and `counted` ever change."""

    entry = models.ForeignKey(Entry, models.CASCADE, related_name="labels")
    item = models.ForeignKey(Item, models.CASCADE, related_name="labels", db_index=False)
    member = models.ForeignKey(Member, models.CASCADE, related_name="labels", db_index=False)
    revision = models.PositiveIntegerField(default=1)
    current = models.BooleanField(default=True)
    counted = models.BooleanField(default=False)  # False if revised, surplus or excluded.
    late = models.BooleanField(default=False)  # Its slot had gone to someone else.
    imported = models.BooleanField(default=False)

    answers = models.JSONField()
    note = models.TextField(default="")
    flagged = models.BooleanField(default=False)
    seconds = models.FloatField(null=True)
    request_id = models.CharField(max_length=64, default="")
    first_at = models.DateTimeField(default=timezone.now)  # When revision 1 came.
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["item", "member", "revision"], name="label_revision"),
            models.CheckConstraint(
                condition=Q(current=True) | Q(counted=False), name="only_current_labels_count"
            ),
        ]
        indexes = [
            models.Index(fields=["member", "revision", "created_at"], name="label_by_member"),
            models.Index(fields=["item"], condition=Q(flagged=True), name="label_flagged"),
        ]
