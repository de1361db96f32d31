"""What stands between a member and the queue: consent, guidelines, pauses and caps."""

from dataclasses import dataclass
from enum import StrEnum

from django.db.models import Q, QuerySet
from django.utils import timezone

from annotate.models import Label, Member, StudyState, Track

# Neither a correction, which is not timed, nor a label from a file or adopted from a pilot.
FRESH_WORK = (Q(revision=1) | Q(seconds__isnull=False)) & Q(imported=False, batch=0)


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
    """Why a member gets no item."""

    why: StopReason
    reason: str


def stop_for(member: Member) -> Stop | None:
    study = member.study
    if member.withdrawn_at:
        why, text = "withdrawn", "You have withdrawn from this study. Thank you for your time."
    elif member.declined_at:
        why, text = "declined", "You chose not to take part. Thank you for considering it."
    elif member.practice_passed is False:
        why, text = "screened_out", "Your practice answers did not reach this study's pass mark."
    elif member.excluded or member.paused_for:
        why, text = "paused", "Your labelling is paused. The study's researcher can resume it."
    elif study.state != StudyState.OPEN:
        why, text = "paused", f"This study is {study.state}, so there is nothing to label."
    elif (study.content_warning or study.consent_text) and not member.consented_at:
        why, text = "consent", "Read the content warning and give your consent first."
    elif study.require_guidelines and not member.guidelines_read_at:
        why, text = "guidelines", "Read the guidelines first."
    elif study.labels_per_person and work_of(member).count() >= study.labels_per_person:
        why, text = "finished", "You have labelled all that this study asks of one person."
    elif (cap := daily_cap(member)) and labelled_today(member) >= cap:
        why, text = "daily_cap", f"You have reached today's limit of {cap:,}. Have a rest."
    else:
        return None
    return Stop(StopReason(why), text)


def daily_cap(member: Member) -> int | None:
    return min(filter(None, [member.daily_cap, member.study.daily_cap]), default=None)


def work_of(member: Member) -> QuerySet[Label]:
    """One label for each time that the member has done an item here, practice apart."""
    return member.labels.filter(FRESH_WORK).exclude(entry__track=Track.PRACTICE)


def labelled_today(member: Member) -> int:
    midnight = timezone.localtime().replace(hour=0, minute=0, second=0, microsecond=0)
    return work_of(member).filter(created_at__gte=midnight).count()
