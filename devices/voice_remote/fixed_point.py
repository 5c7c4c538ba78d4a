"""The recogniser's arithmetic in integers, mirrored by `firmware/lpc.c`.

A number X in Qn represents X / 2^n. Samples have 16 bits, stored values 32, and sums 64. Division rounds towards
zero and a right shift rounds down, as on the board.
"""

from typing import Any

import numpy as np
from numba import njit

from devices.voice_remote.arithmetic import (
    FRAME_SAMPLES,
    HOP_SAMPLES,
    LPC_ORDER,
    WHITENING_BITS,
    NumericArray,
    autocorrelate_rows,
    compute_energy_frequency,
)

EMPHASIS = 31130  # 0.95 in Q15
HAMMING = np.round(32767 * np.hamming(FRAME_SAMPLES)).astype(np.int64)
MAX_STORED = 2**29  # so that 13 products of two stay within 64 bits
MAX_REFLECTION = 2**20 - 64
MAX_DISTANCE = 2**26


@njit("i8(i8, i8)", cache=True)
def saturate_value(value: int, limit: int) -> int:
    return min(max(value, -limit), limit)


@njit("i8(i8)", cache=True)
def _count_bits(value: int) -> int:
    bits = 0
    while value >> bits:
        bits += 1
    return bits


@njit("i8(i8, i8)", cache=True)
def _shift_right(value: int, bit_count: int) -> int:
    return value >> bit_count if bit_count >= 0 else value << -bit_count


@njit("i8(i8, i8)", cache=True)
def _divide_towards_zero(total: int, count: int) -> int:
    return total // count if total >= 0 else -(-total // count)


@njit("i8(i8[::1], i8[::1], i8[::1])", cache=True)
def solve_levinson_durbin(autocorrelation: NumericArray, r: NumericArray, a: NumericArray) -> int:
    """Write the autocorrelation [13] scaled to 30 bits to r, and A(z) in Q20 to a. Return the residual on r's scale."""
    power = max(autocorrelation[0], 1)
    excess_bits = _count_bits(power) - 30
    for lag in range(LPC_ORDER + 1):
        r[lag] = _shift_right(saturate_value(autocorrelation[lag], power), excess_bits)
        a[lag] = 0
    a[0] = 1 << 20
    residual = max(r[0], 1)
    for i in range(1, LPC_ORDER + 1):
        total = 0
        for j in range(i):
            total += a[j] * r[i - j]
        k = -saturate_value(_divide_towards_zero(total, residual), MAX_REFLECTION)
        for j in range(i // 2 + 1):
            low, high = a[j], a[i - j]
            a[j] = saturate_value(low + (k * high >> 20), MAX_STORED)
            a[i - j] = saturate_value(high + (k * low >> 20), MAX_STORED)
        residual = max(residual - ((k * k >> 10) * residual >> 30), 1)
    return int(residual)


@njit("Tuple((i8[::1], i8[:, ::1]))(i8[::1], f8[::1])", cache=True, nogil=True)
def _analyse_frames(emphasised: NumericArray, values: NumericArray) -> tuple[NumericArray, NumericArray]:
    """Return the levels [frames] of the energy-frequency `values`, and each frame's r / E [frames, 13]."""
    levels, frames = np.zeros(len(values), np.int64), np.zeros((len(values), LPC_ORDER + 1), np.int64)
    r, a = np.zeros(LPC_ORDER + 1, np.int64), np.zeros(LPC_ORDER + 1, np.int64)
    windowed = np.zeros((1, FRAME_SAMPLES))  # doubles hold the sums exactly, and multiply faster than 64-bit integers
    for n in range(len(values)):
        bits = _count_bits(int(values[n]))
        levels[n] = 16 * (bits - 1) + (_shift_right(int(values[n]), bits - 5) & 15)
        frame = emphasised[n * HOP_SAMPLES :]
        out = frames[n]
        magnitude_bits = 0
        for t in range(FRAME_SAMPLES):
            magnitude_bits |= abs(frame[t] * HAMMING[t])
        # Each frame is scaled to fill 16 bits, so that a quiet one keeps its precision.
        excess_bits = max(_count_bits(magnitude_bits) - 15, 0)
        for t in range(FRAME_SAMPLES):
            windowed[0, t] = np.int32(frame[t] * HAMMING[t] >> excess_bits)
        for lag, product in enumerate(autocorrelate_rows(windowed)[0]):
            out[lag] = int(product)
        out[0] += (out[0] >> WHITENING_BITS) + 1
        residual = solve_levinson_durbin(out, r, a)
        for lag in range(LPC_ORDER + 1):
            out[lag] = saturate_value(_divide_towards_zero(r[lag] << 16, residual), MAX_STORED)
    return levels, frames


@njit("i8[:, ::1](i8[:, ::1])", cache=True, nogil=True)
def _compute_codewords(autocorrelations: NumericArray) -> NumericArray:
    r, a = np.zeros(LPC_ORDER + 1, np.int64), np.zeros((len(autocorrelations), LPC_ORDER + 1), np.int64)
    for n in range(len(a)):
        solve_levinson_durbin(autocorrelations[n], r, a[n])
    codewords = autocorrelate_rows(a)
    for n in range(len(a)):
        for lag in range(LPC_ORDER + 1):  # from Q40, doubling lags 1 and up
            codewords[n, lag] = saturate_value(codewords[n, lag] >> (23 if lag else 24), MAX_STORED)
    return codewords


@njit("i8[:, ::1](i8[:, ::1], i8[:, ::1])", cache=True, nogil=True)
def _compute_distances(frames: NumericArray, codewords: NumericArray) -> NumericArray:
    distances = np.zeros((len(frames), len(codewords)), np.int64)
    for n in range(len(frames)):
        for c in range(len(codewords)):
            total = 0
            for lag in range(LPC_ORDER + 1):
                total += frames[n, lag] * codewords[c, lag]
            distances[n, c] = min(max((total >> 16) - (1 << 16), 0), MAX_DISTANCE)
    return distances


class FixedPoint:
    """The firmware's arithmetic. r / E, codewords and distances are all in Q16."""

    unit_distance: float = 1 << 16

    def analyse_frames(self, samples: NumericArray) -> tuple[NumericArray, NumericArray]:
        emphasised = samples.astype(np.int64)
        emphasised[1:] -= EMPHASIS * emphasised[:-1] >> 15
        return _analyse_frames(emphasised, compute_energy_frequency(emphasised.astype(float)))

    def compute_codewords(self, autocorrelations: NumericArray) -> NumericArray:
        return _compute_codewords(autocorrelations)

    def compute_distances(self, frames: NumericArray, codewords: NumericArray) -> NumericArray:
        return _compute_distances(frames, codewords)

    def divide_values(self, total: Any, count: Any) -> Any:
        return np.sign(total) * (np.abs(total) // count)


FIXED_POINT = FixedPoint()
