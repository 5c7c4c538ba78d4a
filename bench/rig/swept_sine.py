"""Impulse response measurement with an exponential swept sine."""

import numpy as np
import scipy.fft

from bench.dsp.arrays import FloatArray

MIN_FREQUENCY_HZ = 50.0  # lower frequencies would overload a small loudspeaker
MAX_RELATIVE_FREQUENCY = 0.475  # as a fraction of the sample rate
FADE_IN_S = 0.05
FADE_OUT_S = 0.005
REGULARISATION = 1e-5  # relative to the sweep's strongest bin, so that out-of-band noise is not amplified
LEAD_S = 0.005  # retained before the direct sound


def generate_sweep(seconds: float, rate: int) -> FloatArray:
    """Return an exponential sweep [samples] with a peak of 1 and equal time per octave."""
    time = np.arange(round(seconds * rate)) / rate
    growth = np.log(min(MAX_RELATIVE_FREQUENCY * rate, 22000) / MIN_FREQUENCY_HZ) / seconds
    fade = np.clip(np.minimum(time / FADE_IN_S, time[::-1] / FADE_OUT_S), 0, 1)
    return np.asarray(
        np.sin(2 * np.pi * MIN_FREQUENCY_HZ * np.expm1(growth * time) / growth) * np.sin(np.pi / 2 * fade) ** 2
    )


def deconvolve_sweep(recording: FloatArray, played: FloatArray) -> FloatArray:
    """Return the responses [mics, lags] from the sweep `played` [samples] to `recording` [mics, samples + lags - 1].

    A loudspeaker's harmonic distortion appears at negative lags, which are discarded.
    """
    fft_size = scipy.fft.next_fast_len(recording.shape[1] + len(played), real=True)
    spectrum = scipy.fft.rfft(played, fft_size)
    power = np.abs(spectrum) ** 2
    inverse = spectrum.conj() / (power + REGULARISATION * power.max())
    lag_count = recording.shape[1] - len(played) + 1
    return np.array(
        [
            scipy.fft.irfft(scipy.fft.rfft(row - row.mean(), fft_size) * inverse, fft_size)[:lag_count]
            for row in recording
        ]
    )


def trim_to_arrival(responses: FloatArray, seconds: float, rate: int) -> FloatArray:
    """Return `seconds` of `responses` [mics, samples], from `LEAD_S` before the first arrival.

    Delays between microphones are preserved.
    """
    arrival = int((np.abs(responses).max(axis=0) >= np.abs(responses).max() / 4).argmax())
    return responses[:, max(0, arrival - round(LEAD_S * rate)) :][:, : round(seconds * rate)]


def compute_peak_to_noise(responses: FloatArray) -> FloatArray:
    """Return each response's peak over the RMS of its last quarter [mics], in dB. Pure noise gives about 13."""
    floor = responses[:, -max(1, responses.shape[1] // 4) :].std(axis=1)
    return np.asarray(20 * np.log10((np.abs(responses).max(axis=1) + 1e-20) / (floor + 1e-20)))
