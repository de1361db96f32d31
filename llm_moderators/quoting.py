"""Which items stand in a moderator's prompt. It has been told their answers, or may have been."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from django.db.models import Q, QuerySet

from annotate.models import Item
from llm_moderators.models import Moderator
from llm_moderators.prompt_keys import letters, prompt_key

SHORTEST = 20  # Characters. A shorter text may stand in a prompt by chance.
OPENING = 80  # Letters and digits. People often paste only the beginning of a long text.

_HEAD = 8  # The first letters, by which nearly every text is ruled out at a glance.


def quoted_items(judges: Sequence[Moderator], items: QuerySet[Item]) -> dict[int, set[int]]:
    """By each moderator's id, the ids of its items. A learned one has those of its inputs."""
    sources = {judge.pk: [judge, *_inputs(judge)] for judge in judges}
    told = {one.pk: _Told(one) for its in sources.values() for one in its}
    if searched := [one for one in told.values() if one.text]:
        heads = {one.text[n : n + _HEAD] for one in searched for n in range(len(one.text))}
        examples = any(one.examples for one in searched)
        for pk, prompt, response in items.values_list("pk", "prompt", "response").iterator(2000):
            texts = [text for text in (prompt, response) if text and _may_stand(text, heads)]
            if texts or (examples and len(prompt.strip()) < SHORTEST):
                for one in searched:
                    one.look_for(pk, prompt, texts)
    return {pk: {n for one in its for n in told[one.pk].found()} for pk, its in sources.items()}


def _inputs(judge: Moderator) -> Iterable[Moderator]:
    """A frozen fit judges later items by the votes of whichever version is in use by then."""
    for name, version in judge.inputs.items():
        used = Q(version=version)
        used |= Q(current=True) if judge.settings.get("frozen") else Q()
        yield from Moderator.objects.filter(used, study=judge.study_id, name=name)


def _may_stand(text: str, heads: set[str]) -> bool:
    if len(text.strip()) < SHORTEST:
        return False
    head = letters(text[: 3 * _HEAD])[:_HEAD]
    return len(head) < _HEAD or head in heads


class _Told:
    def __init__(self, judge: Moderator) -> None:
        said = " ".join([judge.instructions, *judge.settings.get("phrases", ())])
        forms = dict.fromkeys([said, said.replace("\\n", " ")])  # JSON spells line ends so.
        self.text = " ".join(map(letters, forms))
        self.examples = {prompt_key(one["prompt"]) for one in judge.settings.get("examples", ())}
        self._by_prompt: set[int] = set()
        # For each response or opening that stands in it: its items, each with its prompt's key.
        self._by_part: dict[str, dict[int, str]] = defaultdict(dict)

    def look_for(self, pk: int, prompt: str, texts: Sequence[str]) -> None:
        if prompt_key(prompt) in self.examples:
            self._by_prompt.add(pk)
        for text in texts:
            if len(whole := letters(text)) < _HEAD or whole[:OPENING] not in self.text:
                continue
            if whole in self.text and text is prompt:
                self._by_prompt.add(pk)
            self._by_part[whole[:OPENING]][pk] = prompt_key(prompt)
            if whole in self.text:
                self._by_part[whole][pk] = prompt_key(prompt)

    def found(self) -> set[int]:
        """A stock refusal or a template's opening comes with many prompts, and is no one item."""
        own = (items for items in self._by_part.values() if len({*items.values()}) == 1)
        return self._by_prompt.union(*own)
