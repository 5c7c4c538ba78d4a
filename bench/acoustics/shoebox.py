"""A fast image-source renderer for shoebox rooms, tested for equality with pyroomacoustics.

pyroomacoustics adds an 81-tap windowed sinc for every image, interpolated linearly from a table of 20 phases.
Here each image is split linearly between two cells of a 20 times finer delay grid, and the table is applied
once, to the grid. The table has a rank of about five, which makes that last step cheap too.
"""

from functools import cache

import numpy as np
from numba import njit
from scipy.signal import butter, sosfiltfilt

from bench.dsp.arrays import FloatArray
from bench.dsp.constants import SPEED_OF_SOUND

TAPS = 81
DELAY_SAMPLES = TAPS // 2
"""The delay of every response, which makes the sinc causal."""
PHASES = 20
RANK = 5
MIN_DISTANCE_M = 0.01  # bounds the 1 / distance gain of a source at a microphone


@cache
def _factorise_sinc_table() -> tuple[FloatArray, FloatArray]:
    """Return factors [RANK, PHASES] and [RANK, TAPS] whose product is the table of fractional delays."""
    table = np.sinc(np.arange(TAPS) - DELAY_SAMPLES - np.arange(PHASES)[:, None] / PHASES) * np.hanning(TAPS)
    phases, singular_values, taps = np.linalg.svd(table, full_matrices=False)
    return (phases * singular_values).T[:RANK].astype(np.float32, order="C"), taps[:RANK].astype(np.float32)


@njit("void(f8[:, ::1], f4[:, ::1], f8, f4[::1])", cache=True, nogil=True, fastmath=True, error_model="numpy")
def _add_images(squared_offsets: FloatArray, gains: FloatArray, cells_per_metre: float, grid: FloatArray) -> None:
    """Add to `grid` every image up to the reflection order that arrives within it.

    `squared_offsets` (square metres) and `gains` are [axis, 2 * order + 1], indexed by signed reflection count. The
    last two cells of `grid` collect late images.
    """
    overflow_cell = np.float32(len(grid) - 2)
    max_squared_distance = (len(grid) / cells_per_metre) ** 2
    order = squared_offsets.shape[1] // 2
    max_plane_images = 2 * order * (order + 1) + 1
    cells = np.empty(max_plane_images, np.uint32)
    amplitudes = np.empty(max_plane_images, np.float32)
    fractions = np.empty(max_plane_images, np.float32)
    distances = np.empty(max_plane_images, np.float32)
    z_squared = squared_offsets[2].astype(np.float32)
    scale = np.float32(cells_per_metre)
    one = np.uint32(1)
    for x in range(2 * order + 1):
        # One plane of images is listed first, so that the square roots and divisions are vectorised.
        y_order = order - abs(x - order)
        count = np.uint64(0)
        for y in range(order - y_order, order + y_order + 1):
            xy_squared = np.float32(squared_offsets[0, x] + squared_offsets[1, y])
            gain = gains[0, x] * gains[1, y]
            if xy_squared > max_squared_distance:
                continue
            z_order = y_order - abs(y - order)
            first = np.uint64(order - z_order)
            run_length = np.uint64(2 * z_order + 1)
            for z in range(run_length):
                distances[count + z] = xy_squared + z_squared[first + z]
                amplitudes[count + z] = gain * gains[2, first + z]
            count += run_length
        for i in range(count):
            distance = max(np.sqrt(distances[i]), np.float32(MIN_DISTANCE_M))
            position = min(distance * scale, overflow_cell)
            cell = np.int32(position)
            amplitude = amplitudes[i] / distance
            cells[i] = cell
            fractions[i] = amplitude * (position - np.float32(cell))
            amplitudes[i] = amplitude - fractions[i]
        for i in range(count):
            grid[cells[i]] += amplitudes[i]
            grid[cells[i] + one] += fractions[i]


@njit("void(f4[:, ::1], f4[:, ::1], f4[::1])", cache=True, nogil=True, fastmath=True)
def _add_filtered(signals: FloatArray, filters: FloatArray, out: FloatArray) -> None:
    """Add the valid part of each signal's convolution with its filter, nine taps at a time."""
    for r in range(len(filters)):
        for k in range(0, TAPS, 9):
            x = signals[r, TAPS - 9 - k :]
            h8, h7, h6, h5, h4, h3, h2, h1, h0 = filters[r, k : k + 9]
            for t in range(len(out)):
                partial_sum = h0 * x[t] + h1 * x[t + 1] + h2 * x[t + 2] + h3 * x[t + 3] + h4 * x[t + 4]
                out[t] += partial_sum + h5 * x[t + 5] + h6 * x[t + 6] + h7 * x[t + 7] + h8 * x[t + 8]


def render_responses(
    size: FloatArray,
    absorption: FloatArray,
    order: int,
    seconds: float,
    sources: FloatArray,
    mics: FloatArray,
    rate: int,
) -> FloatArray:
    """Return the responses [sources, mics, samples] of the images that arrive within `seconds`.

    `size` [3], `sources` [K, 3] and `mics` [M, 3] are in metres. `absorption` [3] is the fraction of energy that
    the walls at each end of an axis absorb. Like pyroomacoustics, this ends with a 10 Hz high-pass filter.
    """
    reflection_counts = np.arange(-order, order + 1)
    gains = ((1 - absorption[:, None]) ** (np.abs(reflection_counts) / 2)).astype(np.float32)
    gains[gains < 1e-10] = 0  # their products would be denormal numbers, which are slow
    max_distance = np.linalg.norm(size * (1 + order * np.eye(3)), axis=1).max()
    arrival_samples = int(min(seconds, max_distance / SPEED_OF_SOUND) * rate) + 3
    high_pass = butter(2, 10, "highpass", fs=rate, output="sos")
    phases, filters = _factorise_sinc_table()
    grid = np.empty((arrival_samples, PHASES), np.float32)
    reduced = np.zeros((RANK, arrival_samples + 2 * (TAPS - 1)), np.float32)
    responses = np.zeros((len(sources), len(mics), arrival_samples + TAPS - 1), np.float32)
    for k, source in enumerate(sources):
        images = reflection_counts * size[:, None] + np.where(
            reflection_counts % 2, (size - source)[:, None], source[:, None]
        )
        for m, mic in enumerate(mics):
            grid.fill(0)
            _add_images((images - mic[:, None]) ** 2, gains, rate * PHASES / SPEED_OF_SOUND, grid.ravel())
            grid[-1] = 0
            np.matmul(phases, grid.T, out=reduced[:, TAPS - 1 : TAPS - 1 + arrival_samples])
            _add_filtered(reduced, filters, responses[k, m])
        # One source at a time limits memory use, since SciPy filters double-precision copies.
        responses[k] = sosfiltfilt(high_pass, responses[k])
    return responses
