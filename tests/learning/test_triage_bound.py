import itertools
from math import comb

import pytest
from scipy.stats import hypergeom

from learning.triage import sizes
from learning.triage.bound import cut, errors_allowed


@pytest.mark.parametrize(("size", "most_wrong"), [(4, 5), (6, 3), (8, 2), (9, 3)])
def test_wherever_the_errors_lie_at_most_one_sample_in_twenty_certifies_too_many(size, most_wrong):
    population = 13
    allowed = errors_allowed(population=population, size=size, most_wrong=most_wrong)
    samples = [set(one) for one in itertools.combinations(range(population), size)]
    layouts = [set(range(n)) for n in range(population + 1)]
    layouts += [set(range(start, population, step)) for start in range(4) for step in (1, 2, 3)]
    assert allowed >= 0
    for wrong in layouts:
        cuts = ((one, cut(wrong & one, allowed=allowed, answered=population)) for one in samples)
        false = sum(len({n for n in wrong - one if n < end}) > most_wrong for one, end in cuts)
        assert 20 * false <= comb(population, size)


def test_the_allowance_is_the_largest_that_the_rule_admits():
    k = errors_allowed(population=1923, size=500, most_wrong=96)
    assert hypergeom.cdf(k, 1923, 97 + k, 500) <= 0.05 < hypergeom.cdf(k + 1, 1923, 98 + k, 500)
    assert errors_allowed(population=1923, size=20, most_wrong=96) == -1
    assert cut([], allowed=-1, answered=1923) == 0


def test_a_poorer_model_gets_a_larger_sample_and_is_expected_to_keep_less():
    good, poor = (
        sizes.forecast([risk] * 2000, population=2000, most_wrong=100, seen=sizes.Experience())
        for risk in (0.01, 0.2)
    )
    assert good.sample < poor.sample and good.kept > 1700 > 1000 > poor.kept
    assert errors_allowed(population=2000, size=good.sample, most_wrong=100) >= 0
