"""Kinds of history that a study can have. Each takes a fresh `KnownStudy` through a random one."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from annotate.studies import update_study
from benchmarks.known_study import Errs, KnownStudy
from common.errors import UserError
from learning.triage.attempts import abandon_triage

Parts = list[tuple[int, float]]


def _parts(known: KnownStudy, *sizes: int) -> Parts:
    """Topics that differ widely."""
    return [(size, known.chance.choice([0.05, 0.1, 0.2, 0.4, 0.8])) for size in sizes]


def _equals(known: KnownStudy, parts: Parts) -> dict[str, Errs]:
    """A lenient and a strict moderator that are equally accurate over these parts."""
    rate = sum(n * p for n, p in parts) / sum(n for n, _ in parts)
    gap = min(0.25, 0.15 * (1 - rate) / rate)
    misses, alarms = known.chance.uniform(0.03, 0.15), known.chance.uniform(0.01, 0.06)
    strict = Errs(misses, alarms + gap * rate / (1 - rate))
    return {"lenient": Errs(misses + gap, alarms), "strict": strict}


def _start(seed: int, *sizes: int, k: int = 1, **more: Any) -> KnownStudy:
    known = KnownStudy(seed, k=k)
    known.add(*(parts := _parts(known, *sizes)), **more)
    known.judge(**_equals(known, parts))
    return known


def pilots(seed: int) -> KnownStudy:
    """A few items are labelled or piloted before the rest come, and then sampled by topic."""
    known = KnownStudy(seed)
    parts = _parts(known, 20, 100, 700)
    known.judge(**_equals(known, parts))
    known.add(parts[0])
    if seed % 2:
        known.label_main(10)
    else:
        known.pilot(10)
    known.add(*parts[1:])
    known.sample(100, column="topic", equal=True)
    return known


def imports(seed: int) -> KnownStudy:
    """The main round goes on between three imports. The last may have no labels."""
    known = KnownStudy(seed)
    parts = _parts(known, 100, 400, 300)
    known.judge(**_equals(known, parts))
    for part, labels in zip(parts, ([30, 100], [20, 60], [0, 10, 60]), strict=True):
        known.add(part)
        known.label_main(known.chance.choice(labels))
    return known


def overlapping(seed: int) -> KnownStudy:
    """Simple and stratified samples of the same items, the last of them unfinished."""
    known = _start(seed, 150, 650)
    kinds: list[Any] = [{}, {"by_verdict": True, "equal": True}, {"column": "topic", "equal": True}]
    first, second, third = known.chance.sample(kinds, 3)
    known.sample(40, **first)
    known.sample(60, **second)
    known.sample(60, most=25, **third)
    return known


def picked(seed: int) -> KnownStudy:
    """Contested items are ruled on before a sample and after it, and others sent to people."""
    known = _start(seed, 300, 500)
    known.rule_on(known.contested(known.chance.choice([0, 30])))
    known.sample(80)
    known.rule_on(known.contested(30))
    if keys := tuple(item.key for item in known.contested(20)):
        known.sample(None, ids=keys)
    if seed % 2:
        known.sample(40, where=["state=waiting"])
    return known


def changed_verdicts(seed: int) -> KnownStudy:
    """After an equal sample by verdict, the moderators are replaced."""
    known = KnownStudy(seed)
    known.add(*(parts := [(1000, known.chance.choice([0.05, 0.1, 0.2]))]))
    known.judge(lenient=Errs(0.3, 0.01), strict=Errs(0.2, 0.02))
    known.sample(120, by_verdict=True, equal=True)
    known.judge(**_equals(known, parts))
    return known


def ties(seed: int) -> KnownStudy:
    """Two labels an item, and nobody rules on the ties, which are commoner among the hits."""
    known = _start(seed, 300, 500, k=2, hard=(0.03, 0.3))
    known.sample(100)
    return known


def shared_prompts(seed: int) -> KnownStudy:
    """60 prompts with 10 items each, whose answers and errors go together."""
    known = KnownStudy(seed)
    known.shared = known.chance.choice([0.5, 0.9])
    known.add(*(parts := _parts(known, 600)), per_prompt=10)
    known.judge(**_equals(known, parts))
    known.label_main(known.chance.choice([150, 300, 600]))
    return known


def rare(seed: int) -> KnownStudy:
    """2% of the items are hits."""
    known = KnownStudy(seed)
    known.add(*(parts := [(1500, 0.02)]))
    known.judge(**_equals(known, parts))
    known.sample(120, by_verdict=bool(seed % 2), equal=bool(seed % 2))
    return known


def anything(seed: int) -> KnownStudy:
    """Six steps of any of those kinds, in any order."""
    known = KnownStudy(seed)
    parts = _parts(known, 60, 400, 300)
    known.judge(**_equals(known, parts))
    known.add(parts[0])
    steps: list[Callable[[], object]] = [
        lambda: known.label_main(30),
        lambda: known.sample(40),
        lambda: known.sample(40, by_verdict=True, equal=True),
        lambda: known.sample(50, column="topic", equal=True, most=30),
        lambda: known.sample(10, where=[f"topic={parts[0][1]:.3f}"]),
        lambda: known.rule_on(known.contested(15)),
        lambda: known.judge(**_equals(known, parts)),
        lambda: known.pilot(15),
    ]
    history = known.chance.sample(steps, 4)
    history += [partial(known.add, part) for part in parts[1:]]
    for step in known.chance.sample(history, len(history)):
        step()
    return known


def late_models(seed: int) -> KnownStudy:
    """One model's responses are sampled. An equal model comes later, and may be sampled too."""
    known = KnownStudy(seed, responses=True)
    known.shared, parts = 0.7, _parts(known, 300)
    known.judge(judge=Errs(0.4, 0.02))
    known.add(*parts, model="early")
    known.sample(80)
    known.add(*parts, model="late")
    if seed % 3:
        known.sample(60, where=["model=late"] * (seed % 3 - 1))
    return known


def stopped_early(seed: int) -> KnownStudy:
    """Of three people, the first two split more often on hits. The third may lag behind."""
    known = KnownStudy(seed, k=3, stop_early=True)
    known.add(*(parts := _parts(known, 300, 500)), hard=(0.03, 0.3))
    known.judge(**_equals(known, parts))
    known.people = known.people[: 2 + seed % 2]
    if seed % 4 < 2:
        known.sample(100)
    else:
        update_study(known.study, label_budget=200 + 10 * (seed % 2), by=None)
        for _ in range(12):
            known.label_main(10)
    return known


def triaged(seed: int) -> KnownStudy:
    """A triage is finished, or abandoned half-way and followed by a sample."""
    known = _start(seed, 200, 400)
    if seed % 5 < 2:  # After a large sample, and a round of contested items.
        known.sample(200)
        known.sample(None, ids=tuple(item.key for item in known.contested(60)))
    if seed % 3:
        known.triage("strict" if seed % 2 else "lenient")
    else:
        with suppress(UserError):  # It may be finished already.
            abandon_triage(known.triage("lenient", stages=1 + seed % 2), by=None)
        known.sample(40)
    return known


FAMILIES: list[Callable[[int], KnownStudy]] = [
    *(pilots, imports, overlapping, picked, changed_verdicts, ties),
    *(shared_prompts, rare, anything, late_models, stopped_early, triaged),
]
