"""The source model: a talker's variance in one frequency bin, predicted from other bins."""

import numpy as np
from numba import njit
from scipy.optimize import linear_sum_assignment

from bench.dsp.arrays import ComplexArray, FloatArray, IntArray

BROAD_BAND_HZ, NARROW_BAND_HZ = 600, 20
NARROW_WEIGHT, BROAD_WEIGHT, HARMONIC_WEIGHT = 0.34, 0.2, 0.23
HARMONICS = SECOND_HARMONIC, THIRD_HARMONIC = 2, 3
MIN_VARIANCE = 1e-3
MAX_ALIGNED_HZ = 1000


def compute_power(spectra: ComplexArray) -> FloatArray:
    return np.abs(spectra) ** 2


def estimate_variances(sources: ComplexArray, bin_hz: float) -> FloatArray:
    """Return the expected power [frequencies, talkers, frames] of `sources`, with a mean near 1 at each frequency.

    Most speech energy is at the fundamental, where arrays have the lowest resolution. The harmonics are easier to
    separate, and show when the fundamental was at a frequency, so they have the largest weight.
    """
    half_widths = int(NARROW_BAND_HZ / bin_hz / 2), int(BROAD_BAND_HZ / bin_hz / 2)
    expected: FloatArray = _sum_band_powers(np.ascontiguousarray(sources, np.complex64), *half_widths)
    return expected


@njit("f4[:, :, ::1](c8[:, :, ::1], i8, i8)", cache=True, fastmath=True, error_model="numpy")
def _sum_band_powers(sources: ComplexArray, narrow_half_width: int, broad_half_width: int) -> FloatArray:
    bin_count, talker_count, frame_count = sources.shape
    expected = np.empty(sources.shape, np.float32)
    sums = np.zeros(
        (bin_count + 1, frame_count)
    )  # cumulative over frequency, so that any band's mean is one difference
    for k in range(talker_count):
        for f in range(bin_count):
            cumulative = sums[f + 1]
            mean = 1e-20
            for t in range(frame_count):
                cumulative[t] = sources[f, k, t].real ** 2 + sources[f, k, t].imag ** 2
                mean += cumulative[t] / frame_count
            for t in range(frame_count):
                cumulative[t] = sums[f, t] + cumulative[t] / mean
        for f in range(bin_count):
            row = expected[f, k]
            row[:] = MIN_VARIANCE
            for multiple, half_width, weight in (
                (1, narrow_half_width, NARROW_WEIGHT),
                (1, broad_half_width, BROAD_WEIGHT),
                (SECOND_HARMONIC, 1, HARMONIC_WEIGHT),
                (THIRD_HARMONIC, 1, HARMONIC_WEIGHT),
            ):
                centre, radius = (multiple * f, half_width) if multiple * f < bin_count else (f, broad_half_width)
                low, high = max(centre - radius, 0), min(centre + radius + 1, bin_count)
                bin_weight = weight / (high - low)
                for t in range(frame_count):
                    row[t] += bin_weight * (sums[high, t] - sums[low, t])
    return expected


def align_permutations(sources: ComplexArray, bin_hz: float) -> IntArray:
    """Return the talker order [frequencies, talkers] that makes each low frequency consistent with those above."""
    bin_count, talker_count, _ = sources.shape
    orders = np.tile(np.arange(talker_count), (bin_count, 1))
    power_ratios = compute_power(sources)
    power_ratios /= power_ratios.sum(axis=1, keepdims=True) + 1e-20
    power_ratios -= power_ratios.mean(axis=2, keepdims=True)
    power_ratios /= np.sqrt((power_ratios**2).sum(axis=(1, 2), keepdims=True)) + 1e-20
    width = int(BROAD_BAND_HZ / bin_hz)
    top_bin = min(int(MAX_ALIGNED_HZ / bin_hz), bin_count // 3)
    broad = power_ratios[top_bin + 1 : top_bin + 1 + width].sum(axis=0)
    for f in range(top_bin, 0, -1):
        harmonic = sum(power_ratios[n * f - 1 : n * f + 2].sum(axis=0) for n in HARMONICS) / (3 * len(HARMONICS))
        expected = broad / width + power_ratios[f + 1 : f + 4].sum(axis=0) / 6 + harmonic
        orders[f] = linear_sum_assignment(expected @ power_ratios[f].T, maximize=True)[1]
        power_ratios[f] = power_ratios[f, orders[f]]
        broad += power_ratios[f] - power_ratios[min(f + width, bin_count - 1)]
    return orders
