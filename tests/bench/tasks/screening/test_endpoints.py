import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.tasks.screening.algorithms.cepstral_classifiers.endpoints import find_voiced_spans
from bench.tasks.screening.vowels import synthesise

RULES = ("dynamic", "literal", "classic")


def synthesise_vowel(rng, rate, seconds):
    return synthesise(rng, rate, seconds, rng.uniform(80, 260), 0.02, 0.08, 0.05, rng.uniform(0, 0.3))


def synthesise_clip(rng, rate, pause_fraction, snr=30, pause_count=2):
    """Return four seconds that start voiced, and a mask of the voiced samples."""
    voiced = np.arange(4 * rate) / (4 * rate) * pause_count % 1 < 1 - pause_fraction
    samples = synthesise_vowel(rng, rate, 4.1)[rate // 20 :][: len(voiced)]
    return samples * voiced + rng.normal(0, samples.std() * 10 ** (-snr / 20), len(voiced)), voiced


def compute_voiced_mask(samples, rate, method="dynamic"):
    mask = np.zeros(len(samples), bool)
    for start, end in find_voiced_spans(samples, rate, method):
        mask[start:end] = True
    return mask


@pytest.mark.parametrize("rate, snr", [(8000, 15), (8000, 25), (8000, 200), (44100, 20), (96000, 40)])
def test_dynamic_rule_keeps_voiced_samples_that_the_classic_rule_drops(rate, snr):
    rng = np.random.default_rng(rate + snr)
    for pause_fraction in (0, 0.05, 0.2, 0.45, 0.7):
        samples, voiced = synthesise_clip(rng, rate, pause_fraction, snr)
        detected = compute_voiced_mask(samples, rate)
        assert detected[voiced].mean() >= 0.95
        assert not pause_fraction or detected[~voiced].mean() <= 0.1
        assert compute_voiced_mask(samples, rate, "classic")[voiced].mean() < 0.25


@pytest.mark.parametrize("method", RULES)
def test_every_rule_detects_a_vowel_after_silence(method):
    samples, voiced = synthesise_clip(np.random.default_rng(0), 8000, 0.6)
    assert (compute_voiced_mask(samples[::-1], 8000, method) == voiced[::-1]).mean() > 0.9


def test_literal_rule_truncates_a_fading_vowel_and_dynamic_rule_does_not():
    samples = synthesise_vowel(np.random.default_rng(0), 8000, 4) * np.geomspace(1, 0.1, 32000)
    assert compute_voiced_mask(samples, 8000, "literal").mean() < 0.85
    assert compute_voiced_mask(samples, 8000).mean() > 0.98


def test_endpoints_are_robust_to_a_click_and_dc_offset():
    samples, voiced = synthesise_clip(np.random.default_rng(0), 8000, 0.5)
    samples[100] = 500
    assert (compute_voiced_mask(samples + 0.3, 8000) == voiced).mean() > 0.98


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.floats(0, 0.7), st.floats(1e-5, 1e3), st.sampled_from(RULES))
def test_endpoints_are_independent_of_gain(seed, pause_fraction, gain, method):
    samples = synthesise_clip(np.random.default_rng(seed), 8000, pause_fraction)[0][::-1]
    assert np.array_equal(find_voiced_spans(samples * gain, 8000, method), find_voiced_spans(samples, 8000, method))


@pytest.mark.parametrize("method", RULES)
def test_silence_has_no_span_and_a_very_short_signal_is_one_span(method):
    assert find_voiced_spans(np.zeros(8000), 8000, method).shape == (0, 2)
    assert find_voiced_spans(np.arange(100.0), 8000, method).tolist() == [[0, 100]]
