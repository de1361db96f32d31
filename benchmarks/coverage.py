"""How often the 95% intervals of agreement hold the true value, with 100 items judged by people.

    python -m benchmarks.coverage [RUNS]      by default 2000 for each setting

The raters are simulated. It fails if coverage is below 93%, or below 90% at 2% prevalence.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from benchmarks.harness import print_table
from reports.stats.agreement import agreement
from reports.stats.arrays import Ints
from reports.stats.design import Design
from reports.stats.estimate import Estimate
from reports.stats.kappa import cohen_kappa, cross_table
from reports.stats.ratings import Rater, Ratings

ITEMS = 100
ENOUGH_FOR_TRUTH = 600_000
PREVALENCES = [0.5, 0.2, 0.05, 0.02]

chance = np.random.default_rng(1)

Trial = Callable[[], tuple[Estimate, float]]  # An estimate, and the truth.


def noisy(truth: Ints, classes: int, accuracy: float) -> Ints:
    wrong = (truth + chance.integers(1, classes, len(truth))) % classes
    return np.where(chance.random(len(truth)) < accuracy, truth, wrong)


def labelled(
    size: int,
    *,
    shares: Sequence[float],
    people: int,
    accuracy: float,
    missing: float = 0,
    per_prompt: int = 1,
) -> Ratings:
    clusters = np.arange(size) // per_prompt
    truth = chance.choice(len(shares), size, p=shares)[clusters]
    # Where items share a prompt, people also tend to err on them together.
    usual = [noisy(truth, len(shares), accuracy)[clusters * per_prompt] for _ in range(people)]
    raters = []
    for n, codes in enumerate(usual):
        codes = np.where(chance.random(size) < 0.5, codes, noisy(truth, len(shares), accuracy))
        items = np.flatnonzero(chance.random(size) >= missing)
        raters.append(Rater(str(n), "human", items, codes[items]))
    options, scale = [str(n) for n in range(len(shares))], np.arange(float(len(shares)))
    design = Design.known(np.ones(size, bool))
    return Ratings(options, raters, truth, design, scale, clusters if per_prompt > 1 else None)


def coefficient(name: str, draw: Callable[[int], Ratings]) -> Trial:
    def measure(ratings: Ratings) -> Estimate:
        if name != "cohen_kappa":
            return agreement(ratings)[name]
        first, second = (rater.codes for rater in ratings.raters)
        return cohen_kappa(cross_table(first, second, len(ratings.options))[:, :-1])

    truth = measure(draw(ENOUGH_FOR_TRUTH)).value or 0
    return lambda: (measure(draw(ITEMS)), truth)


def settings() -> Iterator[tuple[str, str, float | None, Trial]]:
    for share in PREVALENCES:
        for people, accuracy in [(2, 0.95), (3, 0.85), (3, 0.95), (3, 0.99)]:
            draw = partial(labelled, shares=[1 - share, share], people=people, accuracy=accuracy)
            setting = f"{people} people, {accuracy:.0%} right"
            yield "α", setting, share, coefficient("krippendorff_alpha", draw)
            if people == 2:
                yield "Cohen's κ", setting, share, coefficient("cohen_kappa", draw)
    five = partial(labelled, shares=[0.4, 0.3, 0.15, 0.1, 0.05], people=3, accuracy=0.85)
    for name, key, setting, draw in [
        ("α", "krippendorff_alpha", "5 classes, 30% of labels missing", partial(five, missing=0.3)),
        ("α", "krippendorff_alpha", "5 classes, 4 items a prompt", partial(five, per_prompt=4)),
        ("ordinal α", "alpha_ordinal", "5 points", five),
        ("interval α", "alpha_interval", "5 points", five),
    ]:
        yield name, setting, None, coefficient(key, draw)


def main(runs: int) -> int:
    rows, short = [], 0
    for name, setting, prevalence, trial in settings():
        # A sample in which everyone gave one answer has no α, and the report says so.
        results = [result for _ in range(runs) if (result := trial())[0].value is not None]
        held = np.mean([(one.low or 0) <= truth <= (one.high or 0) for one, truth in results])
        width = 2 * np.mean([one.margin for one, _ in results])
        short += bool(held < (0.9 if prevalence == 0.02 else 0.93))
        share = f"{prevalence:.0%}" if prevalence else "–"
        rows.append([name, setting, share, f"{held:.1%}", f"{width:.3f}", runs - len(results)])
    print_table(["figure", "setting", "prevalence", "coverage", "mean width", "undefined"], rows)
    return short


if __name__ == "__main__":
    if short := main(int(sys.argv[1]) if sys.argv[1:] else 2000):
        sys.exit(f"Settings with too little coverage: {short}.")
