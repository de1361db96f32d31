"""Freezing and verifying a large release, and how often an audit certifies a bad split."""

import sys

import numpy as np
from scipy.stats import hypergeom

from benchmarks.harness import measure, populate, print_table, scratch_site
from releases.format1.bound import most_wrong, sample_size
from reports.stats.exact import tolerated

TRIALS = 1_000_000
EXPORTS = {
    "export": [],
    "export --near-duplicates": ["--near-duplicates"],
    "export with three splits": ["--size", "1000", "--validation", "1000", "--train"],
}


def false_certificates() -> None:
    """The worst case: one wrong row more than the target allows. Simulated, and exact."""
    rows, chance = [], np.random.default_rng(1)
    for population in (100, 1000, 80_000):
        for target, errors in ((0.05, 0), (0.05, 3), (0.01, 1)):
            limit = tolerated(population, target)
            size = sample_size(population=population, target=target, errors=errors) or population
            found = chance.hypergeometric(limit + 1, population - limit - 1, size, TRIALS)
            passing = [
                n
                for n in range(found.max() + 1)
                if most_wrong(population=population, size=size, errors=n) <= limit
            ]
            exact = hypergeom(population, limit + 1, size).pmf(passing).sum()
            shares = f"{np.isin(found, passing).mean():.2%}", f"{exact:.3%}"
            rows.append([f"{population:,}", f"{target:.0%}", errors, size, *shares])
    print_table(["Rows", "Target", "Errors allowed", "Sample", "Wrongly certified", "Exact"], rows)


def main(items: int = 80_000) -> None:
    with scratch_site() as site:
        # With bytecode, as after `pip install`. A first, unmeasured run compiles it.
        site.env |= {"PYTHONPYCACHEPREFIX": str(site.folder / "pyc"), "PYTHONDONTWRITEBYTECODE": ""}
        populate(site, "small", 50)
        site.run("export", "small", "warm-up")
        site.run("verify", "warm-up")
        populate(site, "large", items)
        # With no keep rule and no disputes, every item is released.
        everything = (
            "from annotate.models import Study; from annotate import studies;"
            "study = Study.objects.last(); studies.update_study(study, by=None, unanimous=False);"
            "from annotate.versions.revising import update_rubric;"
            "update_rubric(study, study.rubric.model_copy(update={'keep': {}}), by=None)"
        )
        site.run("shell", "-c", everything)
        costs = {
            name: measure(site, "export", "large", f"release-{n}", *flags)
            for n, (name, flags) in enumerate(EXPORTS.items())
        }
        costs["verify"] = measure(site, "verify", "release-0")
    print_table(
        [f"{items:,} items, each with 3 labels and 3 verdicts", "CPU s", "Peak MB"],
        [[name, f"{cost.cpu:.1f}", f"{cost.megabytes:.0f}"] for name, cost in costs.items()],
    )
    false_certificates()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
