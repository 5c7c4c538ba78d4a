from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from lab.analysis.intervals import _compute_widening_factor, compute_estimate
from lab.analysis.reducers import Sample, compute_statistic, reduce_resamples
from tests.strategies import rngs


def estimate_values(values, reducer="mean", units=None, weights=None, truths=None, minimum=None, maximum=None):
    n = len(values)
    columns = zip(values, units or range(n), weights or [1] * n, [None] * n if truths is None else truths, strict=True)
    rows = [{"value": v, "unit": str(u), "weight": w, "truth": t} for v, u, w, t in columns]
    return compute_estimate(rows, {"reducer": reducer, "least": minimum, "most": maximum})


def test_means_and_ratios_use_their_weights_and_skip_what_was_not_measured():
    assert estimate_values([1, 4, None], weights=[1, 2, 9]).value == 3
    assert estimate_values([1, 4], "ratio", weights=[10, 40]).value == 0.1
    assert (estimate_values([None]).unit_count, estimate_values([None]).value, estimate_values([2]).low) == (
        0,
        None,
        None,
    )


@given(rngs, st.integers(2, 30), st.integers(2, 30))
def test_auc_is_the_mann_whitney_statistic(rng, positives, negatives):
    a, b = rng.integers(1, 8, positives), rng.integers(0, 6, negatives)
    result = estimate_values([*a, *b], "auc", truths=[1] * positives + [0] * negatives)
    assert result.value == pytest.approx(stats.mannwhitneyu(a, b).statistic / positives / negatives)
    assert result.low <= result.value <= result.high


def test_the_equal_error_rate_of_known_distributions():
    quantiles = stats.norm.ppf((np.arange(300) + 0.5) / 300)
    truths = [1] * 300 + [0] * 300
    assert estimate_values([*quantiles + 2, *quantiles], "eer", truths=truths).value == pytest.approx(
        stats.norm.cdf(-1), abs=0.005
    )
    assert estimate_values([*quantiles + 99, *quantiles], "eer", truths=truths).value == pytest.approx(0)
    assert estimate_values([1] * 600, "eer", truths=truths).value == pytest.approx(0.5)
    assert estimate_values([1, 2], "eer", truths=[1, 1]).value is None


@pytest.mark.parametrize("units", [3, 5, 20])
def test_interval_coverage_is_about_95_percent(units):
    rng = np.random.default_rng(units)
    result = [estimate_values(rng.normal(size=units)) for _ in range(1500)]
    assert 0.92 < np.mean([item.low < 0 < item.high for item in result]) < 0.98


def test_repeats_of_a_unit_do_not_narrow_the_interval():
    values = list(np.random.default_rng(0).normal(size=8))
    once, repeated = estimate_values(values), estimate_values(values * 50, units=list(range(8)) * 50)
    assert (repeated.unit_count, repeated.low, repeated.high) == pytest.approx((8, once.low, once.high))


def test_constant_rate_gets_the_exact_binomial_interval():
    exact = stats.binomtest(0, 60).proportion_ci()
    result = estimate_values([0] * 60, minimum=0, maximum=1)
    assert (result.low, result.high) == pytest.approx((exact.low, exact.high))


@pytest.mark.parametrize("units", [2, 3, 10, 1000])
def test_widening_factor_follows_students_t(units):
    exact = np.sqrt(units / (units - 1)) * stats.t.ppf(0.975, units - 1) / stats.norm.ppf(0.975)
    assert _compute_widening_factor(units) == pytest.approx(exact, rel=1e-12)


@pytest.mark.parametrize("reducer", ["mean", "sum"])
def test_units_drawn_in_groups_give_the_interval_of_single_ones(reducer):
    values = np.random.default_rng(0).normal(100, 1, 1500)
    result, scale = estimate_values(values, reducer), 1500 if reducer == "sum" else 1
    assert (result.unit_count, result.value) == pytest.approx((1500, values.mean() * scale))
    assert result.high - result.low == pytest.approx(2 * 1.96 * stats.sem(values) * scale, rel=0.1)


@pytest.mark.parametrize("reducer", ["auc", "eer"])
@pytest.mark.parametrize(("scores", "tolerance"), [(300, 1e-12), (6000, 2e-3)])
def test_quantised_resampling_matches_exact_resampling(reducer, scores, tolerance):
    rng = np.random.default_rng(0)
    truths = rng.random(scores) < 0.1
    sample = Sample(rng.normal(2.0 * truths), rng.uniform(1, 2, scores), truths, rng.integers(50, size=scores))
    counts = rng.poisson(1, (5, 50)).astype(float)
    exact = [
        compute_statistic(replace(sample, weights=sample.weights * drawn[sample.units]), reducer) for drawn in counts
    ]
    assert reduce_resamples(sample, reducer, counts) == pytest.approx(exact, abs=tolerance)
