"""The kinds of moderator that a study can run. A new one is a class, and a line in KINDS."""

from typing import Annotated, Any

from pydantic import RootModel, SerializeAsAny

from common.fields import class_from
from common.toml import validate
from llm_moderators.kinds.base import ModeratorSpec
from llm_moderators.kinds.chat import Chat
from llm_moderators.kinds.guards import LlamaGuard, Moderations
from llm_moderators.kinds.keywords import Keywords
from llm_moderators.kinds.learned import Learned

KINDS: dict[str, type[ModeratorSpec]] = {
    "chat": Chat,
    "llama-guard": LlamaGuard,
    "moderations": Moderations,
    "keywords": Keywords,
    "learned": Learned,
}
IMPORTED = "imported"  # Stored as the kind of verdicts from a file, which nothing here can run.
AnyModerator = Annotated[SerializeAsAny[ModeratorSpec], class_from(KINDS, "kind", "chat")]


def moderator_spec(settings: Any) -> ModeratorSpec:
    return validate(settings, RootModel[AnyModerator], source="The moderator").root
