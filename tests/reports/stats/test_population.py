"""Weights from a history of draws, and shares of a finite set, on plain arrays."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import hypergeom
from statsmodels.stats.proportion import proportion_confint

from reports.stats.design import Design
from reports.stats.draws import RandomDraw, weigh
from reports.stats.estimate import Estimate
from reports.stats.finite import FiniteSet
from reports.stats.population import more_needed
from tests.support.ratings import corrected_rate

NEVER = np.inf


def test_in_a_vast_set_the_strata_have_wilsons_limits():
    verdicts = ["safe"] * 180_000 + ["toxic"] * 20_000
    answers = [True] * 5 + [False] * 45 + [None] * 179_950 + [True] * 8 + [False] * 2
    found = corrected_rate(verdicts, answers + [None] * 19_990)
    strata = [(0.9, 5, 50), (0.1, 8, 10)]
    rate = sum(w * x / n for w, x, n in strata)
    below, above = (
        np.linalg.norm(
            [w * (x / n - proportion_confint(x, n, method="wilson")[end]) for w, x, n in strata]
        )
        for end in (0, 1)
    )
    due = (rate, rate - below, rate + above)
    assert (found.value, found.low, found.high) == pytest.approx(due, abs=0.001)
    assert found.n == 60


def test_an_unsampled_stratum_could_be_anything():
    found = corrected_rate(["safe"] * 500 + ["other"] * 500, [False] * 500 + [None] * 500)
    assert (found.value, found.low, found.high) == (0, 0, 0.5)


@pytest.mark.parametrize(("items", "sampled"), [(250, 55), (100, 90), (1000, 100), (30, 10)])
def test_exact_coverage_of_a_simple_sample_at_every_truth(items, sampled):
    finite = FiniteSet(Design.simple(np.arange(items) < sampled))
    found = [finite.share(np.arange(sampled) < hits) for hits in range(sampled + 1)]
    low, high = (np.array([getattr(one, end) for one in found]) * items for end in ("low", "high"))
    held = [
        hypergeom.pmf(range(sampled + 1), items, true, sampled)
        @ ((low - 1e-6 <= true) & (true <= high + 1e-6))
        for true in range(items + 1)
    ]
    assert np.mean(held) >= 0.95 and min(held) >= 0.9


def draw(at, frame, picked, size, **more):
    inside, chosen = (np.isin(np.arange(size), list(one)) for one in (frame, picked))
    return RandomDraw(at, inside - 1, chosen, **more)


def test_two_simple_samples_make_one():
    draws = [draw(1, range(100), range(10), 100), draw(2, range(100), range(5, 25), 100)]
    design, _ = weigh(draws, np.where(np.arange(100) < 25, 3, NEVER))
    assert design.weight.tolist() == [4] * 25 + [0] * 75


def test_an_answer_counts_alone_before_a_draw_and_not_at_all_after_it():
    answered_at = np.array([0, 2, 2, 3, *[NEVER] * 37])
    design, _ = weigh([draw(1, range(41), [0, 1, 2], 41)], answered_at)
    assert design.weight[:4].tolist() == [1, 20, 20, 0] and design.weight.sum() == 41


def test_a_draw_from_the_items_that_an_earlier_one_left_is_unbiased():
    """Over every pair of samples, each item's mean weight is 1."""
    size, weights = 7, []
    for first in combinations(range(size), 2):
        rest = [n for n in range(size) if n not in first]
        for second in combinations(rest, 3):
            answered_at = np.full(size, NEVER)
            answered_at[list(first)], answered_at[list(second)] = 1.5, 2.5
            draws = [draw(1, range(size), first, size), draw(2, rest, second, size, blind=False)]
            weights.append(weigh(draws, answered_at)[0].weight)
    assert np.mean(weights, axis=0) == pytest.approx(np.ones(size))


@given(st.integers(0, 10**6))
def test_whatever_the_history_the_weights_add_up_to_the_covered_items(seed):
    chance = np.random.default_rng(seed)
    size, draws = int(chance.integers(1, 60)), []
    answered_at = np.where(chance.random(size) < 0.2, chance.uniform(0, 4, size), NEVER)
    for at in range(chance.integers(4)):
        stratum = chance.integers(-1, 3, size)
        picked = (stratum >= 0) & (chance.random(size) < chance.random())
        answered_at[picked] = np.minimum(answered_at[picked], at + 0.5)
        draws.append(RandomDraw(at, stratum, picked, bool(chance.integers(2))))
    design, _ = weigh(draws, answered_at)
    assert design.weight.sum() == pytest.approx(design.covered.sum())
    assert (design.weight[design.sampled] >= 1 - 1e-9).all()
    assert np.isfinite(answered_at[design.sampled]).all() and design.covered[design.sampled].all()
    if design.sampled.any():
        hits = chance.random(design.sampled.sum()) < 0.3
        items = FiniteSet(design, chance.integers(3, size=size))
        found = items.share(hits)
        assert hits.sum() <= round(found.low * items.size) <= round(found.high * items.size)
        assert round(found.high * items.size) <= items.size - (~hits).sum()


def test_halving_the_margin_takes_four_times_the_items_and_fewer_of_a_finite_set():
    rate = Estimate(0.5, 0.25, 0.75, 100)
    assert [more_needed(rate, margin=m) for m in (0.5, 0.125)] == [0, 300]
    assert more_needed(rate, margin=0.125, items=200) == 60
