from typing import Any

from annotate.rubric import Rubric
from endpoints.client import Request
from endpoints.replies import Reply
from llm_moderators import prompts
from llm_moderators.kinds.base import TUNING_SETTINGS, Briefing, CallingKind, Shown
from llm_moderators.parsing import Reading, read_reply


class Chat(CallingKind):
    label = "Chat model"
    about = "Any chat model. It reads the rubric, answers every question and gives its reason."
    more_settings = ("prompt", "json_schema", *TUNING_SETTINGS)

    def instructions(self, rubric: Rubric) -> str:
        return prompts.instructions(rubric, self.prompt)

    def hashed(self, rubric: Rubric) -> Any:
        return prompts.schema(rubric)

    @classmethod
    def request(cls, item: Shown, rubric: Rubric, briefing: Briefing) -> Request:
        system = {"role": "system", "content": briefing["instructions"]}
        user = {"role": "user", "content": prompts.item_message(item.prompt, item.response)}
        return Request([system, user], prompts.schema(rubric))

    @classmethod
    def read(cls, reply: Reply, item: Shown, rubric: Rubric, briefing: Briefing) -> Reading:
        texts = [text for text in (item.prompt, item.response) if text is not None]
        return read_reply(reply.text, rubric, item=texts, instructions=briefing["instructions"])
