"""What a learned moderator sees of a study: texts, others' votes, and people's answers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from adjudicate.validated import validated_answers
from annotate.models import Item, Study
from annotate.questions.base import Answers
from common.db import chunks
from common.errors import UserError, listing
from common.fields import listed
from common.text import fingerprint
from learning.classifier.features import Case
from llm_moderators.held_out import split_of
from llm_moderators.kinds.learned import Learned
from llm_moderators.models import Moderator
from llm_moderators.prompt_keys import DEVELOPMENT, prompt_key
from llm_moderators.verdicts import identity, moderators, verdict_rows

MOST_ITEMS = 10_000  # To train on. More add little, and would take minutes.


def vote_sources(study: Study, spec: Learned, also: Sequence[Moderator] = ()) -> list[Moderator]:
    """The moderators that it takes votes from. `also` are about to be the study's."""
    known = {one.name: one for one in [*moderators(study), *also]}
    usable = sorted(name for name, one in known.items() if not one.is_learned)
    for name in spec.votes:
        if name not in usable:
            # A learned one's verdicts on other items carry this item's answer back to it.
            why = "is learned too" if name in known else "is no moderator of this study"
            raise UserError(
                f'"{spec.title}" takes votes from "{name}", which {why}. '
                f"It can take them from: {listing(usable)}."
            )
    return [known[name] for name in sorted(spec.votes)]


def cases_of(study: Study, ids: Sequence[int], sources: Sequence[Moderator]) -> dict[int, Case]:
    """For up to a few thousand items, less those that a source has yet to be run on."""
    said = {(row.item_id, row.moderator): row for row in verdict_rows(study, sources, item_ids=ids)}
    keys, found = [question.key for question in study.rubric.with_options], {}
    rows = Item.objects.filter(pk__in=ids).order_by("number")
    for pk, prompt, response in rows.values_list("pk", "prompt", "response"):
        votes = []
        for source in sources:
            if not (row := said.get((pk, source.name))) and not source.is_imported:
                break
            answers = (row and row.answers) or {}
            given = [f"{key}={x}" for key in keys if key in answers for x in listed(answers[key])]
            votes += [f"{source.name}: {one}" for one in given or ["no answer"]]
        else:
            found[pk] = Case(prompt, response, tuple(votes))
    return found


@dataclass(frozen=True)
class TrainingData:
    ids: list[str]  # Those that users see.
    cases: list[Case]
    answers: list[Answers]
    part: str
    waiting: int  # Items that lack a source's verdict, and so are not here.

    @classmethod
    def of(cls, study: Study, sources: Sequence[Moderator]) -> Self:
        """The validated answers; under a hold-out, those of the development items alone."""
        split, keys = split_of(study), {question.key for question in study.rubric.with_options}
        validated = {
            one.item_id: {key: x for key, x in one.answers.items() if key in keys}
            for one in validated_answers(study)
            if keys & one.answers.keys()
        }
        rows: list[tuple[str, str, Case, Answers]] = []
        waiting = 0
        for ids in chunks(validated, 900):
            cases = cases_of(study, ids, sources)
            for pk, id, prompt in Item.objects.filter(pk__in=ids).values_list(
                "pk", "key", "prompt"
            ):
                if split and split.holds(prompt):
                    continue
                if pk in cases:
                    rows.append((prompt_key(prompt), id, cases[pk], validated[pk]))
                waiting += pk not in cases
        # The keys are hashes, so the first are a random choice, and the same in any database.
        rows = sorted(rows, key=lambda row: row[:2])[:MOST_ITEMS]
        return cls(
            [row[1] for row in rows],
            [row[2] for row in rows],
            [row[3] for row in rows],
            DEVELOPMENT if split else "",
            waiting,
        )

    def digest(self, sources: Iterable[Moderator]) -> str:
        votes = [case.votes for case in self.cases]
        versions = [one.digest or identity(one)[1] for one in sources]  # An import has no digest.
        return fingerprint([self.ids, self.answers, votes, versions])
