"""A classifier for a whole rubric: training it, judging with it, and storing it as numbers."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from annotate.questions.base import Answers, OptionsQuestion
from annotate.rubric import Rubric
from common.errors import UserError, listing
from common.text import counted
from learning.classifier.features import Case, Features
from learning.classifier.fitting import ALL, FOLDS, Head, fit_head
from llm_moderators.prompt_keys import prompt_key

FEWEST_PROMPTS = 20
FEWEST_OF_A_CLASS = FOLDS  # Prompts, of each of two classes.
MOST_TERMS = 10_000  # In each block of features.
MOST_WEIGHTS = 100_000  # In each block of one fit. With many classes, fewer terms are kept.


class Target(NamedTuple):
    """What one head answers: a question, or one option of a multiple choice."""

    question: str
    option: str
    classes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Classifier:
    features: Features
    heads: dict[Target, Head]
    folds: dict[str, int]  # For the key of each prompt that it saw, the fit that did not see it.

    @classmethod
    def train(
        cls,
        rubric: Rubric,
        cases: Sequence[Case],
        answers: Sequence[Answers],
        tell: Callable[[], None] = lambda: None,
    ) -> Self:
        """A later question is left out if it has too few answers. The first must have enough."""
        keys = [prompt_key(case.prompt) for case in cases]
        check_enough(rubric, keys, answers)
        given = _trainable(rubric, keys, answers)
        folds = _folds(keys, next(iter(given.values())))
        classes = sum(len(target.classes) for target in given)
        features = Features.learn(cases, most_terms=min(MOST_TERMS, MOST_WEIGHTS // classes))
        rows, groups, heads = features.of(cases), features.groups, {}
        for target, its in given.items():
            codes = np.array([target.classes.index(one) for one in its.values()])
            its_folds = np.array([folds[keys[n]] for n in its])
            heads[target] = fit_head(rows[list(its)], groups, codes, its_folds, tell)
        return cls(features, heads, folds)

    def judge(
        self, rubric: Rubric, cases: Sequence[Case]
    ) -> Iterator[tuple[Answers, float | None]]:
        """Answers, with the confidence. A prompt that it saw is judged by the fit without it."""
        rows, main = self.features.of(cases), rubric.first_choice
        fits = np.array([self.folds.get(prompt_key(case.prompt), ALL) for case in cases])
        chances = {target: head.chances(rows, fits) for target, head in self.heads.items()}
        for n in range(len(cases)):
            answers: Answers = {}
            confidence = None
            for question in rubric.with_options:
                own = [target for target in chances if target.question == question.key]
                if not own or not question.applies(answers):
                    continue
                chosen = [target.classes[chances[target][n].argmax()] for target in own]
                ticks = [key for key in question.keys if key in chosen]
                answers[question.key] = chosen[0] if question.picks_one else ticks
                if question is main:
                    confidence = round(float(chances[own[0]][n].max()), 6)
            yield answers, confidence

    def as_data(self) -> dict[str, Any]:
        heads = [
            {**target._asdict(), "settings": head.settings, "weights": head.weights.tolist()}
            for target, head in self.heads.items()
        ]
        return {**vars(self.features), "folds": self.folds, "heads": heads}

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Self:
        heads = {
            Target(one["question"], one["option"], tuple(one["classes"])): Head(
                np.array(one["weights"], float), one["settings"]
            )
            for one in data["heads"]
        }
        return cls(Features(data["terms"], data["dimensions"]), heads, data["folds"])


def check_enough(rubric: Rubric, keys: Sequence[str], answers: Sequence[Answers]) -> None:
    """`keys` has each item's `prompt_key`."""
    question = next(one for one in rubric.with_options if one.required and not one.when)
    if any(target.question == question.key for target in _trainable(rubric, keys, answers)):
        return
    given = _classes_given(question, next(iter(question.classes())), answers)
    sizes = _prompts_by_class(keys, given)
    prompts = len({keys[n] for n in given})
    two_largest = [*sorted(sizes.values(), reverse=True), 0, 0][:2]
    short = sum(max(FEWEST_OF_A_CLASS - size, 0) for size in two_largest)
    so_far = listing(f"{n:,} {name}" for name, n in sizes.most_common()) if sizes else "none"
    raise UserError(
        f'It needs validated answers to "{question.key}" for {FEWEST_PROMPTS} different prompts, '
        f"with {FEWEST_OF_A_CLASS} for each of two answers. So far there are: {so_far}. "
        f"It needs at least {counted(max(FEWEST_PROMPTS - prompts, short), 'more item')}."
    )


def _trainable(
    rubric: Rubric, keys: Sequence[str], answers: Sequence[Answers]
) -> dict[Target, dict[int, str]]:
    """For each target that has enough answers, the class of each item that has one."""
    found = {}
    for question in rubric.with_options:
        for option in question.classes():
            given = _classes_given(question, option, answers)
            sizes = _prompts_by_class(keys, given)
            common = sum(size >= FEWEST_OF_A_CLASS for size in sizes.values())
            if common >= 2 and len({keys[n] for n in given}) >= FEWEST_PROMPTS:
                found[Target(question.key, option, tuple(sorted(sizes)))] = given
    return found


def _classes_given(
    question: OptionsQuestion, option: str, answers: Sequence[Answers]
) -> dict[int, str]:
    """An answer that the rubric no longer offers is not learned."""
    classes = {
        n: question.class_of(one[question.key], option)
        for n, one in enumerate(answers)
        if question.key in one
    }
    offered = question.classes()[option]
    return {n: name for n, name in classes.items() if name in offered}


def _prompts_by_class(keys: Sequence[str], given: Mapping[int, str]) -> Counter[str]:
    return Counter(name for _, name in sorted({(keys[n], name) for n, name in given.items()}))


def _folds(keys: Sequence[str], given: Mapping[int, str]) -> dict[str, int]:
    """Prompts are dealt out class by class, so that every fold has its share of a rare one."""
    sizes, rarest = Counter(given.values()), dict.fromkeys(keys, (len(keys) + 1, ""))
    for n, name in given.items():
        rarest[keys[n]] = min(rarest[keys[n]], (sizes[name], name))
    dealt = sorted(rarest, key=lambda key: (rarest[key], key))
    return {key: n % FOLDS for n, key in enumerate(dealt)}
