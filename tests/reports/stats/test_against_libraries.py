"""Each closed form gives what krippendorff, statsmodels or scipy gives."""

from collections import Counter

import krippendorff
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.stats import ttest_1samp
from statsmodels.stats import contingency_tables, inter_rater, multitest, proportion

from reports.stats import paired
from reports.stats.agreement import agreement
from reports.stats.alt_test import alt_test
from reports.stats.intervals import share, share_of
from reports.stats.kappa import cohen_kappa, kappa_and_error
from reports.stats.ratings import ABSENT, FAILED
from tests.support.ratings import ratings_of

SCALE = [1, 2, 4, 7]


def tables(cell):
    return st.integers(2, 5).flatmap(
        lambda n: st.lists(st.lists(cell, min_size=n, max_size=n), min_size=1, max_size=25)
    )


@given(tables(st.none() | st.integers(0, 3)))
def test_alpha(rows):
    found = agreement(ratings_of(rows, 4, scale=SCALE))
    pairable = {x for row in rows if len(row) - row.count(None) > 1 for x in row} - {None}
    data = np.array([[np.nan if x is None else SCALE[x] for x in row] for row in rows]).T
    levels = {
        "krippendorff_alpha": "nominal",
        "alpha_ordinal": "ordinal",
        "alpha_interval": "interval",
    }
    for name, level in levels.items():
        if len(pairable) < 2:
            assert found[name].value is None and found[name].undefined
        else:
            theirs = krippendorff.alpha(data, value_domain=SCALE, level_of_measurement=level)
            assert found[name].value == pytest.approx(theirs, abs=1e-9)
            assert found[name].low <= found[name].value <= found[name].high <= 1 + 1e-9


@given(tables(st.integers(0, 3)))
def test_fleiss_kappa(rows):
    assume(len(np.unique(rows)) > 1)
    theirs = inter_rater.fleiss_kappa(inter_rater.aggregate_raters(rows)[0])
    assert agreement(ratings_of(rows, 4))["fleiss_kappa"].value == pytest.approx(theirs, abs=1e-9)


@given(st.lists(st.integers(1, 40), min_size=16, max_size=16))
def test_cohen_kappa(cells):
    table, scale = np.reshape(cells, (4, 4)), np.array(SCALE, float)
    theirs = inter_rater.cohens_kappa(table)
    assert kappa_and_error(table, np.eye(4)) == pytest.approx((theirs.kappa, theirs.std_kappa))
    weighted = inter_rater.cohens_kappa(table, weights=scale, wt="linear")
    assert cohen_kappa(table, scale=scale).value == pytest.approx(weighted.kappa, abs=1e-9)


@given(st.integers(0, 3000), st.integers(0, 3000))
def test_binomial_limits_and_mcnemar(a, b):
    theirs = contingency_tables.mcnemar([[0, a], [b, 0]], exact=True).pvalue
    assert paired.mcnemar(a, b) == pytest.approx(theirs, rel=1e-7, abs=1e-200)
    assume(a + b)
    found = share(a, a + b)
    wilson = proportion.proportion_confint(a, a + b, method="wilson")
    assert (found.low, found.high) == pytest.approx(wilson, abs=1e-9)
    for weight in (1, 7.5):
        hits, weights = np.arange(a + b) < a, np.full(a + b, weight)
        weighted = share_of(hits, weights, None)
        assert (weighted.low, weighted.high) == pytest.approx(wilson, abs=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_corrections(seed):
    p = list(np.random.default_rng(seed).random(1 + 3 * seed).round(1) ** 4)
    assert paired.holm(p) == pytest.approx(multitest.multipletests(p, method="holm")[1])
    theirs = multitest.multipletests(p, method="fdr_by")[1]
    assert paired.benjamini_yekutieli(p) == pytest.approx(theirs)


@given(tables(st.none() | st.integers(0, 3)))
def test_the_majority_of_the_others(rows):
    ratings = ratings_of(rows, 4)
    for n, human in enumerate(ratings.crowd):
        for item, found in zip(human.items, ratings.votes.majority_without(human), strict=True):
            others = [x for m, x in enumerate(rows[item]) if m != n and x is not None]
            winners = [x for x, votes in Counter(others).items() if 2 * votes > len(others)]
            assert [found] == (winners or [ABSENT])


@pytest.mark.parametrize("scale", [None, SCALE])
def test_the_alternative_annotator_test_as_the_paper_writes_it(scale):
    chance = np.random.default_rng(1)
    truth = chance.integers(4, size=(120, 1))
    noisy = np.where(chance.random((120, 5)) < 0.7, truth, chance.integers(4, size=(120, 5)))
    model = np.where(chance.random(120) < 0.05, FAILED, noisy[:, 4])
    rows = [[x if chance.random() < 0.7 else None for x in row[:4]] for row in noisy.tolist()]

    def fit(answer, others):
        if scale is None:
            return np.mean([answer == other for other in others])
        errors = [(scale[answer] - scale[other]) ** 2 for other in others]
        return -np.inf if answer == FAILED else -np.sqrt(np.mean(errors))

    p_values, advantages = [], []
    for n in range(4):
        signs = [
            np.sign(fit(row[n], others) - fit(answer, others))
            for row, answer in zip(rows, model, strict=True)
            for others in [[x for m, x in enumerate(row) if m != n and x is not None]]
            if others and row[n] is not None
        ]
        p_values.append(ttest_1samp(signs, 0.15, alternative="less").pvalue)
        advantages.append(np.mean(np.array(signs) <= 0))
    found = alt_test(ratings_of(rows, 4, scale=scale), model, epsilon=0.15)
    corrected = multitest.multipletests(p_values, method="fdr_by")[1]
    assert [against.p for against in found.people] == pytest.approx(corrected)
    assert found.advantage == pytest.approx(np.mean(advantages))
