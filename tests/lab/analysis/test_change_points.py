import numpy as np
import pytest

from lab.analysis.change_points import find_steps
from tests.lab.analysis import step_simulation
from tests.lab.analysis.step_simulation import find_step_indices


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0.388, 0.388, 0.385, 0.385, -4.68, -4.68, -4.68, -4.68], [4]),
        ([0.388, 0.388, 0.385, 0.385, 0.385, -4.68, -4.68, -4.68, -4.68], [5]),
        ([5, 5, 5, 5, 5, 5, 4], [6]),
        ([0, 0, -3, 0, 0], [2, 3]),
        ([0, 0, -3, -3, 0, 0], [2, 4]),
        ([0, 0, 0, -3, -3, -3, -6, -6, -6], [3, 6]),
        ([1, 1, 1, 1.1, 1.1, 1.1], []),
        ([0] * 8, []),
        ([0, 0, 9, 9], []),
    ],
)
def test_steps_of_a_deterministic_series_are_found(values, expected):
    assert find_step_indices(values) == expected


def test_step_reports_the_levels_on_either_side():
    (step,) = find_steps(np.array([1.01, 0.99, 1, 4.01, 3.99, 4]), 0.2)
    assert (step.index, step.before, step.after) == pytest.approx((3, 1, 4))


@pytest.mark.parametrize(("run_count", "index"), [(6, 1), (6, 3), (6, 5), (8, 7), (9, 4), (12, 11), (30, 29)])
def test_step_of_ten_times_the_scatter_is_found(run_count, index):
    # The rate is at least 0.95, and 0.92 allows for the sampling error of 300 series.
    assert step_simulation.simulate_detection_rate(run_count, index, 300) >= 0.92


@pytest.mark.parametrize("run_count", [5, 6, 8, 12, 30])
def test_false_steps_are_rare(run_count):
    rates = [step_simulation.simulate_gaussian_false_rate(run_count, 300)]
    for item_count, probability in step_simulation.BINOMIALS:
        rates.append(
            step_simulation.simulate_binomial_false_rate(run_count, 150, item_count=item_count, probability=probability)
        )
    assert np.mean(rates) <= 0.02


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        ([0] * 5 + [-3] * 5 + [-6] * 5, [5, 10]),
        ([0] * 5 + [-3] * 5 + [0] * 5, [5, 10]),
        ([0] * 12 + [-3] + [0] * 7, [12, 13]),
        ([0] * 10 + [-300] * 10 + [-303] * 10, [10, 20]),
    ],
)
def test_several_steps_are_found_under_scatter(levels, expected):
    series = np.random.default_rng(0).normal(levels, 0.3, (60, len(levels)))
    assert np.mean([find_step_indices(values) == expected for values in series]) >= 0.9


def test_frequent_steps_are_not_taken_for_scatter():
    rng = np.random.default_rng(0)
    values = np.repeat(rng.permutation(20), 5) + rng.normal(0, 0.01, 100)
    assert find_step_indices(values) == list(range(5, 100, 5))


def test_drift_is_reported_where_it_adds_up_to_the_smallest_change():
    drift = -0.03 * np.maximum(np.arange(30) - 10, 0)
    assert find_step_indices(drift) == [17, 24]
    noisy = drift + np.random.default_rng(0).normal(0, 0.03, 30)
    assert find_step_indices(noisy) == pytest.approx([17, 24], abs=2)


def test_relative_change_raises_the_threshold():
    values = np.repeat([100.0, 110, 150], 4)
    assert [step.index for step in find_steps(values, 1)] == [4, 8]
    assert [step.index for step in find_steps(values, 1, relative_change=0.2)] == [8]


def test_smallest_change_of_zero_reports_no_rounding_error():
    assert find_step_indices([0.1] * 5 + [0.7] * 5, smallest_change=0) == [5]
