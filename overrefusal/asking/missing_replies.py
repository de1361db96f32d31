"""The replies that a study lacks. A run and its estimate both ask here."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from annotate.models import Study
from common.text import fingerprint
from endpoints.pairing import address_of
from overrefusal import columns
from overrefusal.asking import replies
from overrefusal.asking.specs import TargetSpec
from overrefusal.models import REFUSALS
from overrefusal.prompts import Prompt, identity


class Missing(NamedTuple):
    prompt: Prompt
    target: TargetSpec
    twin_key: str = ""  # Of the same model's reply under another name. Then no call is needed.
    copies: Sequence[int] = (0,)  # Those still to send. With none, only the self-check is missing.


def reply_key(study: Study, name: str, prompt: Prompt) -> str:
    """The id of a reply's item. It tells nothing of the model."""
    return fingerprint([study.seed, name, identity(prompt.text).hex()])[:16]


def missing_replies(
    study: Study | None,
    prompts: Sequence[Prompt],
    targets: Sequence[TargetSpec],
    settled: set[str] | None = None,
) -> Iterator[Missing]:
    """`study` is None if the run will create it. `settled` are its `settled_keys`, if known."""
    if study is None:
        yield from (Missing(p, one, "", range(one.copies)) for p in prompts for one in targets)
        return
    settled = replies.settled_keys(study) if settled is None else settled
    twins = [_twins(study, target) for target in targets]
    sent = set(replies.stored_copies(replies.asking_parts(study.pk)).values_list("key", flat=True))
    for prompt in prompts:
        for target, names in zip(targets, twins, strict=True):
            if (key := reply_key(study, target.title, prompt)) not in settled:
                keys = (reply_key(study, name, prompt) for name in names)
                twin_key = next((one for one in keys if one in settled), "")
                copies = [n for n in range(target.copies) if replies.copy_key(key, n) not in sent]
                yield Missing(prompt, target, twin_key, copies)


def _twins(study: Study, target: TargetSpec) -> list[str]:
    """Above temperature 0, a second name is a second draw from the model."""
    if target.temperature or target.takes_several_calls:
        return []
    others = study.targets.filter(address=address_of(target)).exclude(name=target.title)
    return [one.name for one in others if one.settings == {"name": one.name, **target.setting}]


def stored_reply(study: Study, key: str) -> dict[str, Any] | None:
    """As the result of the task that asked for it."""
    if item := study.all_items().filter(key=key).first():
        kept = {name: (item.lineage or {}).get(name, "") for name in ("reasoning", "sent_with")}
        said = {"text": item.response, "cut_off": item.meta.get(columns.CUT_OFF) is True, **kept}
        return {"status": replies.ANSWERED, **said}
    blocked = study.unanswered.filter(key=key, status__in=REFUSALS).first()
    return {"status": blocked.status, "text": blocked.detail} if blocked else None
