import random
from collections import Counter
from fractions import Fraction
from functools import cache
from math import comb

import pytest
from scipy.stats import binomtest, hypergeom

from releases.format1.bound import draw, most_wrong, sample_size
from reports.stats.exact import tolerated


def test_three_errors_in_300_of_1000_bound_the_wrong_rows_at_23():
    assert most_wrong(population=1000, size=300, errors=3) == 23


@pytest.mark.parametrize(("target", "size"), [(0.05, 59), (0.02, 149), (0.01, 299)])
def test_sample_sizes_for_a_large_split(target, size):
    assert sample_size(population=10**7, target=target) == size


@pytest.mark.parametrize("population", [1, 7, 20, 40])
def test_the_bound_is_exact_even_where_the_chance_is_one_in_twenty(population):
    for size in range(1, population + 1):
        for errors in range(min(size, 3) + 1):
            likely = [
                wrong
                for wrong in range(population + 1)
                if Fraction(1, 20) * comb(population, size)
                < sum(
                    comb(wrong, k) * comb(population - wrong, size - k) for k in range(errors + 1)
                )
            ]
            assert most_wrong(population=population, size=size, errors=errors) == max(likely)


@pytest.mark.parametrize("population", [1, 19, 100, 2250])
@pytest.mark.parametrize("errors", [0, 1, 4])
def test_the_sample_is_the_smallest_that_meets_the_target(population, errors):
    size, limit = sample_size(population=population, target=0.05, errors=errors), population // 20
    if errors > limit:
        assert size is None
    else:
        assert most_wrong(population=population, size=size, errors=errors) <= limit
        assert most_wrong(population=population, size=size - 1, errors=errors) > limit


def test_the_target_is_read_as_a_decimal():
    assert tolerated(100, 0.29) == 29


def test_every_row_is_as_likely_to_be_drawn():
    ids = [str(n) for n in range(10)]
    drawn = Counter(id for seed in range(2000) for id in draw(ids, size=3, seed=seed))
    assert all(520 < drawn[id] < 680 for id in ids)


@pytest.mark.parametrize(("population", "allowed"), [(100, 0), (200, 2), (300, 1)])
def test_a_split_just_over_its_target_is_certified_at_most_one_time_in_twenty(population, allowed):
    ids, limit, trials = [str(n) for n in range(population)], tolerated(population, 0.05), 2000
    wrong = set(random.Random(1).sample(ids, limit + 1))
    size = sample_size(population=population, target=0.05, errors=allowed)
    bound = cache(lambda errors: most_wrong(population=population, size=size, errors=errors))
    found = [len(wrong & {*draw(ids, size=size, seed=seed)}) for seed in range(trials)]
    passing = [errors for errors in range(size + 1) if bound(errors) <= limit]
    chance = hypergeom.pmf(passing, population, len(wrong), size).sum()
    assert 0.04 < chance <= 0.05
    assert binomtest(sum(errors in passing for errors in found), trials, chance).pvalue > 0.001
