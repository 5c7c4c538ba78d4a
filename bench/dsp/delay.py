"""Time delay estimation by generalised cross-correlation with the phase transform (GCC-PHAT)."""

from dataclasses import dataclass

import numpy as np
import scipy.fft

from bench.dsp.arrays import FloatArray

WINDOW_SAMPLES = 1 << 19
"""Longer signals are correlated in one window of this length, which bounds time and memory."""
MIN_PEAK_RATIO = 8.0
"""The minimum ratio of a peak to the correlation's RMS. Unrelated signals stay below it."""
MIN_ZERO_LAG_RATIO = 0.3
"""If the correlation at lag 0 exceeds this fraction of the strongest peak, that peak is a reflection, not a delay."""
MAIN_LOBE_SAMPLES = 8
ZERO_LAG_TOLERANCE_SAMPLES = 0.2
INTEGER_LAG_TOLERANCE_SAMPLES = 0.1


@dataclass(frozen=True)
class Delay:
    samples: float
    """The lag of the signal behind the reference. Negative if it leads."""
    inverted: bool = False


def estimate_delay(reference: FloatArray, signal: FloatArray, max_lag: int | None = None) -> Delay:
    """Return the strongest path from `reference` to `signal` [samples], to 1/32 sample, within `max_lag` samples."""
    correlation = _correlate_phat(reference, signal, _find_peak_index(reference))
    return _interpolate_peak(correlation, _find_strongest_lag(correlation, max_lag))


def estimate_latency(source: FloatArray, output: FloatArray, max_lag: int) -> Delay:
    """Return the latency of a processor from its input `source` and its `output` [samples], within `max_lag` samples.

    The latency is exactly 0 unless the signals show otherwise: for an output that is unrelated to `source`, and for one
    that adds or removes reverberation without moving the direct path.
    """
    correlation = _correlate_phat(source, output, _find_peak_index(output))
    lag = _find_strongest_lag(correlation, max_lag)
    strongest = abs(correlation[lag])
    noise_floor = MIN_PEAK_RATIO * np.sqrt(np.mean(np.square(correlation)))
    if strongest <= noise_floor:
        return Delay(0.0)
    if abs(lag) > MAIN_LOBE_SAMPLES and abs(correlation[0]) > max(MIN_ZERO_LAG_RATIO * strongest, noise_floor):
        return Delay(0.0, bool(correlation[0] < 0))
    peak = _interpolate_peak(correlation, lag)
    nearest = round(peak.samples)
    tolerance = INTEGER_LAG_TOLERANCE_SAMPLES if nearest else ZERO_LAG_TOLERANCE_SAMPLES
    return Delay(float(nearest), peak.inverted) if abs(peak.samples - nearest) < tolerance else peak


def get_overlap(reference: FloatArray, signal: FloatArray, lag: int) -> tuple[FloatArray, FloatArray]:
    """Return views of the parts of both [samples] that correspond, if `signal` lags by `lag` samples."""
    reference = reference[max(-lag, 0) :]
    signal = signal[max(lag, 0) :]
    return reference[: len(signal)], signal[: len(reference)]


def _find_peak_index(signal: FloatArray) -> int:
    return int(np.abs(signal).argmax())


def _correlate_phat(reference: FloatArray, signal: FloatArray, center_index: int) -> FloatArray:
    """Return the whitened cross-correlation in a window around `center_index`, with negative lags at its end."""
    length = min(len(reference), len(signal))
    start = max(0, min(center_index - WINDOW_SAMPLES // 2, length - WINDOW_SAMPLES))
    window = slice(start, min(start + WINDOW_SAMPLES, length))
    pair = np.array([reference[window], signal[window]], np.float64)
    size = scipy.fft.next_fast_len(2 * pair.shape[1], real=True)
    reference_spectrum, signal_spectrum = scipy.fft.rfft(pair, size)
    cross = signal_spectrum * reference_spectrum.conj()
    magnitude = np.abs(cross)
    # The floor keeps rounding noise in empty bands from being amplified.
    return np.asarray(scipy.fft.irfft(cross / (magnitude + 1e-4 * magnitude.mean() + 1e-300), size))


def _find_strongest_lag(correlation: FloatArray, max_lag: int | None) -> int:
    size = len(correlation)
    magnitude = np.abs(correlation)
    if max_lag is not None:
        magnitude[max_lag + 1 : size - max_lag] = 0
    return (int(magnitude.argmax()) + size // 2) % size - size // 2


def _interpolate_peak(correlation: FloatArray, lag: int) -> Delay:
    taps = np.arange(-32, 33)
    offsets = np.linspace(-1, 1, 65)
    values = np.sinc(offsets[:, None] - taps) @ correlation.take(lag + taps, mode="wrap")
    best = np.abs(values).argmax()
    return Delay(float(lag + offsets[best]), bool(values[best] < 0))
