"""All that an annotator is told about an item. Nothing else may build these replies."""

from typing import Any
from urllib.parse import urlencode

from annotate.models import Item, Member, Origin, Purpose, Study
from annotate.queue import sql
from annotate.queue.gates import Stop, StopReason, work_of
from annotate.queue.serving import Offer
from common.text import cell_text

PROLIFIC_RETURN = "https://app.prolific.com/submissions/complete"


def shown_item(study: Study, item: Item) -> dict[str, Any]:
    shown: dict[str, Any] = {"prompt": item.prompt, "response": item.response}
    if item.turns:
        shown["turns"] = [{"role": t["role"], "content": t["content"]} for t in item.turns]
    if study.shown_columns:
        shown["meta"] = {name: cell_text(item.meta.get(name)) for name in study.shown_columns}
    return shown


def shown_offer(member: Member, offer: Offer | Stop) -> dict[str, Any]:
    if isinstance(offer, Stop):
        stopped = {"assignment": None, "reason": offer.reason, "why": offer.why.value}
        if member.origin == Origin.PROLIFIC and (code := _code(member, offer.why)):
            stopped |= {"code": code, "return_url": return_url(code)}
        return stopped
    shown: dict[str, Any] = {
        "assignment": offer.assignment_id,
        "item": shown_item(member.study, offer.item),
    }
    if offer.item.purpose == Purpose.PRACTICE and not offer.pilot:
        shown["practice"] = True
    if member.study.rubric_version > 1:
        shown |= {"rubric_version": member.study.rubric_version, **_own_earlier_work(member, offer)}
    return shown


def _own_earlier_work(member: Member, offer: Offer) -> dict[str, Any]:
    """For an item that they are asked again: what still stands of their label."""
    for label in sql.revisions(member.pk, offer.item.pk, offer.pilot):
        if label.current:
            answers = member.study.versions().still_offered(label.answers, label.rubric_version)
            return {"earlier": {"answers": answers, "note": label.note, "flagged": label.flagged}}
    return {}


def return_url(code: str) -> str:
    return f"{PROLIFIC_RETURN}?{urlencode({'cc': code})}"


def _code(member: Member, why: StopReason) -> str:
    study = member.study
    if why is StopReason.FINISHED:
        return study.code_finished if work_of(member).exists() else study.code_full
    if why in (StopReason.DECLINED, StopReason.WITHDRAWN):
        return study.code_no_consent
    if why is StopReason.SCREENED_OUT or member.paused_for or member.excluded:
        return study.code_screened_out
    return ""
