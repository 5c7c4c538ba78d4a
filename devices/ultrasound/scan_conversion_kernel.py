"""The inner loop of scan conversion, in its own module so that opening a capture does not import Numba."""

import numba
import numpy as np
from numpy.typing import NDArray

from devices.ultrasound.capture import Pixels


@numba.njit(cache=True, nogil=True)
def interpolate_scanlines(scanlines: Pixels, depth: int, span: int, table: NDArray[np.uint32], images: Pixels) -> None:
    """Fill `images` [frames, pixels] from `scanlines` [frames, lines * depth], averaged over `span` samples.

    A row of `table` holds a pixel's index, the index of the first of its four source samples, and the bilinear weights
    across and along the scanlines, in 256ths.
    """
    size = scanlines.shape[1] - span + 1
    sums = np.empty(size, np.float32)
    # Offset views replace index arithmetic, which Numba would check for negative values.
    next_sample, next_line, diagonal = sums[1:], sums[depth:], sums[depth + 1 :]
    across, along = table[:, 2].astype(np.float32) / 256, table[:, 3].astype(np.float32) / 256
    scale, half = np.float32(1 / span), np.float32(0.5)
    for frame in range(len(scanlines)):
        sums[:] = 0
        for shift in range(span):
            shifted = scanlines[frame, shift:]
            for i in range(size):
                sums[i] += np.float32(shifted[i])
        image = images[frame]
        for i in range(len(table)):
            offset = table[i, 1]
            left = sums[offset] + (next_sample[offset] - sums[offset]) * along[i]
            right = next_line[offset] + (diagonal[offset] - next_line[offset]) * along[i]
            image[table[i, 0]] = np.int32((left + (right - left) * across[i]) * scale + half)
