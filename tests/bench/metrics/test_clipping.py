import numpy as np
import pytest

from bench.corpus.audio import read_mono
from bench.metrics.clipping import measure_clipping
from tests.workspace import SAMPLES

HARMLESS_CHANGES = {
    "none": lambda signal: signal,
    "dither": lambda signal: signal + np.random.default_rng(0).triangular(-1, 0, 1, len(signal)) / 32768,
    "float16": lambda signal: signal.astype(np.float16).astype(float),
    "int16": lambda signal: np.round(signal * 32768) / 32768,
}


@pytest.fixture(scope="module")
def speech():
    signal = read_mono(SAMPLES / "john" / "1.flac", 16000).astype(float)
    return 0.2 * signal / np.abs(signal).max()


@pytest.mark.parametrize("change", HARMLESS_CHANGES.values(), ids=HARMLESS_CHANGES)
@pytest.mark.parametrize("ceiling", [0.01, 0.05, 0.1, 1])
def test_clipped_fraction_is_measured_at_any_ceiling(speech, ceiling, change):
    expected = np.mean(np.abs(speech) >= ceiling)
    assert measure_clipping(change(speech.clip(-ceiling, ceiling)), 0.2) == pytest.approx(expected, rel=0.1)


def test_clipping_on_one_side_is_measured(speech):
    assert measure_clipping(speech.clip(-0.05), 0.2) == pytest.approx(np.mean(speech <= -0.05), rel=0.1)


def test_samples_beyond_full_scale_count_unless_the_input_has_that_scale(speech):
    assert measure_clipping(20 * speech, 0.2) == pytest.approx(np.mean(np.abs(20 * speech) > 1), rel=0.01)
    assert measure_clipping(32768 * speech, 0.2 * 32768) == 0


def test_extra_peak_sample_adds_two_or_fewer_to_clipped_count():
    counts = [1000 * measure_clipping(0.5 * (np.arange(1000) < peak_count), 1) for peak_count in range(1, 30)]
    assert (counts[0], counts[-1]) == pytest.approx((0, 29))
    assert np.diff(counts).max() == pytest.approx(2)


def test_tone_silence_and_coarsely_quantised_speech_are_not_clipped(speech):
    for signal in (np.sin(0.1 * np.arange(16000)), np.zeros(100), np.round(100 * speech) / 32768):
        assert measure_clipping(signal, 1) == 0
