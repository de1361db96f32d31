"""What stands between a member and the queue: consent, guidelines, pauses and caps."""

from dataclasses import dataclass
from enum import StrEnum

from django.db.models import QuerySet
from django.utils import timezone

from annotate.models import Label, Member, StudyState, Track


class StopReason(StrEnum):
    CONSENT = "consent"
    GUIDELINES = "guidelines"
    DECLINED = "declined"
    WITHDRAWN = "withdrawn"
    SCREENED_OUT = "screened_out"
    PAUSED = "paused"
    DAILY_CAP = "daily_cap"
    NOTHING_YET = "nothing_yet"
    FINISHED = "finished"


@dataclass(frozen=True)
class Stop:
    """StopReason a member gets no item."""

    why: StopReason
    reason: str


def stop_for(member: Member) -> Stop | None:
    study = member.study
    if member.withdrawn_at:
        return Stop(
            StopReason.WITHDRAWN, "You have withdrawn from this study. Thank you for your time."
        )
    if member.declined_at:
        return Stop(
            StopReason.DECLINED, "You chose not to take part. Thank you for considering it."
        )
    if member.practice_passed is False:
        return Stop(
            StopReason.SCREENED_OUT, "Your practice answers did not reach this study's pass mark."
        )
    if member.excluded or member.paused_for:
        return Stop(
            StopReason.PAUSED, "Your labelling is paused. The study's researcher can resume it."
        )
    if study.state != StudyState.OPEN:
        return Stop(
            StopReason.PAUSED, f"This study is {study.state}, so there is nothing to label."
        )
    if (study.content_warning or study.consent_text) and not member.consented_at:
        return Stop(StopReason.CONSENT, "Read the content warning and give your consent first.")
    if study.require_guidelines and not member.guidelines_read_at:
        return Stop(StopReason.GUIDELINES, "Read the guidelines first.")
    if study.labels_per_person and work_of(member).count() >= study.labels_per_person:
        return Stop(
            StopReason.FINISHED, "You have labelled all that this study asks of one person."
        )
    if (cap := daily_cap(member)) and labelled_today(member) >= cap:
        return Stop(
            StopReason.DAILY_CAP, f"You have reached today's limit of {cap:,}. Have a rest."
        )
    return None


def daily_cap(member: Member) -> int | None:
    return min(filter(None, [member.daily_cap, member.study.daily_cap]), default=None)


def work_of(member: Member) -> QuerySet[Label]:
    """One label for each item that the member has done here, practice apart."""
    return member.labels.filter(revision=1, imported=False).exclude(entry__track=Track.PRACTICE)


def labelled_today(member: Member) -> int:
    midnight = timezone.localtime().replace(hour=0, minute=0, second=0, microsecond=0)
    return work_of(member).filter(created_at__gte=midnight).count()
