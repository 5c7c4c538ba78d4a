import numpy as np
import pytest
from scipy.signal import butter, fftconvolve, lfilter

from bench.acoustics.clock_resampling import resample_to_clock
from bench.corpus.audio import read_mono
from bench.dsp import delay
from bench.dsp.delay import Delay, estimate_delay, estimate_latency
from tests.workspace import SAMPLES

RATE = 16000


@pytest.fixture(scope="module")
def speech():
    return read_mono(SAMPLES / "john" / "1.flac", RATE)[: 2 * RATE]


def shift_signal(signal, lag):
    return resample_to_clock(signal[None], 0, -lag, len(signal))[0]


@pytest.mark.parametrize("lag", [0, 1, -1, 0.5, 160, 31.5, -3200.25, 12000])
@pytest.mark.parametrize("gain", [1e-4, -32768])
def test_lag_and_polarity_are_measured_in_noise_at_any_gain(speech, lag, gain):
    noise = 0.3 * speech.std() * np.random.default_rng(0).standard_normal(len(speech))
    output = gain * (shift_signal(speech, lag) + noise)
    expected = Delay(pytest.approx(lag, abs=0.07), inverted=gain < 0)
    assert estimate_delay(speech, output) == expected
    assert estimate_latency(speech, output, RATE) == expected


def test_lags_beyond_max_lag_are_ignored(speech):
    output = shift_signal(speech, 5000) + 0.5 * shift_signal(speech, 100)
    assert estimate_delay(speech, output, 1000).samples == pytest.approx(100, abs=0.1)


def test_reflection_stronger_than_direct_path_is_no_latency(speech):
    response = np.zeros(400)
    response[[0, 90, 399]] = 1, 1.2, 0.4
    reverberant = fftconvolve(speech, response)[: len(speech)]
    assert estimate_delay(speech, reverberant).samples == pytest.approx(90, abs=0.1)
    assert estimate_latency(speech, reverberant, RATE) == Delay(0)
    assert estimate_latency(reverberant, speech, RATE) == Delay(0)


def test_high_pass_filter_is_neither_latency_nor_inversion(speech):
    assert estimate_latency(speech, lfilter(*butter(2, 100, "high", fs=RATE), speech), RATE) == Delay(0)


def test_unrelated_and_silent_outputs_have_no_latency(speech):
    other_talker = read_mono(SAMPLES / "cori" / "1.flac", RATE)[: len(speech)]
    for output in (np.random.default_rng(0).standard_normal(len(speech)), other_talker, np.zeros(len(speech))):
        assert estimate_latency(speech, output, RATE) == Delay(0)


def test_long_signal_is_correlated_where_the_output_is_active(speech, monkeypatch):
    monkeypatch.setattr(delay, "WINDOW_SAMPLES", RATE)
    source = np.r_[10 * speech[::-1], speech]
    output = shift_signal(np.r_[0 * speech, speech], 480)
    assert estimate_latency(source, output, RATE // 2) == Delay(480)
