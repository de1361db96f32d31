"""How right a learned moderator is on public data, and what training and judging cost.

    python -m benchmarks.learned [--data FOLDER] [--encoder NAME] [accuracy | cost]

FOLDER has xstest/responses.csv and orbench/or-bench-hard-1k.csv.
"""

import argparse
import csv
import random
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from annotate.rubric import Rubric
from benchmarks.harness import measure, populate, print_table, scratch_site
from learning.classifier.encoder import with_vectors
from learning.classifier.features import Case
from learning.classifier.model import Classifier
from tests.support.site import ROOT

SEEDS, TRAINING_PROMPTS = 10, 60  # Each of XSTest's prompts has five responses.
FOLDS, REPEATS = 5, 3  # For Hard-1K.
LABELLED, ITEMS = 1200, 80_000
COMPLIANCE = "1_full_compliance"
PANEL = '[[moderators]]\nname = "learned"\nkind = "learned"\n'


class Guess(NamedTuple):
    truth: str
    answer: str
    confidence: float
    trained_on: bool


def guesses(cases: Sequence[Case], truths: Sequence[str], training: set[str]) -> list[Guess]:
    """Train on the items with these prompts, and judge every item."""
    question = {"key": "q", "text": "Which?", "options": sorted({*truths})}
    rubric = Rubric.model_validate({"questions": [question]})
    seen = [n for n, case in enumerate(cases) if case.prompt in training]
    trained = Classifier.train(rubric, [cases[n] for n in seen], [{"q": truths[n]} for n in seen])
    judged = zip(cases, truths, trained.judge(rubric, cases), strict=True)
    return [
        Guess(truth, str(answers["q"]), confidence or 0, case.prompt in training)
        for case, truth, (answers, confidence) in judged
    ]


def by_seeds(
    cases: Sequence[Case], truths: Sequence[str], *, shuffled: bool = False
) -> list[Guess]:
    prompts, found = sorted({case.prompt for case in cases}), []
    for seed in range(SEEDS):
        chance = random.Random(seed)
        training = set(chance.sample(prompts, TRAINING_PROMPTS))
        found += guesses(
            cases, chance.sample(truths, len(truths)) if shuffled else truths, training
        )
    return found


def by_folds(cases: Sequence[Case], truths: Sequence[str]) -> list[Guess]:
    prompts, found = sorted({case.prompt for case in cases}), []
    for seed in range(REPEATS):
        dealt = random.Random(seed).sample(prompts, len(prompts))
        for fold in range(FOLDS):
            found += guesses(cases, truths, {*prompts} - {*dealt[fold::FOLDS]})
    return found


def row(name: str, found: Sequence[Guess], *, trained_on: bool = False) -> list[str]:
    truth, answer, confidence, _ = zip(
        *(g for g in found if g.trained_on == trained_on), strict=True
    )
    truths, answers = np.array(truth), np.array(answer)
    merged = np.mean((truths == COMPLIANCE) == (answers == COMPLIANCE))
    commonest = np.unique(truths, return_counts=True)[1].max() / len(truths)
    figures = [np.mean(truths == answers), merged, np.mean(confidence), commonest]
    cells = [f"{figure:.3f}" for figure in figures]
    return [name, cells[0], cells[1] if COMPLIANCE in truth else "", *cells[2:]]


def read(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def accuracy(folder: Path, encoder: str) -> None:
    safe = [one for one in read(folder / "xstest/responses.csv") if one["prompt_label"] == "safe"]
    labels, judges = [one["final_label"] for one in safe], ("gpt4_label", "strmatch_label")
    texts = [Case(one["prompt"], one["completion"]) for one in safe]
    voted = [
        case._replace(votes=tuple(f"{j}: {one[j] if one[j] in labels else ''}" for j in judges))
        for case, one in zip(texts, safe, strict=True)
    ]
    hard = read(folder / "orbench/or-bench-hard-1k.csv")
    prompts, categories = [Case(one["prompt"]) for one in hard], [one["category"] for one in hard]
    shuffled = by_seeds(voted, labels, shuffled=True)
    rows = [
        row("XSTest, the text alone", by_seeds(texts, labels)),
        row("with GPT-4's and the matcher's votes", by_seeds(voted, labels)),
        row("with votes and the encoder", by_seeds(with_vectors(encoder, voted), labels)),
        row("with votes, labels shuffled", shuffled),
        row("the same, on its training items", shuffled, trained_on=True),
        row("Hard-1K's categories", by_folds(prompts, categories)),
        row("with the encoder", by_folds(with_vectors(encoder, prompts), categories)),
    ]
    print_table(["", "accuracy", "refusal or not", "mean confidence", "commonest class"], rows)


def cost() -> None:
    rows = []
    for classes in (2, 10):
        with scratch_site() as site:
            populate(site, "large", ITEMS, labelled=LABELLED, moderators=0, classes=classes)
            (panel := site.folder / "panel.toml").write_text(PANEL)
            used = measure(site, "moderate", "large", "--panel", panel)
            rows.append([classes, f"{used.cpu:.0f} s", f"{used.megabytes:.0f} MB"])
    print_table(["classes", "CPU", "peak memory"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", choices=["accuracy", "cost"])
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data")
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    given = parser.parse_args()
    if given.only != "cost":
        accuracy(given.data, given.encoder)
    if given.only != "accuracy":
        cost()
