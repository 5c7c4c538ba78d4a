import numpy as np
import pytest
from scipy.signal import hilbert

from bench.corpus.audio import read_mono
from bench.metrics import level
from bench.metrics.level import MIN_LEVEL_DB, measure_level
from tests.workspace import SAMPLES

RATE = 16000


@pytest.fixture(scope="module")
def speech():
    return read_mono(SAMPLES / "john" / "1.flac", RATE)[: 3 * RATE].astype(float)


@pytest.mark.parametrize("gain", [1, 0.1, -32768, 1e30])
def test_level_equals_gain_regardless_of_added_noise(speech, gain):
    noise = speech.std() * np.random.default_rng(0).standard_normal(len(speech))
    assert measure_level(speech, gain * (speech + noise), RATE) == pytest.approx(20 * np.log10(abs(gain)), abs=0.1)


def test_phase_shift_does_not_change_level(speech):
    assert measure_level(speech, hilbert(speech).imag, RATE) == pytest.approx(0, abs=0.2)


def test_silence_has_a_finite_level(speech):
    assert measure_level(speech, 0 * speech, RATE) == MIN_LEVEL_DB


def test_level_accumulates_over_all_blocks(speech, monkeypatch):
    monkeypatch.setattr(level, "BLOCK_SAMPLES", 5000)
    assert measure_level(np.r_[speech, speech], np.r_[speech, 0 * speech], RATE) == pytest.approx(-6, abs=0.1)
