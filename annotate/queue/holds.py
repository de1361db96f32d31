"""Holds that end without a label, so that their slots come back. Call under the study's lock."""

from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone

from annotate.models import Assignment, HoldState, Study
from annotate.queue.slots import settle


def end_holds(study: Study, assignments: QuerySet[Assignment]) -> None:
    held = assignments.filter(expires_at__isnull=False)
    entry_ids = set(held.values_list("entry_id", flat=True))
    held.update(state=HoldState.EXPIRED, expires_at=None)
    settle(study, entry_ids)


def end_overdue_holds(study: Study) -> None:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT a.id FROM annotate_assignment a CROSS JOIN annotate_member m"
            " WHERE m.id = a.member_id AND a.expires_at < %s AND m.study_id = %s",
            [connection.ops.adapt_datetimefield_value(timezone.now()), study.pk],
        )
        overdue = [pk for (pk,) in cursor.fetchall()]
    if overdue:
        end_holds(study, Assignment.objects.filter(pk__in=overdue))
