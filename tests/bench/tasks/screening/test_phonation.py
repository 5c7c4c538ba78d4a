import dataclasses
import tracemalloc

import numpy as np
import parselmouth
import pytest
import soundfile
from parselmouth.praat import call

from bench.tasks.screening.phonation import cycles, measure
from bench.tasks.screening.vowels import synthesise


def synthesise_vowel(rate=8000, seconds=2, f0=120, jitter=0.005, shimmer=0.03, tremor=0, breathiness=0.003, **options):
    return synthesise(np.random.default_rng(0), rate, seconds, f0, jitter, shimmer, tremor, breathiness, **options)


def measure_with_praat(samples, rate):
    sound = parselmouth.Sound(samples.astype(float), rate)
    pitch = sound.to_pitch(0.01, 60, 500)
    pulses = call([sound, pitch], "To PointProcess (cc)")
    cepstra = call(sound, "To PowerCepstrogram", 60, 0.002, 4000, 50)
    return (
        call(pitch, "Get quantile", 0, 0, 0.5, "Hertz"),
        100 * call(pulses, "Get jitter (local)", 0, 0, 1e-4, 0.02, 1.3),
        100 * call([sound, pulses], "Get shimmer (local)", 0, 0, 1e-4, 0.02, 1.3, 1.6),
        call(sound.to_harmonicity_cc(0.01, 75, 0.1, 1), "Get mean", 0, 0),
        call(cepstra, "Get CPPS", "no", 0.02, 0.001, 60, 500, 0.05, "Parabolic", 0.001, 0, "Straight", "Robust"),
    )


def get_measure_values(samples, rate):
    return dataclasses.astuple(measure(samples, rate))[:5]


@pytest.mark.parametrize(("rate", "f0", "name"), [(8000, 120, "a"), (44100, 200, "u"), (96000, 100, "i")])
@pytest.mark.parametrize("measure_voice", [get_measure_values, measure_with_praat])
def test_measures_match_the_synthesis_parameters(rate, f0, name, measure_voice):
    parameters = {"rate": rate, "seconds": 1, "f0": f0, "vowel": name, "jitter": 0, "shimmer": 0, "breathiness": 0}
    assert measure_voice(synthesise_vowel(**parameters | {"jitter": 0.01}), rate)[:2] == (
        pytest.approx(f0, 0.01),
        pytest.approx(1, 0.2),
    )
    assert measure_voice(synthesise_vowel(**parameters | {"shimmer": 0.05}), rate)[2] == pytest.approx(
        5, 0.3
    )  # ringing adds some
    assert measure_voice(synthesise_vowel(**parameters | {"breathiness": 0.03}), rate)[3] == pytest.approx(15.1, abs=2)


def test_real_voices_agree_with_praat(shared):
    voices = [soundfile.read(path) for path in sorted(shared.glob("data/audio/uams-pd-voice/*/*.wav"))[::4]]
    errors = np.abs([np.subtract(get_measure_values(*voice), measure_with_praat(*voice)) for voice in voices])
    assert (np.median(errors, axis=0) < [0.1, 0.04, 0.3, 0.5, 0.3]).all()
    assert (errors < [0.5, 0.2, 3.5, 3, 2]).all()


def test_tremor_has_the_requested_depth_and_rate():
    sound = parselmouth.Sound(synthesise_vowel(seconds=4, jitter=0, tremor=0.04).astype(float), 8000)
    f0 = sound.to_pitch(0.01).selected_array["frequency"][5:-5]
    assert f0.std() * np.sqrt(2) / 120 == pytest.approx(0.04, 0.1)
    assert 3.8 < np.fft.rfftfreq(len(f0), 0.01)[np.abs(np.fft.rfft(f0 - f0.mean())).argmax()] < 7.2


@pytest.mark.parametrize("period", [200.0, -200.0])
def test_best_lag_maximises_normalised_correlation(period):
    signal = synthesise_vowel(cycles.RATE, 0.2, 155)
    template = signal[3000:3200]
    lags = np.arange(160, 251) * int(np.sign(period))
    candidates = np.array([signal[3000 + lag : 3200 + lag] for lag in lags])
    r = candidates @ template / np.linalg.norm(candidates, axis=1) / np.linalg.norm(template)
    assert cycles.find_best_lag(signal, 3000, 200, period) == (
        pytest.approx(lags[r.argmax()], abs=0.5),
        pytest.approx(r.max(), abs=0.01),
    )


def test_measures_are_robust_to_gain_offset_and_pauses():
    voice = synthesise_vowel()
    assert get_measure_values(voice * 1e-3 + 0.01, 8000) == pytest.approx(get_measure_values(voice, 8000), 0.01)
    paused = np.concatenate([np.zeros(8000), voice, np.zeros(8000)])
    assert get_measure_values(paused, 8000) == pytest.approx(get_measure_values(voice, 8000), 0.1)
    assert measure(paused, 8000).voiced == pytest.approx(2, abs=0.06)


@pytest.mark.parametrize(
    "samples", [np.zeros(8000), np.random.default_rng(0).normal(size=8000), synthesise_vowel()[:9]]
)
def test_unvoiced_signal_gives_nan_measures(samples):
    assert np.isnan(get_measure_values(samples, 8000)).all()
    assert measure(samples, 8000).voiced == 0


@pytest.mark.parametrize("samples", [np.empty(0), np.ones((800, 2)), np.full(800, np.nan)])
def test_invalid_array_is_rejected(samples):
    with pytest.raises(ValueError, match="one channel of finite samples"):
        measure(samples, 8000)


@pytest.mark.parametrize("rate", [8000, 96000])
@pytest.mark.parametrize("name", "au")
def test_clipping_is_distinguished_from_peak_normalisation(rate, name):
    voice = 2 * synthesise_vowel(rate, 1, vowel=name)
    assert not measure(voice, rate).clipped
    assert not measure(2 * synthesise_vowel(rate, 1, 125, 0, 0, 0, 0, vowel=name), rate).clipped
    assert measure(np.clip(2 * voice, -1, 1) / 10, rate).clipped


def test_noise_is_distinguished_from_breathiness():
    voice = synthesise_vowel()
    noise = np.random.default_rng(1).normal(size=24000) * voice.std()
    assert not measure(synthesise_vowel(breathiness=0.2), 8000).noisy
    assert not measure(voice + noise[:16000] / 100, 8000).noisy
    assert measure(voice + noise[:16000] / 10, 8000).noisy
    rumble = np.convolve(noise, np.hanning(9) / 4, "same")
    assert measure(np.pad(voice, 4000) + rumble / 5, 8000).noisy


def test_two_minutes_need_under_200_mb():
    voice = np.tile(synthesise_vowel(96000), 60)
    measure(voice[:96000], 96000)
    tracemalloc.start()
    measures = measure(voice, 96000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert measures.voiced > 115
    assert peak < 200e6
