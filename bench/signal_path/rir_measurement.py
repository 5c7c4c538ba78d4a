"""Test signals played through a sound card: calibration noise, and a sweep that measures impulse responses."""

import numpy as np

from bench.acoustics.noise import compute_rms, draw_noise
from bench.corpus.multichannel_audio import pad_or_trim, resample_audio
from bench.dsp.arrays import FloatArray
from bench.rig import swept_sine
from bench.rig.drive_levels import SAFE_LEVEL_DBFS
from bench.scenario.scene_schema import Noise
from devices.kinds.soundcard import driver
from lab.errors import UserError

SPEECH_RATE = 16000  # in this band, a small loudspeaker attenuates the noise as much as it does speech
LATENCY_PADDING_S = 0.5
MIN_PEAK_TO_NOISE_DB = 25


def play_calibration_noise(card: str | None, channel: int, seconds: float, rate: int) -> None:
    """Play `seconds` of pink noise at `SAFE_LEVEL_DBFS` on one output `channel`."""
    samples = round(seconds * SPEECH_RATE)
    rng = np.random.default_rng(0)
    pink = draw_noise(Noise(kind="pink", snr=0), np.zeros((1, 3)), samples=samples, rate=SPEECH_RATE, rng=rng)
    noise = resample_audio(pink, SPEECH_RATE, rate)[0]
    signal = np.zeros((channel + 1, len(noise)), np.float32)
    signal[channel] = noise * 10 ** (SAFE_LEVEL_DBFS / 20) / compute_rms(noise)
    with driver.SoundCardDriver(card, rate, len(signal), 0) as stream:
        stream.play_signal(pad_or_trim(signal, len(noise) + round(stream.latency * rate)))


def measure_responses(
    card: str | None, output: int, inputs: list[int], level: float, seconds: float, tail: float, rate: int
) -> FloatArray:
    """Return responses [inputs, samples] of `tail` seconds, from a sweep of `seconds` that peaks at `level` dBFS.

    Raises UserError if the recording clips or an input does not receive the sweep.
    """
    played = 10 ** (level / 20) * swept_sine.generate_sweep(seconds, rate)
    signal = np.pad(played, (0, round((tail + LATENCY_PADDING_S) * rate)))
    recording = driver.play_and_record(card, signal[None], rate, [output], inputs)
    if driver.count_clipped_samples(recording):
        raise UserError("the recording clipped, so nothing was stored; lower --level or the inputs' gain")
    responses = swept_sine.trim_to_arrival(swept_sine.deconvolve_sweep(recording, played), tail, rate)
    for channel, peak_to_noise_db in zip(inputs, swept_sine.compute_peak_to_noise(responses), strict=True):
        if not peak_to_noise_db >= MIN_PEAK_TO_NOISE_DB:
            advice = "check the wiring, or raise --level or --seconds"
            raise UserError(f"input {channel} did not receive the sweep, so nothing was stored; {advice}")
    return responses
