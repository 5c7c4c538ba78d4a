import numpy as np
import pytest
import scipy.signal
import soundfile
import soxr

from bench.tasks.screening.inference import SupportedRates, get_supported_rates, read_voices
from bench.tasks.screening.schema import SyntheticVowels
from bench.tasks.screening.synthetic import list_vowel_specs
from lab import UserError
from tests.workspace import SAMPLES

RATE = 8000
ANY_RATE = SupportedRates([RATE], minimum=RATE)
TIMES = np.arange(2 * RATE) / RATE
NOISE = np.random.default_rng(0).normal(size=len(TIMES))


def synthesise_tones(*frequencies):
    return sum(np.sin(2 * np.pi * frequency * TIMES) / order for order, frequency in enumerate(frequencies, 1))


def synthesise_vowel():
    samples = list_vowel_specs(SyntheticVowels(seconds=2, rate=RATE))[0].synthesise_samples()
    return samples / np.abs(samples).max()


def read_samples(directory, samples, rate=RATE):
    soundfile.write(directory / "file.wav", samples, rate)
    return read_voices([directory / "file.wav"], RATE, ANY_RATE, "test")


NON_VOICES = {
    "white noise": NOISE,
    "brown noise": scipy.signal.lfilter([1], [1, -0.99], NOISE),
    "rumble": scipy.signal.sosfilt(scipy.signal.butter(4, (50, 300), "band", fs=RATE, output="sos"), NOISE),
    "tone": synthesise_tones(220),
    "tone in noise": synthesise_tones(220) + NOISE / 5,
    "dial tone": synthesise_tones(350, 440),
    "chirp": scipy.signal.chirp(TIMES, 100, 2, 400),
    "hum": synthesise_tones(*range(100, 2000, 100)),
    "hum in noise": synthesise_tones(*range(120, 600, 120)) + NOISE / 5,
    "buzzer": scipy.signal.sawtooth(2 * np.pi * 173.3 * TIMES),
}


@pytest.mark.parametrize("name", NON_VOICES)
def test_sound_without_a_voice_is_rejected(tmp_path, name):
    with pytest.raises(UserError, match=r"file\.wav holds no voice"):
        read_samples(tmp_path, 0.5 * NON_VOICES[name] / np.abs(NON_VOICES[name]).max())


def test_running_speech_is_rejected():
    paths = sorted(SAMPLES.glob("*/[12].flac"))
    with pytest.raises(UserError) as rejection:
        read_voices(paths, RATE, ANY_RATE, "test")
    assert str(rejection.value).count("running speech") == len(paths) == 6


def test_clipping_is_rejected_at_any_level_rate_and_channel(tmp_path):
    vowel = synthesise_vowel()
    assert len(read_samples(tmp_path, vowel)) == 1
    clipped = np.clip(3 * vowel, -1, 1)
    wideband = np.clip(3 * soxr.resample(vowel, RATE, 44100), -1, 1)
    for samples, rate in ((clipped / 10, RATE), (np.column_stack([clipped, vowel]), RATE), (wideband, 44100)):
        with pytest.raises(UserError, match="is clipped"):
            read_samples(tmp_path, samples, rate)


def test_clipping_before_resampling_gives_a_warning(tmp_path, caplog):
    read_samples(tmp_path, soxr.resample(np.clip(5 * synthesise_vowel(), -1, 1) / 2, RATE, 16000), 16000)
    assert "may have been clipped" in caplog.text


def test_real_vowels_are_accepted_and_rejected_once_clipped(tmp_path, shared):
    paths = sorted((shared / "data/audio/uams-pd-voice").glob("*/*.wav"))
    assert len(read_voices(paths, RATE, ANY_RATE, "test")) == 54
    for path in paths:
        with pytest.raises(UserError, match="is clipped"):
            read_samples(tmp_path, np.clip(3 * soundfile.read(path)[0], -1, 1))


@pytest.mark.parametrize(
    ("training", "analysis_rate", "feature_rate", "expected"),
    [
        ([8000], 8000, None, [8000]),
        ([44100], 44100, None, [44100]),
        ([44100], 16000, None, [44100, 48000]),
        ([8000, 44100], 7000, None, [8000, 16000, 44100, 48000]),
        ([44100], 44100, 8000, [8000, 16000, 44100, 48000]),
    ],
)
def test_supported_rates_are_those_that_give_the_training_band(training, analysis_rate, feature_rate, expected):
    supported = get_supported_rates(training, analysis_rate, feature_rate)
    assert [rate for rate in (6000, 8000, 16000, 44100, 48000) if rate in supported] == expected
