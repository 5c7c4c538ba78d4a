"""The numeric operations of the recogniser, as a protocol that floating point and fixed point both implement."""

from typing import Any, Protocol, TypeAlias

import numpy as np
from numba import njit
from numpy.typing import NDArray

NumericArray: TypeAlias = NDArray[Any]

FRAME_SAMPLES = 256
HOP_SAMPLES = 80
LPC_ORDER = 12
WHITENING_BITS = 9
"""White noise at 2^-9 of a frame's power is added to it, which bounds the prediction gain."""


class Arithmetic(Protocol):
    unit_distance: float
    """The representation of a distance of 1."""

    def analyse_frames(self, samples: NumericArray) -> tuple[NumericArray, NumericArray]:
        """Return each frame's level [frames] and its r / E [frames, 13], from 16-bit `samples`.

        A level is 16 log2 of the energy-frequency value. r is the autocorrelation and E the LPC residual.
        """

    def compute_codewords(self, autocorrelations: NumericArray) -> NumericArray:
        """Return the LPC fit of each row [n, 13], as its coefficients' autocorrelation with lags 1 and up doubled."""

    def compute_distances(self, frames: NumericArray, codewords: NumericArray) -> NumericArray:
        """Return the likelihood ratio minus 1 [frames, codewords]."""

    def divide_values(self, total: Any, count: Any) -> Any:
        """Return `total` / `count`, elementwise. Fixed point rounds towards zero."""


@njit(["f8[:, ::1](f8[:, ::1])", "i8[:, ::1](i8[:, ::1])"], cache=True, nogil=True, fastmath=True)
def autocorrelate_rows(rows: NumericArray) -> NumericArray:
    """Return the autocorrelation [n, 13] of each row."""
    products = np.zeros((len(rows), LPC_ORDER + 1), rows.dtype)
    for n in range(len(rows)):
        for lag in range(LPC_ORDER + 1):
            row, shifted_row = rows[n], rows[n, lag:]
            total = products[n, lag]
            for t in range(len(shifted_row)):
                total += row[t] * shifted_row[t]
            products[n, lag] = total
    return products


@njit("f8[::1](f8[::1])", cache=True, nogil=True, fastmath=True)
def compute_energy_frequency(samples: NumericArray) -> NumericArray:
    """Return (energy + 1) * (zero crossings + 1) for each frame [frames]. The offsets keep its logarithm finite.

    For integer samples the result is an integer, which a double represents exactly.
    """
    values = np.zeros(max(0, 1 + (len(samples) - FRAME_SAMPLES) // HOP_SAMPLES))
    for n in range(len(values)):
        frame = samples[n * HOP_SAMPLES : n * HOP_SAMPLES + FRAME_SAMPLES]
        energy = 1 + frame[0] ** 2
        crossings = 1
        for t in range(1, FRAME_SAMPLES):
            energy += frame[t] ** 2
            crossings += (frame[t] < 0) != (frame[t - 1] < 0)
        values[n] = energy * crossings
    return values
