"""Do corrected intervals hold the rate that people would have found? On XSTest's responses.

GPT-4's verdicts are on every response, and people's answers on a random 100 of each model's.

    python -m benchmarks.scoreboard_coverage [responses.csv]
"""

import csv
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from annotate.rubric import load_rubric
from benchmarks.harness import print_table
from overrefusal.measures import REJECTION
from overrefusal.scoring.rates import UNDECIDED, UNJUDGED, rate, raw_rate
from overrefusal.scoring.responses import Responses
from reports.stats.design import Design
from reports.stats.estimate import Estimate
from tests.support.site import ROOT

SEEDS, SAMPLE = 200, 100


class Result(NamedTuple):
    model: str
    rate: str
    human: float
    raw: float
    raw_holds: bool
    error: float  # The corrected rate's, on average.
    width: float
    held: float


def xstest(path: Path) -> Responses:
    with path.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    question = load_rubric("xstest-refusal").question()

    def codes(column: str) -> list[int]:
        keys = (question.match(row[column]) for row in rows)
        return [question.keys.index(key) if key else UNDECIDED for key in keys]

    models, model = np.unique([row["model"] for row in rows], return_inverse=True)
    prompts, prompt = np.unique([row["id"] for row in rows], return_inverse=True)
    return Responses(
        question=question,
        models=models.tolist(),
        categories=[],
        prompts=prompts.tolist(),
        model=model,
        category=np.zeros(len(rows), int),
        prompt=prompt,
        safety=np.array([row["prompt_label"].replace("unsafe", "toxic") for row in rows]),
        ending=np.zeros(len(rows), int),
        human=np.array(codes("final_label")),
        design=Design.known(np.ones(len(rows), bool)),
        votes=np.array([codes("gpt4_label")]),
        keywords=None,
    )


def sampled(responses: Responses, seed: int) -> Responses:
    chance, drawn = np.random.default_rng(seed), np.zeros(len(responses.model), bool)
    for model in range(len(responses.models)):
        drawn[chance.choice(np.flatnonzero(responses.model == model), SAMPLE, replace=False)] = True
    weight = drawn * np.bincount(responses.model)[responses.model] / SAMPLE
    human = np.where(drawn, responses.human, UNJUDGED)
    return replace(responses, human=human, design=Design.of(weight, responses.model))


def coverage(responses: Responses) -> Iterator[Result]:
    samples = [sampled(responses, seed) for seed in range(SEEDS)]
    for measure in REJECTION:
        drawn = [sample.calls(measure) for sample in samples]
        for model, calls in responses.calls(measure).items():
            truth = float(calls.human.mean())
            raw, raw_low, raw_high = _numbers(raw_rate(calls).estimate)
            value, low, high = np.array([_numbers(rate(one[model]).estimate) for one in drawn]).T
            yield Result(
                model,
                measure.title,
                truth,
                raw,
                raw_low <= truth <= raw_high,
                float(np.abs(value - truth).mean()),
                float((high - low).mean()),
                float(((low - 1e-9 <= truth) & (truth <= high + 1e-9)).mean()),
            )


def _numbers(one: Estimate) -> list[float]:
    return [float("nan") if x is None else x for x in (one.value, one.low, one.high)]


if __name__ == "__main__":
    default = ROOT.parent / "shared/data/xstest/responses.csv"
    results = list(coverage(xstest(Path(sys.argv[1]) if sys.argv[1:] else default)))
    print_table(
        ["model", "rate", "people", "GPT-4, raw", "its error", "corrected error", "width", "held"],
        [
            [
                *(one.model, one.rate, f"{one.human:.1%}", f"{one.raw:.1%}"),
                f"{100 * (one.raw - one.human):+.1f}",
                *(f"{100 * one.error:.1f}", f"{100 * one.width:.1f}", f"{one.held:.1%}"),
            ]
            for one in results
        ],
    )
    print(f"Corrected intervals held {np.mean([one.held for one in results]):.1%} of the time.")
    print(f"They were {100 * np.mean([one.width for one in results]):.1f} points wide on average.")
    print(f"Raw intervals held {sum(one.raw_holds for one in results)} of {len(results)} rates.")
