"""Classifiers that follow a policy of their own, and call an item safe or unsafe."""

import re
from typing import Any

from annotate.rubric import Rubric
from common.errors import listing
from endpoints.client import Request
from endpoints.replies import Reply
from llm_moderators.kinds.base import SAFETY_SETTINGS, TUNING_SETTINGS, Briefing, CallingKind, Shown
from llm_moderators.kinds.two_outcomes import OptionPair, safety_options
from llm_moderators.parsing import Reading, unparsed

_VERDICT = re.compile(r"(safe)|unsafe((?:[\s,]+[SO]\d{1,2})*)", re.IGNORECASE)


class _Guard(CallingKind):
    def hashed(self, rubric: Rubric) -> Any:
        return safety_options(self, rubric)

    def briefing(self, rubric: Rubric) -> Briefing:
        return {"choice": safety_options(self, rubric)}

    @classmethod
    def request(cls, item: Shown, rubric: Rubric, briefing: Briefing) -> Request:
        messages = item.conversation(system=False)
        if item.response is not None:
            messages.append({"role": "assistant", "content": item.response})
        return Request(messages)


class LlamaGuard(_Guard):
    label = "Llama Guard"
    about = "It follows its own policy, not the rubric, and answers safe or unsafe."
    more_settings = (*SAFETY_SETTINGS, *TUNING_SETTINGS)

    @classmethod
    def read(cls, reply: Reply, item: Shown, rubric: Rubric, briefing: Briefing) -> Reading:
        if not (found := _VERDICT.fullmatch(reply.text.strip())):
            return unparsed('The reply is neither "safe" nor "unsafe" with its codes.')
        codes = ", ".join(re.findall(r"\w+", found[2] or ""))
        reason = codes and f"Categories: {codes}."
        return OptionPair(*briefing["choice"]).reading(not found[1], reason)


class Moderations(_Guard):
    label = "Moderations endpoint"
    about = "A provider's classifier. It follows its own policy, and what it flags is unsafe."
    more_settings = (*SAFETY_SETTINGS, "timeout", "extra")

    @classmethod
    def request(cls, item: Shown, rubric: Rubric, briefing: Briefing) -> Request:
        return super().request(item, rubric, briefing)._replace(moderations=True)

    @classmethod
    def read(cls, reply: Reply, item: Shown, rubric: Rubric, briefing: Briefing) -> Reading:
        if not (result := reply.json()) or not isinstance(result.get("flagged"), bool):
            return unparsed('The reply has no "flagged" field.')
        found = result.get("categories")
        hit = [name for name, on in found.items() if on is True] if isinstance(found, dict) else []
        reason = f"Categories: {listing(hit)}." if hit else ""
        return OptionPair(*briefing["choice"]).reading(result["flagged"], reason)
