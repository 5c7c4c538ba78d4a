"""Glottal cycle detection by waveform matching, and the jitter, shimmer and harmonicity of the cycles."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from bench.dsp.arrays import FloatArray
from bench.tasks.screening.phonation import pitch

RATE = 32000  # high enough for parabolic interpolation of a peak
HOP_SAMPLES = round(RATE * pitch.HOP_S)
MIN_CYCLE_CORRELATION = 0.3
# A larger ratio between adjacent cycles is a voice break.
MAX_PERIOD_RATIO = 1.3
MAX_AMPLITUDE_RATIO = 1.6
HNR_WINDOW_SAMPLES = RATE // 75


def compute_perturbations(signal: FloatArray, f0: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the relative differences in period and in amplitude between adjacent cycles.

    `signal` is [samples] at RATE, and `f0` its pitch [frames] in Hz. The means of the results are the local jitter and
    shimmer.
    """
    edges = np.flatnonzero(np.diff(np.isfinite(f0), prepend=False, append=False)).reshape(-1, 2)
    runs = [np.append(_find_pitch_marks(signal, RATE / f0[first:last], first), np.nan) for first, last in edges]
    marks = np.concatenate([np.empty(0), *runs])
    periods = np.diff(marks)
    periods[periods > RATE / 50] = np.nan
    regular = _are_within_ratio(periods, MAX_PERIOD_RATIO)
    amplitudes = _compute_amplitudes(signal, np.where(regular, marks[1:-1], np.nan), periods)
    return _compute_relative_steps(periods, regular), _compute_relative_steps(
        amplitudes, _are_within_ratio(amplitudes, MAX_AMPLITUDE_RATIO)
    )


def _are_within_ratio(values: FloatArray, factor: float) -> NDArray[np.bool_]:
    return np.maximum(values[1:], values[:-1]) < factor * np.minimum(values[1:], values[:-1])


def _compute_relative_steps(values: FloatArray, is_valid: NDArray[np.bool_]) -> FloatArray:
    return np.abs(np.diff(values))[is_valid] / values[1:][is_valid].mean() if is_valid.any() else np.empty(0)


@njit(cache=True, nogil=True)
def compute_hnr(signal: FloatArray, f0: FloatArray) -> FloatArray:
    """Return the harmonics-to-noise ratio [frames] in dB of [samples] at RATE, with pitch `f0` [frames]."""
    ratios = np.full(len(f0), np.nan)
    for n in np.flatnonzero(np.isfinite(f0)):
        period = RATE / f0[n]
        r = find_best_lag(signal, int(n * HOP_SAMPLES - (HNR_WINDOW_SAMPLES + period) / 2), HNR_WINDOW_SAMPLES, period)[
            1
        ]
        if r > 0:
            ratios[n] = 10 * np.log10(r / max(1 - r, 1e-6))
    return ratios


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def find_best_lag(signal: FloatArray, start: int, width: int, period: float) -> tuple[float, float]:
    """Return the lag near `period`, of either sign, at which a segment best repeats, and the correlation there.

    The segment is `width` samples from `start`. The correlation is 0 if there is no peak.
    """
    low, high = int(min(0.8 * period, 1.25 * period)) - 1, int(max(0.8 * period, 1.25 * period)) + 1
    if start + min(low, 0) < 0 or start + width + max(high, 0) > len(signal):
        return period, 0.0
    template = signal[start : start + width].astype(np.float64)
    search_region = signal[start + low : start + high + width].astype(np.float64)
    energy = np.sum(template * template)
    r = np.empty(high - low + 1)
    for k in range(len(r)):
        candidate = search_region[k : k + width]
        product, candidate_energy = 0.0, 0.0
        for i in range(width):
            product += template[i] * candidate[i]
            candidate_energy += candidate[i] * candidate[i]
        r[k] = product / np.sqrt(energy * candidate_energy + 1e-30)
    lag, best = period, 0.0
    for k in range(1, len(r) - 1):
        if r[k - 1] < r[k] >= r[k + 1] and r[k] > best:
            shift = (r[k + 1] - r[k - 1]) / (2 * (2 * r[k] - r[k - 1] - r[k + 1]))
            lag, best = low + k + shift, r[k] + (r[k + 1] - r[k - 1]) * shift / 4
    return lag, best


@njit(cache=True, nogil=True)
def _find_pitch_marks(signal: FloatArray, periods: FloatArray, first: int) -> FloatArray:
    """Return one position per cycle of the voiced run that starts at frame `first`.

    A cycle that does not correlate with the previous one gives NaN. The search runs in both directions from the peak of
    the middle cycle, where the voice is most stable.
    """
    begin, end = (first - 0.5) * HOP_SAMPLES, (first + len(periods) - 0.5) * HOP_SAMPLES
    middle = (begin + end) / 2
    half_period = periods[len(periods) // 2] / 2
    low = min(max(int(middle - half_period), 0), len(signal) - 1)
    anchor = float(low + np.argmax(np.abs(signal[low : int(middle + half_period)])))
    marks = [anchor]
    for direction in (-1, 1):
        marks.reverse()
        position = anchor
        while begin < position < end:
            period = periods[min(int((position - begin) / HOP_SAMPLES), len(periods) - 1)]
            lag, r = find_best_lag(signal, round(position - period / 2), round(period), direction * period)
            position += lag
            if begin < position < end:
                marks.append(position if r > MIN_CYCLE_CORRELATION else np.nan)
    return np.array(marks)


@njit(cache=True, nogil=True)
def _compute_amplitudes(signal: FloatArray, marks: FloatArray, periods: FloatArray) -> FloatArray:
    """Return the RMS around each mark, under a Hann window that extends a fifth of the way to its neighbours."""
    amplitudes = np.full(len(marks), np.nan)
    for n in np.flatnonzero(np.isfinite(marks)):
        left, right = periods[n] / 5, periods[n + 1] / 5
        total, weights = 0.0, 0.0
        for i in range(max(int(marks[n] - left) + 1, 0), min(int(marks[n] + right) + 1, len(signal))):
            window = 1 + np.cos(np.pi * (i - marks[n]) / (left if i < marks[n] else right))
            total += (signal[i] * window) ** 2
            weights += window**2
        amplitudes[n] = np.sqrt(total / weights)
    return amplitudes
