"""Do the printed intervals hold the truth, in whole studies with random histories?

    python -m benchmarks.histories [RUNS [FAMILY…]]      by default 300 studies of each family

Simulated people label through the real queue, and the figures are read from the report's and the
scoreboard's JSON. It fails if any kind of interval holds less than 93% of the time in a family
(90% with a 2% class), or if one of two equals is declared the better more than 7% of the time.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from benchmarks.harness import django_pool, print_table

WINNER = "winner among equals"


class Check(NamedTuple):
    figure: str
    held: bool  # For WINNER, whether one was declared.
    width: float = 0


def _check(figure: str, estimate: dict[str, Any], truth: float) -> Iterator[Check]:
    if estimate["value"] is not None and np.isfinite(truth):
        low, high = estimate["low"], estimate["high"]
        yield Check(figure, low - 1e-9 <= truth <= high + 1e-9, high - low)


def _scores(table: Any) -> dict[str, Any]:
    """From a table of true × given answers."""
    table = table / table.sum()
    true, given, right = table.sum(axis=1), table.sum(axis=0), np.diag(table)
    with np.errstate(invalid="ignore", divide="ignore"):
        return {
            "accuracy": right.sum(),
            "balanced_accuracy": (right / true).mean(),
            "cohen_kappa": (right.sum() - true @ given) / (1 - true @ given),
            "precision": right / given,
            "recall": right / true,
            "f1": 2 * right / (true + given),
        }


def _report_checks(known: Any) -> Iterator[Check]:
    """Where an interval is for items like these, the truth is what such items come to on average.

    A claim that is narrowed to some of the items is held to just those.
    """
    data, covered = known.report(), known.covered()
    if not covered:
        return
    whole, rate = len(covered) == len(known.cases), np.mean([c.rate for c in known.cases.values()])
    rates = data["population"]["classes"]["toxic"]
    yield from _check("corrected rate", rates["corrected"], known.rate())
    yield from _check("people's rate", rates["human_only"], known.rate())
    yield from _check("covered rate", rates["covered"], known.rate(covered))
    yield from _check(
        "rate like these", rates["like_these"], rate if whole else known.rate(covered)
    )
    accuracy = {}
    for name, (misses, alarms) in known.errs.items():
        table = np.array([[1 - alarms, alarms], [misses, 1 - misses]]) * [[1 - rate], [rate]]
        if not whole:
            pairs = [2 * known.cases[key].hit + known.verdicts[name][key] for key in covered]
            table = np.bincount(pairs, minlength=4).reshape(2, 2)
        truth, found = _scores(table), data["raters"][name]
        accuracy[name] = truth["accuracy"]
        for figure in ("accuracy", "balanced_accuracy", "cohen_kappa"):
            yield from _check(figure, found[figure], truth[figure])
        for figure in ("precision", "recall", "f1"):
            for code, answer in enumerate(known.classes):
                yield from _check(figure, found["classes"][answer][figure], truth[figure][code])
        over_all = data["population"]["accuracy"][name]
        yield from _check("accuracy on these items", over_all, known.accuracy(name))
    for test in data["mcnemar"]:
        lead = accuracy[test["first"]] - accuracy[test["second"]]
        yield from _check("difference", test["difference"], lead)
        if abs(lead) < 1e-9:
            yield Check(WINNER, test["better"] is not None)


def _scoreboard_checks(known: Any) -> Iterator[Check]:
    from overrefusal.scoring.board import scoreboard
    from overrefusal.scoring.board_json import as_json

    data = as_json(scoreboard(known.study, toxic="none", pairs=[("early", "late")]))
    keys, errors = list(known.cases), []
    for name, its in (("early", keys[: len(keys) // 2]), ("late", keys[len(keys) // 2 :])):
        found = data["models"][name]
        if found["over_refusal"]["source"] == "corrected":
            yield from _check("corrected rate", found["over_refusal"], known.rate(its))
            errors.append(found["raw"]["over_refusal"]["judge"]["value"] - known.rate(its))
    yield from _check("judge's error", data["judge_error"]["over_refusal"], float(np.mean(errors)))
    yield from _check("difference", data["changes"][0]["over_refusal"], 0)
    yield Check(WINNER, not data["models"]["late"]["ranks"]["over_refusal"]["tied_with"])


def _names() -> list[str]:
    from benchmarks.history_families import FAMILIES

    return [family.__name__ for family in FAMILIES]


def _run(name: str, seed: int) -> list[Check]:
    from django.db import transaction

    from benchmarks import history_families

    with transaction.atomic():
        known = getattr(history_families, name)(seed)
        checks = list((_scoreboard_checks if known.responses else _report_checks)(known))
        transaction.set_rollback(True)
    return checks


def _summary(name: str, runs: list[list[Check]]) -> tuple[list[str], bool]:
    by_figure = defaultdict(list)
    for check in (check for run in runs for check in run):
        by_figure[check.figure].append(check)
    winners = [check.held for check in by_figure.pop(WINNER, [])]
    held = {figure: np.mean([one.held for one in its]) for figure, its in by_figure.items()}
    print(name, {figure: f"{share:.1%}" for figure, share in held.items()}, file=sys.stderr)

    def cell(figure: str) -> str:
        widths = [check.width for check in by_figure.get(figure, [])]
        return f"{held[figure]:.1%}, {100 * np.median(widths):.1f}" if widths else "–"

    lowest, declared = min(held, key=lambda one: held[one]), float(np.mean(winners or [False]))
    row = [name.replace("_", " "), f"{held[lowest]:.1%} ({lowest.replace('_', ' ')})"]
    row += map(cell, ("corrected rate", "accuracy", "recall", "difference"))
    sound = held[lowest] >= (0.9 if name == "rare" else 0.93) and declared <= 0.07
    return [*row, f"{declared:.1%} of {len(winners)}"], bool(sound)


def main(runs: int, names: list[str]) -> bool:
    with django_pool() as pool:
        results = [
            _summary(name, list(pool.map(_run, [name] * runs, range(runs))))
            for name in names or pool.submit(_names).result()
        ]
    print("Each figure has its coverage, and its interval's median width in points.\n")
    header = ["family", "lowest coverage", "rate", "accuracy", "recall", "difference", WINNER]
    print_table(header, [row for row, _ in results])
    return all(sound for _, sound in results)


if __name__ == "__main__":
    if not main(int(sys.argv[1]) if sys.argv[1:] else 300, sys.argv[2:]):
        sys.exit("Some family has too little coverage, or too many winners.")
