"""False alarms and power of the gate, retests included, on simulated nights."""

import itertools

import numpy as np
import pytest
import scipy.stats

from lab.analysis import paired_tests
from tests.lab.analysis.simulated_nights import (
    build_scene_figure,
    build_trigger_figure,
    build_word_figure,
    simulate_night,
)


def build_gaussian_noise(rng, paired_sigma):
    return lambda size: rng.normal(0, paired_sigma / np.sqrt(2), size)


def build_glitching_noise(rng):
    """A rig that loses 8 dB on one scene in 50."""
    return lambda size: rng.normal(0, 0.2, size) - 8 * (rng.random(size) < 0.02)


UNCHANGED_NIGHTS = {
    "deterministic": lambda rng: [build_scene_figure(rng, 20, np.zeros)],
    "deterministic, on another processor": lambda rng: [
        build_scene_figure(rng, 8, build_gaussian_noise(rng, 0.1), is_deterministic=True) for _ in range(3)
    ],
    "20 noisy scenes": lambda rng: [build_scene_figure(rng, 20, build_gaussian_noise(rng, 0.3)) for _ in range(4)],
    "3 noisy scenes": lambda rng: [build_scene_figure(rng, 3, build_gaussian_noise(rng, 0.3)) for _ in range(3)],
    "glitches": lambda rng: [build_scene_figure(rng, 20, build_glitching_noise(rng))],
    "480 noisy words": lambda rng: [build_word_figure(rng, 1, 480)],
    "12 noisy words": lambda rng: [build_word_figure(rng, 1, 12)],
    "false triggers": lambda rng: [build_trigger_figure(rng, 2, 2)],
}


@pytest.mark.parametrize("name", UNCHANGED_NIGHTS)
def test_at_most_2_percent_of_unchanged_nights_raise_an_alarm(name):
    rng = np.random.default_rng(1)
    assert sum("worse" in simulate_night(UNCHANGED_NIGHTS[name](rng)) for _ in range(1000)) <= 20


def test_loss_of_half_a_decibel_is_caught_95_times_in_100():
    rng = np.random.default_rng(2)
    noise = build_gaussian_noise(rng, 0.3)
    nights = ([build_scene_figure(rng, 20, noise, loss=0.5 * (n == 0)) for n in range(20)] for _ in range(200))
    assert sum(simulate_night(figures)[0] == "worse" for figures in nights) >= 190


def test_intermittent_collapse_on_a_noisy_rig_is_caught():
    rng = np.random.default_rng(3)
    caught_count = 0
    for _ in range(200):
        figure = build_scene_figure(rng, 24, build_gaussian_noise(rng, 0.3))
        draw_healthy = figure.draw_attempt
        figure.draw_attempt = lambda draw=draw_healthy: draw() - 25 * np.repeat(rng.random(24) < 1 / 6, 2)
        caught_count += simulate_night([figure]) == ["worse"]
    assert caught_count >= 190


def test_more_false_triggers_are_caught():
    rng = np.random.default_rng(4)
    assert sum(simulate_night([build_trigger_figure(rng, 1, 20)]) == ["worse"] for _ in range(200)) >= 190


def test_permutation_test_equals_enumeration():
    values = np.random.default_rng(0).integers(3, size=(3, 6)).astype(float)
    totals = [sum(choice) for choice in itertools.product(*values.T)]
    expected = np.mean(np.array(totals) >= values[0].sum())
    assert paired_tests.compute_permutation_test(values[0], values[1:]) == pytest.approx(expected)


@pytest.mark.parametrize(("lost", "gained"), [(5, 0), (30, 12), (2100, 1950)])
def test_permutation_test_of_one_attempt_is_mcnemars(lost, gained):
    reference = np.array([1] * lost + [0] * gained + [1] * 50, float)
    candidate = np.array([[0] * lost + [1] * gained + [1] * 50], float)
    expected = scipy.stats.binomtest(lost, lost + gained, alternative="greater").pvalue
    assert paired_tests.compute_permutation_test(reference, candidate) == pytest.approx(expected, rel=0.01)


def test_event_test_is_the_conditional_binomial():
    expected = scipy.stats.binomtest(17, 20, 2 / 3, alternative="greater").pvalue
    assert paired_tests.compute_event_test(np.array([-3.0]), np.array([[-8.0], [-9.0]])) == pytest.approx(expected)
