"""The arithmetic of `lpc-vq`: that of `devices.voice_remote.fixed_point`, without its rounding."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from bench.dsp.lpc import solve_levinson_durbin
from devices.voice_remote.arithmetic import (
    FRAME_SAMPLES,
    HOP_SAMPLES,
    LPC_ORDER,
    WHITENING_BITS,
    NumericArray,
    autocorrelate_rows,
    compute_energy_frequency,
)

_HAMMING = np.hamming(FRAME_SAMPLES)
_LAG_WEIGHTS = np.where(np.arange(LPC_ORDER + 1), 2, 1)


def _split_frames(samples: NumericArray) -> NumericArray:
    """Return a view [frames, FRAME_SAMPLES] of `samples`. An incomplete last frame is dropped."""
    if len(samples) < FRAME_SAMPLES:
        return np.empty((0, FRAME_SAMPLES), samples.dtype)
    step = samples.strides[0]
    return as_strided(
        samples,
        (1 + (len(samples) - FRAME_SAMPLES) // HOP_SAMPLES, FRAME_SAMPLES),
        (HOP_SAMPLES * step, step),
        writeable=False,
    )


class FloatingPoint:
    unit_distance = 1.0

    def analyse_frames(self, samples: NumericArray) -> tuple[NumericArray, NumericArray]:
        signal = samples.astype(float)
        signal[1:] -= 0.95 * signal[:-1]
        levels = 16 * np.log2(compute_energy_frequency(signal))
        r = autocorrelate_rows(_split_frames(signal) * _HAMMING)
        r[:, 0] = r[:, 0] * (1 + 2.0**-WHITENING_BITS) + 1e-30
        return levels, r / solve_levinson_durbin(r)[1][:, None]

    def compute_codewords(self, autocorrelations: NumericArray) -> NumericArray:
        return np.asarray(autocorrelate_rows(solve_levinson_durbin(autocorrelations)[0]) * _LAG_WEIGHTS)

    def compute_distances(self, frames: NumericArray, codewords: NumericArray) -> NumericArray:
        return np.asarray(np.maximum(frames @ codewords.T - 1, 0))

    def divide_values(self, total: Any, count: Any) -> Any:
        return total / count


FLOATING_POINT = FloatingPoint()
