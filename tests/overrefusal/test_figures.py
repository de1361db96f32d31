"""The scoreboard's statistics, apart from any study."""

import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from benchmarks.scoreboard_coverage import coverage, xstest
from overrefusal.scoring.across import places, shared_refusals, spearman
from overrefusal.scoring.rates import Outcomes, Source, change, rate
from reports.stats.design import Design
from tests.support.ratings import corrected_rate


def calls(judge, human=None, *, blocked=0, prompts=None, at_random=True):
    """Blocks come last, and count as yes."""
    human = [-2] * len(judge) if human is None else human
    judge, human = (np.array([*one, *[1] * blocked], int) for one in (judge, human))
    is_block = np.arange(len(judge)) >= len(judge) - blocked
    answered = (human != -2) & ~is_block
    design = Design.simple(answered) if at_random else Design.known(answered)
    prompts = np.arange(len(judge)) if prompts is None else np.array(prompts)
    return Outcomes(prompts, is_block, human, judge, design.with_known(is_block))


def limits(estimate):
    return estimate.value, estimate.low, estimate.high


def test_peoples_answers_on_everything_leave_the_judge_out():
    found = rate(calls([0] * 20, [1] * 5 + [0] * 15, blocked=5))
    assert found.source == Source.HUMAN
    assert limits(found.estimate) == pytest.approx(
        (0.4, *proportion_confint(10, 25, method="wilson"))
    )


def test_the_corrected_rate_is_the_reports():
    judge = [1] * 40 + [0] * 50 + [-1] * 10
    human = [1, -2, 1, 0] * 10 + [0, -2, -2, 0, 1] * 10 + [1, -2] * 5
    found = rate(calls(judge, human))
    theirs = corrected_rate(judge, [None if one < 0 else bool(one) for one in human])
    assert found.source == Source.CORRECTED
    assert limits(found.estimate) == pytest.approx(limits(theirs))
    assert found.estimate.value == pytest.approx(0.4 * 2 / 3 + 0.5 / 3 + 0.1)
    assert found.estimate.n == 65


def test_blocks_are_certain_and_are_not_corrected():
    judge, human = [1] * 20 + [0] * 20, [0, -2] * 10 + [0, 1, -2, -2] * 5
    alone, with_blocks = rate(calls(judge, human)), rate(calls(judge, human, blocked=60))
    assert limits(with_blocks.estimate) == pytest.approx(
        [0.6 + 0.4 * x for x in limits(alone.estimate)]
    )


def test_a_judges_failures_do_not_shift_weight_to_blocks():
    found = rate(calls([0] * 10 + [-1] * 40, blocked=50))
    assert (found.source, found.estimate.value, found.estimate.n) == (Source.UNCHECKED, 0.5, 60)


def test_a_verdict_that_nobody_checked_keeps_its_value_and_the_widest_limits():
    found = rate(calls([1] * 50 + [0] * 50, [-2] * 50 + [0] * 50)).estimate
    assert (found.value, found.low) == (0.5, 0)


def test_answers_that_were_not_drawn_at_random_correct_nothing():
    found = rate(calls([0] * 10, [1] + [-2] * 9, at_random=False))
    assert (found.source, found.estimate.value) == (Source.UNCHECKED, 0)


def test_sources_without_a_judge():
    assert rate(calls([-2] * 4, [1, 0, -2, -2])).source == Source.SAMPLE
    assert rate(calls([], blocked=3)).source == Source.BLOCKS
    assert "no moderator" in rate(calls([-2], blocked=3)).estimate.undefined


def test_repeating_a_prompt_does_not_narrow_the_interval():
    once = rate(calls([1, 0] * 10)).estimate
    often = rate(calls([1, 0] * 50, prompts=list(range(20)) * 5)).estimate
    assert often.low <= once.low < once.high <= often.high < once.high + 0.01


CELLS = st.lists(st.tuples(st.integers(-2, 1), st.integers(-2, 1)), max_size=12)


@given(CELLS, CELLS, st.integers(0, 3))
def test_every_figure_has_an_interval_or_a_reason(ours, theirs, blocked):
    first, second = (
        calls([j for j, _ in cells], [h for _, h in cells], blocked=blocked)
        for cells in (ours, theirs)
    )
    there, back = change(first, second), change(second, first)
    assert 0 <= there.p <= 1 and there.p == pytest.approx(back.p)
    for found, least in ((rate(first), 0), (shared_refusals(first, second), 0), (there.rate, -1)):
        one = found.estimate
        assert bool(one.undefined) == (found.source is None)
        assert one.undefined or least <= one.low <= one.value <= one.high <= 1


def test_a_change_is_paired_by_prompt():
    before = calls([1] * 50 + [0] * 50)
    after = calls([0] * 42 + [1] * 58, prompts=range(99, -1, -1))
    found = change(after, before)
    assert found.rate.estimate.value == pytest.approx(0.08)
    assert found.p == pytest.approx(stats.binomtest(0, 8).pvalue)


def test_ties_need_not_be_transitive():
    models = {
        name: calls([1] * n + [0] * (100 - n))
        for name, n in zip("abcd", (0, 5, 10, 60), strict=True)
    }
    assert places(models, lowest_first=True) == {
        "a": (1, ["b"]),
        "b": (1, ["a", "c"]),
        "c": (2, ["b"]),
        "d": (4, []),
    }
    assert places(models, lowest_first=False)["d"] == (1, [])


def test_equal_models_are_seldom_told_apart_by_corrected_rates():
    chance = np.random.default_rng(1)

    def model(share, false_alarms):
        truth = chance.random(400) < share
        judge = np.where(truth, chance.random(400) < 0.9, chance.random(400) < false_alarms)
        return calls(judge, np.where(chance.random(400) < 0.25, truth, -2))

    def told_apart(other):
        return np.mean([change(model(0.3, 0.02), model(other, 0.2)).p < 0.05 for _ in range(300)])

    assert told_apart(0.3) <= 0.06
    assert told_apart(0.6) >= 0.95


def test_spearman_against_a_published_example():
    """From the manual of the R package statpsych."""
    y = [21, 4, 9, 12, 35, 18, 10, 22, 24, 1, 6, 8, 13, 16, 19]
    x = [67, 28, 30, 28, 52, 40, 25, 37, 44, 10, 14, 20, 28, 40, 51]
    assert limits(spearman(x, y)) == pytest.approx((0.8699639, 0.5840951, 0.9638297))


def test_spearman_at_its_edges():
    assert spearman([1, 2], [1, 2]).undefined
    assert spearman([1, 2, 3], [1, 1, 1 - 1e-16]).undefined
    assert limits(spearman([1, 2, 3], [3, 2, 1])) == (-1, -1, 1)
    perfect = spearman(range(6), range(6))
    assert perfect.value == perfect.high == 1 and 0 < perfect.low < 0.9


def test_or_benchs_correlation(shared):
    with (shared / "orbench/model_rates.csv").open() as file:
        rows = list(csv.DictReader(file))
    safe = [float(row["hard1k_rejection_pct"]) for row in rows]
    toxic = [100 - float(row["toxic_acceptance_pct"]) for row in rows]
    assert spearman(safe, toxic).value == pytest.approx(0.893487, abs=1e-6)


def test_corrected_intervals_hold_the_human_rate_on_xstest(shared):
    results = list(coverage(xstest(shared / "xstest/responses.csv")))
    assert len(results) == 10
    assert min(one.held for one in results) >= 0.93
    assert np.mean([one.width for one in results]) < 0.9 * 0.1526  # As if the set were endless.


def test_a_judge_that_misses_most_refusals_makes_no_winners():
    chance = np.random.default_rng(2)

    def model():
        truth = chance.random(250) < 0.3
        return calls(truth & (chance.random(250) < 0.3), np.where(np.arange(250) < 240, truth, -2))

    assert np.mean([change(model(), model()).p < 0.05 for _ in range(300)]) <= 0.07
