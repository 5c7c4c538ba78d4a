"""Resampling to a clock with a rate error and a fractional offset."""

from functools import cache

import numpy as np
from numba import njit

from bench.dsp.arrays import FloatArray

TAPS = 128
PHASES = 512
KAISER_BETA = 9.0  # errors stay 80 dB down, up to 95 % of the band


@cache
def _build_sinc_table() -> FloatArray:
    """Return windowed-sinc interpolators [PHASES + 1, TAPS] for fractional positions from 0 to 1."""
    lags = np.arange(TAPS) - (TAPS // 2 - 1) - np.arange(PHASES + 1)[:, None] / PHASES
    window = np.i0(KAISER_BETA * np.sqrt(1 - (2 * lags / TAPS) ** 2)) / np.i0(KAISER_BETA)
    return np.asarray(np.sinc(lags) * window, np.float32)


@njit("void(f4[:, ::1], f4[:, ::1], f8, f8, f4[:, ::1])", cache=True, nogil=True, fastmath=True)
def _interpolate_signals(signals: FloatArray, sincs: FloatArray, first: float, step: float, out: FloatArray) -> None:
    """Set `out[:, n]` to `signals` interpolated at sample `first + n * step + TAPS // 2 - 1`."""
    weights = np.empty(TAPS, np.float32)
    for n in range(out.shape[1]):
        position = first + n * step
        start, exact_phase = np.uint64(position), (position - int(position)) * PHASES
        phase, fraction = np.uint64(exact_phase), np.float32(exact_phase - int(exact_phase))
        for i in range(TAPS):
            weights[i] = sincs[phase, i] + fraction * (sincs[phase + np.uint64(1), i] - sincs[phase, i])
        for m in range(len(signals)):
            total = np.float32(0)
            for i in range(TAPS):
                total += weights[i] * signals[m, start + np.uint64(i)]
            out[m, n] = total


def resample_to_clock(signals: FloatArray, ppm: float, first: float, samples: int, looped: bool = False) -> FloatArray:
    """Return `signals` [n, any] as [n, samples], sampled by a clock that is `ppm` fast.

    The output starts at the fractional input sample `first`. The input is zero-padded, or periodic if `looped`.
    """
    step = 1 / (1 + ppm * 1e-6)
    left_padding = max(0, int(np.ceil(-first))) + TAPS // 2
    right_padding = max(0, int(first + samples * step) - signals.shape[1]) + TAPS
    padded = np.pad(
        np.asarray(signals, np.float32), ((0, 0), (left_padding, right_padding)), "wrap" if looped else "constant"
    )
    out = np.empty((len(signals), samples), np.float32)
    _interpolate_signals(
        np.ascontiguousarray(padded), _build_sinc_table(), first + left_padding - (TAPS // 2 - 1), step, out
    )
    return out
