import numpy as np
import pytest
import soxr
from scipy.signal import butter, fftconvolve, lfilter

from bench.corpus.audio import read_mono
from bench.metrics.sdr_improvement import measure_processing
from bench.rig import sync_markers
from tests.workspace import SAMPLES

RATE = 16000


def test_markers_give_offset_and_drift_with_noise_and_reverberation():
    rng = np.random.default_rng(0)
    played = np.zeros(7 * RATE)
    for start in (RATE // 2, 11 * RATE // 2):
        played[start : start + RATE // 5] = sync_markers.generate_marker(RATE)
    response = rng.standard_normal(RATE) * 0.05 * 10 ** (-3 * np.arange(RATE) / (0.6 * RATE))
    response[0] = 1
    recording = soxr.resample(fftconvolve(played, response), RATE, RATE * (1 + 120e-6))
    noise = 0.3 * rng.standard_normal(len(recording))
    first = sync_markers.find_marker((recording + noise)[: 2 * RATE], RATE)
    assert first == pytest.approx(RATE // 2, abs=2)
    assert 1e6 * (sync_markers.estimate_clock_ratio(recording + noise, RATE, first, 5) - 1) == pytest.approx(120, abs=2)
    assert sync_markers.find_marker(noise, RATE) is None
    assert (
        sync_markers.estimate_clock_ratio(np.delete(recording, slice(3 * RATE, 3 * RATE + 400)), RATE, first, 5) is None
    )


@pytest.mark.parametrize(("gain", "delay", "ppm"), [(10, 0.03, 50), (20, 0.2, -300), (0, 0, 0)])
def test_known_gain_is_measured_despite_delay_drift_and_filtering(gain, delay, ppm):
    speech = np.concatenate([read_mono(SAMPLES / "john" / f"{n}.flac", RATE) for n in (1, 2)])[: 5 * RATE]
    noise = soxr.resample(np.random.default_rng(0).standard_normal(len(speech) * 3 // 4), 3, 4) * speech.std()
    output = lfilter(*butter(2, 30, "high", fs=RATE), speech + noise * 10 ** (-gain / 20))
    output = np.pad(soxr.resample(output, RATE, RATE * (1 + ppm / 1e6)), (round(delay * RATE), 99))[: len(speech)]
    scores = measure_processing(-0.3 * output, speech + noise, speech, RATE)
    assert scores.gain == pytest.approx(gain, abs=0.5)
    assert scores.delay == pytest.approx(1000 * delay, abs=1)
    assert scores.drift == pytest.approx(ppm, abs=5)
    assert scores.level == pytest.approx(20 * np.log10(0.3), abs=0.3)
    assert (scores.polarity, scores.clipping) == (0, 0)
    clipped = measure_processing(output.clip(-output.std(), output.std()), speech + noise, speech, RATE)
    assert clipped.polarity == 1
    assert clipped.clipping > 0.1
