"""Dynamic time warping of unit vectors, from end to end."""

import numpy as np
from numba import njit

from bench.dsp.arrays import FloatArray, IntArray

DTW_STEP_PENALTY = 0.1  # for a step that advances only one of the clips


def compute_dtw(first: FloatArray, second: FloatArray) -> tuple[float, IntArray]:
    """Return the minimum mean cosine distance between two clips [frames, dims], and the frame pairs [steps, 2]."""
    return _find_warping_path(1 - first @ second.T)


@njit(cache=True, nogil=True)
def _find_warping_path(costs: FloatArray) -> tuple[float, IntArray]:
    rows, columns = costs.shape
    table = np.full((rows + 1, columns + 1), np.inf)
    table[0, 0] = 0
    for r in range(rows):
        for c in range(columns):
            off_diagonal = min(table[r, c + 1], table[r + 1, c]) + DTW_STEP_PENALTY
            table[r + 1, c + 1] = costs[r, c] + min(table[r, c] + costs[r, c], off_diagonal)
    pairs = np.empty((rows + columns, 2), np.int64)
    count = 0
    r, c = rows - 1, columns - 1
    while r >= 0 and c >= 0:
        pairs[count, 0], pairs[count, 1] = r, c
        count += 1
        if table[r, c] + costs[r, c] <= min(table[r, c + 1], table[r + 1, c]) + DTW_STEP_PENALTY:
            r, c = r - 1, c - 1
        elif table[r, c + 1] <= table[r + 1, c]:
            r -= 1
        else:
            c -= 1
    return table[rows, columns] / (rows + columns), pairs[:count]
