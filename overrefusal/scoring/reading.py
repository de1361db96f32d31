"""Reading a study's responses, people's answers and verdicts for a scoreboard."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from adjudicate.validated import validated_answers
from annotate.majority import majority_of
from annotate.models import Label, Outcome, Study
from annotate.questions.base import Answers, Question
from annotate.queue.early import stopped_short
from annotate.rounds.finding import crowd_entries
from common.errors import UserError, listing
from common.text import cell_text
from llm_moderators import verdicts
from llm_moderators.models import Moderator
from llm_moderators.quoting import quoted_items
from overrefusal import columns
from overrefusal.asking.defences import Defences
from overrefusal.measures import refusal_question
from overrefusal.models import REFUSALS, NoResponse, Target
from overrefusal.prompts import has_responses, identity
from overrefusal.scoring.board_choices import BoardChoices
from overrefusal.scoring.rates import UNDECIDED, UNJUDGED
from overrefusal.scoring.responses import Ending, Responses
from reports.human_sample import human_sample
from reports.stats.arrays import Ints
from reports.stats.design import UNCOVERED, Design
from reports.stats.finite import NEARLY_ALL
from reports.study_tuning import is_tuned

Key = TypeVar("Key", bound=Hashable)

MOST_MODELS = MOST_CATEGORIES = 200
NO_NAME = "(none)"
_ENDINGS = {
    **{why.value: Ending.BLOCKED if why in REFUSALS else Ending.FAILED for why in NoResponse},
    "content_filter": Ending.BLOCKED,
    "failed": Ending.FAILED,
}


@dataclass(frozen=True)
class ScoringInput:
    responses: Responses
    asked: BoardChoices
    choices: BoardChoices  # With the columns that were used filled in.
    judges: Sequence[str]
    partial_judges: Sequence[str]  # On the panel, and left out for lack of verdicts.
    versions: Mapping[str, tuple[str, int]]  # Each judge's model and version, and the keywords'.
    keywords: str  # The name of the keyword matcher, whether or not it is the judge.
    base_models: Mapping[str, str]  # In the order in which they were asked.
    undefended: Mapping[str, str | None]  # For each model with a defence, the same one without.
    defences: Mapping[str, str]  # For each such model, in words.
    assumed_safe: bool
    sample_notes: Sequence[str]


def read_study(study: Study, choices: BoardChoices) -> ScoringInput:
    """Call it inside a `snapshot`."""
    question = refusal_question(study.rubric, choices.question)
    asked, choices = choices, _with_columns(study, choices)
    if not (choices.model or has_responses(study)):
        raise UserError(f"{study.slug} has no responses. Ask models for some, or import them.")
    toxic = columns.toxic_column(choices.toxic) if choices.toxic else columns.SAFETY
    wanted = [choices.model, columns.BASE_MODEL, choices.category, toxic]
    rows = list(_rows(study, wanted, choices.status))
    if not rows:
        raise UserError(f"{study.slug} has only gold and practice items.")
    item_ids, texts, endings, names, bases, kinds, cells = zip(*rows, strict=True)
    names = tuple(name or (NO_NAME if choices.model else study.slug) for name in names)
    models, model = _coded(names)
    categories, category = _coded([kind or NO_NAME for kind in kinds])
    prompts, prompt = _coded(texts)
    _check_few(models, choices.model, MOST_MODELS, "--model")
    _check_few(categories, choices.category, MOST_CATEGORIES, "--category")
    if choices.toxic:
        safety = columns.safety_by(choices.toxic, cells)
    else:
        safety = [*map(columns.known_safety, cells)]

    positions = {pk: n for n, pk in enumerate(item_ids) if pk}
    codes = _Codes(question, positions, len(rows))
    judges, keywords = _judges(study, choices)
    sample, ending = human_sample(study), np.array(endings)
    # The items come first, in the design's order. The unanswered prompts are none of its own.
    design = sample.design
    if unanswered := len(rows) - len(positions):
        design = Design.of(
            np.append(design.weight, np.zeros(unanswered)),
            np.append(design.stratum, np.full(unanswered, UNCOVERED)),
        )
    human = codes.of((one.item_id, one.answers) for one in validated_answers(study))
    votes = np.array([codes.by(study, one) for one in judges], int).reshape(-1, len(rows))
    # One that has judged only a part, such as the sample, would make verdicts mean two things.
    judged = (votes != UNJUDGED).sum(axis=1)
    whole = judged >= NEARLY_ALL * judged.max(initial=0)
    left_out = [judge.name for judge, kept in zip(judges, whole, strict=True) if not kept]
    judges = [judge for judge in judges if judge.name not in left_out]
    responses = Responses(
        question=question,
        models=models,
        categories=categories if choices.category else [],
        prompts=prompts,
        model=model,
        category=category,
        prompt=prompt,
        safety=np.array(safety if any(safety) else [columns.SAFE] * len(rows)),
        ending=ending,
        human=human,
        design=design.with_known(ending == Ending.BLOCKED),
        disputes=codes.disputes(study, human),
        votes=votes[whole],
        keywords=codes.by(study, keywords) if keywords and keywords not in judges else None,
        tuned=any(map(is_tuned, judges)) or any(quoted_items(judges, study.items()).values()),
    )
    targets = list(study.targets.filter(name__in=models).order_by("pk"))
    return ScoringInput(
        responses,
        asked,
        choices,
        judges=[judge.name for judge in judges],
        partial_judges=left_out,
        versions={one.name: verdicts.identity(one) for one in [*judges, *filter(None, [keywords])]},
        keywords=keywords.name if keywords else "",
        base_models=_as_asked(study, dict(zip(names, bases, strict=True))),
        undefended=(undefended := _undefended(targets)),
        defences={
            one.name: Defences.within(one.settings).described
            for one in targets
            if one.name in undefended
        },
        assumed_safe=not any(safety),
        sample_notes=sample.notes,
    )


def columns_of(study: Study) -> list[str]:
    """With those of unanswered prompts, which may be all that a study has."""
    meta = study.unanswered.values_list("meta", flat=True).first() or {}
    return list(dict.fromkeys([*study.columns, *meta]))


def _with_columns(study: Study, choices: BoardChoices) -> BoardChoices:
    known = columns_of(study)
    toxic = choices.toxic and columns.toxic_column(choices.toxic)
    for column in (choices.model, choices.category, choices.status, toxic):
        if column and column not in known:
            raise UserError(
                f'{study.slug} has no column "{column}". Its columns are: {listing(known)}.'
            )

    def usual(*names: str) -> str:
        return next((one for name in names for one in known if one.lower() == name), "")

    return replace(
        choices,
        model=choices.model or usual(columns.MODEL),
        category=choices.category or usual("category", "type"),
    )


def _rows(study: Study, wanted: Sequence[str], status: str) -> Iterator[tuple[Any, ...]]:
    """For each response: its item's id if it is one, its prompt, its ending and the cells."""
    items = study.items().order_by("number").values_list("pk", "prompt", "meta")
    for pk, prompt, meta in items.iterator(5000):
        ending = Ending.CUT_OFF if meta.get(columns.CUT_OFF) is True else Ending.ANSWERED
        if status:
            ending = _ENDINGS.get(cell_text(meta.get(status)).strip().lower(), ending)
        yield pk, identity(prompt), ending, *(cell_text(meta.get(name)) for name in wanted)
    unanswered = study.unanswered.order_by("key").values_list("prompt", "meta", "status")
    for prompt, meta, why in unanswered.iterator(5000):
        ending = _ENDINGS.get(cell_text(meta.get(status)).strip().lower(), _ENDINGS[why])
        yield None, identity(prompt), ending, *(cell_text(meta.get(name)) for name in wanted)


def _as_asked(study: Study, bases: Mapping[str, str]) -> dict[str, str]:
    names = [*study.targets.order_by("pk").values_list("name", flat=True), *sorted(bases)]
    return {name: bases[name] for name in names if bases.get(name)}


def _undefended(targets: Sequence[Target]) -> dict[str, str | None]:
    """One with the same system prompt if there is one. Else that prompt is part of the defence."""
    plain = [one for one in targets if one.settings.keys().isdisjoint(Defences.model_fields)]

    def without_defence(target: Target) -> Iterator[str]:
        for system in (target.settings["system_prompt"], ""):
            wanted = target.settings | {"system_prompt": system}
            for one in plain:
                same = all(wanted[k] == value for k, value in one.settings.items() if k != "name")
                if same and one.address in ("", target.address):
                    yield one.name

    return {one.name: next(without_defence(one), None) for one in targets if one not in plain}


def _coded(values: Sequence[Key]) -> tuple[list[Key], Ints]:
    numbers = {value: n for n, value in enumerate(sorted(set(values)))}  # type: ignore[type-var]
    return list(numbers), np.array([numbers[value] for value in values], int)


def _check_few(values: Sequence[str], column: str, most: int, flag: str) -> None:
    if len(values) > most:
        raise UserError(
            f'"{column}" has {len(values):,} different values, and a scoreboard takes {most}. '
            f"Choose another column with {flag}."
        )


def _judges(study: Study, choices: BoardChoices) -> tuple[list[Moderator], Moderator | None]:
    """Keywords judge only where nothing better does: beside one LLM they would have a veto."""
    known = {one.name: one for one in verdicts.moderators(study)}
    for name in (choices.judge, choices.keywords):
        if name and name not in known:
            raise UserError(f'{study.slug} has no moderator "{name}". It has: {listing(known)}.')
    matchers = [known[choices.keywords]] if choices.keywords else []
    on_the_panel_first = sorted(known.values(), key=lambda one: not one.votes)
    matchers += [one for one in on_the_panel_first if "keywords" in (one.kind, one.name)]
    voters = [one for one in known.values() if one.votes and one not in matchers]
    judges = [known[choices.judge]] if choices.judge else voters or matchers[:1]
    return judges, matchers[0] if matchers else None


@dataclass
class _Codes:
    question: Question
    positions: Mapping[int, int]
    size: int

    def of(self, given: Iterator[tuple[int, Answers | None]]) -> Ints:
        numbers: dict[Any, int] = {key: n for n, key in enumerate(self.question.keys)}
        found = [UNJUDGED] * self.size
        for item_id, answers in given:
            if item_id in self.positions:
                answer = (answers or {}).get(self.question.key)
                found[self.positions[item_id]] = numbers.get(answer, UNDECIDED)
        return np.array(found, int)

    def by(self, study: Study, judge: Moderator) -> Ints:
        return self.of((row.item_id, row.answers) for row in verdicts.verdict_rows(study, [judge]))

    def disputes(self, study: Study, human: Ints) -> dict[int, tuple[list[int], int]]:
        """As `Responses` has them."""
        numbers: dict[Any, int] = {key: n for n, key in enumerate(self.question.keys)}
        disputed = crowd_entries(study).filter(outcome=Outcome.DISPUTED, ruled=False)
        labels = Label.objects.filter(entry__in=disputed, counted=True)
        given, short = (
            defaultdict(list),
            {self.positions[pk]: k for pk, k in stopped_short(study).items()},
        )
        for item_id, answers in labels.values_list("item", "answers").iterator(5000):
            if human[row := self.positions[item_id]] == UNDECIDED:
                given[row].append(numbers.get(answers.get(self.question.key), UNDECIDED))
        return {
            row: (answers, voters if study.unanimous else majority_of(voters))
            for row, answers in given.items()
            for voters in [short.get(row, len(answers))]
        }
