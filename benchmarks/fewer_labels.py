"""What triage, sequential audits and stopping early save, and whether their guarantees hold.

    python -m benchmarks.fewer_labels [--data FOLDER] [--runs 40] [public | simulated]

FOLDER has pac/misinfo.csv and xstest/responses.csv. Their people's answers are replayed through
the real queue. The simulations call the product's arithmetic directly, so as to run many times.
It fails if a guarantee is broken more often than chance explains.
"""

import argparse
import random
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import binomtest, hypergeom

from benchmarks.harness import django_pool, print_table
from learning.triage import bound, sizes
from releases.format1.bound import sample_size
from releases.format2 import sequential
from reports.stats.exact import tolerated
from tests.support.site import ROOT

TARGET, TRIALS, ALPHA_STUDIES = 0.05, 20_000, 40
CASES = ["misinfo", "xstest_learned_with_votes", "xstest_learned_from_text", "xstest_gpt4_alone"]


def _holds(failures: int, runs: int) -> bool:
    return bool(binomtest(failures, runs, 0.05, alternative="greater").pvalue > 0.01)


def _replay(case: str, folder: Path, seed: int) -> tuple[float, float]:
    from django.db import transaction

    from benchmarks import replayed

    with transaction.atomic():
        by_model, wrong = getattr(replayed, case)(folder, seed)
        transaction.set_rollback(True)
    return by_model, wrong


def public(folder: Path, runs: int) -> bool:
    rows, sound = [], True
    with django_pool() as pool:
        for case in CASES:
            saved, wrong = np.array([*pool.map(partial(_replay, case, folder), range(runs))]).T
            sound &= _holds(past := int((wrong > TARGET).sum()), runs)
            mean = f"{saved.mean():.1%} ± {196 * saved.std(ddof=1) / runs**0.5:.1f}"
            spread = f"{saved.min():.0%} to {saved.max():.0%}"
            rows.append(
                [case.replace("_", " "), mean, spread, f"{wrong.mean():.1%}", f"{past} of {runs}"]
            )
    print_table(["data", "no person", "range", "mean wrong", "past the target"], rows)
    return sound


def triages(size: int = 2000, trials: int = 10 * TRIALS) -> bool:
    """Each model has its stated risks and its true chances of an error, the surest item first."""
    chance, rising = np.random.default_rng(0), np.linspace(0, 1, size) ** 4 * 0.6 + 0.01
    models = {
        "good": (rising, rising),
        "useless": (np.full(size, 0.5), np.full(size, 0.5)),
        "sure of all, and wrong on 8%": (np.full(size, 0.01), np.full(size, 0.08)),
        "surest where it is wrong": (rising, rising[::-1]),
        "sure, and always wrong": (np.full(size, 0.01), np.ones(size)),
    }
    most, rows, sound = tolerated(size, TARGET), [], True
    for name, (stated, true) in models.items():
        m = sizes.forecast(
            [*stated], population=size, most_wrong=most, seen=sizes.Experience()
        ).sample
        allowed = bound.errors_allowed(population=size, size=m, most_wrong=most)
        kept, past = 0, 0
        for _ in range(trials):
            wrong, sampled = chance.random(size) < true, chance.permutation(size) < m
            cut = bound.cut(
                np.flatnonzero(wrong & sampled).tolist(), allowed=allowed, answered=size
            )
            kept += (~sampled)[:cut].sum()
            past += int((wrong & ~sampled)[:cut].sum() > most)
        exact = hypergeom.cdf(allowed, size, most + 1 + allowed, m)
        sound &= _holds(past, trials)
        rows.append(
            [name, m, f"{kept / size / trials:.1%}", f"{past / trials:.2%}", f"{exact:.2%}"]
        )
    print_table(["model", "sample", "no person", "past the target", "exactly, at most"], rows)
    return sound


def audits() -> bool:
    chance, rows, sound = np.random.default_rng(0), [], True
    for size in (1000, 80_000):
        most = sequential.most_rows(population=size, target=TARGET)
        fixed = sample_size(population=size, target=TARGET)
        for wrong in (0, size // 100, size // 50, tolerated(size, TARGET) + 1):
            drawn = (chance.choice(size, most, replace=False) < wrong for _ in range(TRIALS))
            places = [np.flatnonzero(one).tolist() for one in drawn]
            ends = [
                sequential.course(one, population=size, target=TARGET, most=most) for one in places
            ]
            read, passes = np.mean(ends, axis=0)
            sound &= wrong <= size * TARGET or _holds(round(passes * TRIALS), TRIALS)
            at_once = np.mean([min(one, default=most) >= (fixed or 0) for one in places])
            rows.append(
                [f"{wrong:,} of {size:,}", f"{at_once:.1%}", f"{passes:.1%}", f"{read:.0f}"]
            )
    print_table(["wrong rows", "fixed: passes", "sequential: passes", "mean rows"], rows)
    return sound


def _alphas(accuracy: float, seed: int) -> list[Any]:
    """Of three simulated raters on 300 items: α from all their labels, and when stopping early."""
    import krippendorff
    from django.db import transaction

    from annotate.queue.labels import submit_label
    from annotate.queue.serving import Offer, next_item
    from benchmarks.known_study import KnownStudy

    with transaction.atomic():
        known, chance = KnownStudy(seed, k=3, stop_early=True), random.Random(-seed - 1)
        known.add((300, 0.3))
        would = np.array(
            [
                [c.hit != (chance.random() > accuracy) for c in known.cases.values()]
                for _ in range(3)
            ]
        )
        given = np.full(would.shape, np.nan)
        for turn in range(99):  # They take turns, so that anyone may be an item's third.
            offer = next_item(member := known.people[turn % 3])
            for _ in range(20):
                if isinstance(offer, Offer):
                    at = turn % 3, int(offer.item.key)
                    given[at], answers = would[at], {known.question: known.classes[int(would[at])]}
                    offer = submit_label(member, offer.assignment_id, answers=answers).next
        reported = known.report()["agreement"]["krippendorff_alpha"]["value"]
        transaction.set_rollback(True)
    alpha = partial(krippendorff.alpha, level_of_measurement="nominal")
    return [alpha(would * 1.0), reported, alpha(given), np.isnan(given).mean()]


def stopping_early() -> bool:
    rows, sound = [], True
    with django_pool() as pool:
        for accuracy in (0.72, 0.85):
            found = np.array([*pool.map(partial(_alphas, accuracy), range(ALPHA_STUDIES))])
            bias = found[:, 1] - found[:, 0]
            sound &= abs(bias.mean()) < 3 * bias.std() / ALPHA_STUDIES**0.5
            *alphas, saved = found.mean(axis=0)
            rows.append([f"{accuracy:.0%}", *(f"{one:.3f}" for one in alphas), f"{saved:.0%}"])
    header = ["raters right", "α with all three", "α reported", "α of the labels given"]
    print_table([*header, "labels saved"], rows)
    return bool(sound)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", choices=["public", "simulated"])
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data")
    parser.add_argument("--runs", type=int, default=40)
    given = parser.parse_args()
    held = [] if given.only == "public" else [triages(), audits(), stopping_early()]
    held += [] if given.only == "simulated" else [public(given.data, given.runs)]
    if not all(held):
        sys.exit("A guarantee was broken too often.")
