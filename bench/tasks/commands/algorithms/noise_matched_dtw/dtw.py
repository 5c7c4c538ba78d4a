"""Dynamic time warping of unit vectors, with weighted frames and open ends.

Every frame of both utterances contributes once, in proportion to its weight: its local cost against the paired frame,
plus `STEP_PENALTY` if that frame is already paired, or `SKIP_COST` if it lies outside the path. At each end, only one
utterance may have frames outside the path. The total weight is thus the same for all paths, and normalising by it is
exact.
"""

import numpy as np
from numba import njit

from bench.dsp.arrays import FloatArray, IntArray
from bench.tasks.commands.algorithms.noise_matched_dtw.features import FeatureFrames

STEP_PENALTY = np.float32(0.2)
SKIP_COST = np.float32(0.9)  # about the cost of two unrelated frames
FORBIDDEN_COST = np.float32(1e9)  # a path must start with a diagonal step; fastmath rules out infinity


def compute_distances(templates: FeatureFrames, test: FeatureFrames) -> FloatArray:
    """Return the mean cost [templates] of the best path between each template and the single utterance in `test`."""
    return _compute_path_costs(
        _compute_local_costs(templates, test), templates.weights, test.weights, templates.offsets
    )


def align_frames(first: FeatureFrames, second: FeatureFrames) -> tuple[IntArray, IntArray]:
    """Return the frame indices [steps] in each of two single utterances along their best path."""
    costs = _compute_local_costs(first, second)
    table = np.empty((len(costs) + 1, costs.shape[1] + 1), np.float32)
    _, row, column = _fill_cost_table(costs, first.weights, second.weights, table)
    steps = []
    while row and column:
        row, column = row - 1, column - 1
        steps.append((row, column))
        cost = costs[row, column]
        row_weight, column_weight = first.weights[row], second.weights[column]
        _, row, column = min(
            (table[row, column] + cost * (row_weight + column_weight), row, column),
            (table[row, column + 1] + (cost + (STEP_PENALTY if row else FORBIDDEN_COST)) * row_weight, row, column + 1),
            (
                table[row + 1, column] + (cost + (STEP_PENALTY if column else FORBIDDEN_COST)) * column_weight,
                row + 1,
                column,
            ),
        )
    rows, columns = np.array(steps[::-1]).T
    return rows, columns


def _compute_local_costs(first: FeatureFrames, second: FeatureFrames) -> FloatArray:
    """Return the square root of the cosine distance [first's frames, second's frames].

    The root reduces the influence of a few badly matched frames.
    """
    costs: FloatArray = first.vectors @ second.vectors.T
    np.subtract(1.0001, costs, out=costs)  # rounding can take a cosine just over 1
    return np.sqrt(costs, out=costs)


@njit("Tuple((f8, i8, i8))(f4[:, ::1], f4[::1], f4[::1], f4[:, ::1])", cache=True, nogil=True, fastmath=True)
def _fill_cost_table(
    costs: FloatArray, row_weights: FloatArray, column_weights: FloatArray, table: FloatArray
) -> tuple[float, int, int]:
    """Set table[r, c] to the minimum cumulative cost of the first r and c frames.

    Return the best path's mean cost, and the row and column where it ends.
    """
    rows, columns = costs.shape
    table[0, 0] = 0
    for c in range(columns):
        table[0, c + 1] = table[0, c] + SKIP_COST * column_weights[c]
    for r in range(rows):
        weight = row_weights[r]
        penalty = STEP_PENALTY if r else FORBIDDEN_COST
        path_cost = FORBIDDEN_COST
        table[r + 1, 0] = table[r, 0] + SKIP_COST * weight
        for c in range(columns):
            cost = costs[r, c]
            from_above = min(
                table[r, c] + cost * (weight + column_weights[c]), table[r, c + 1] + (cost + penalty) * weight
            )
            path_cost = table[r + 1, c + 1] = min(from_above, path_cost + (cost + STEP_PENALTY) * column_weights[c])
    min_cost = table[rows, columns]
    row, column = rows, columns
    for r in range(1, rows):
        path_cost = table[r, columns] + table[rows, 0] - table[r, 0]
        if path_cost < min_cost:
            min_cost, row = path_cost, r
    for c in range(1, columns):
        path_cost = table[rows, c] + table[0, columns] - table[0, c]
        if path_cost < min_cost:
            min_cost, row, column = path_cost, rows, c
    return min_cost * SKIP_COST / (table[rows, 0] + table[0, columns]), row, column


@njit("f8[::1](f4[:, ::1], f4[::1], f4[::1], i8[::1])", cache=True, nogil=True)
def _compute_path_costs(
    costs: FloatArray, row_weights: FloatArray, column_weights: FloatArray, offsets: IntArray
) -> FloatArray:
    means = np.empty(len(offsets) - 1)
    for k in range(len(means)):
        start, stop = offsets[k], offsets[k + 1]
        table = np.empty((stop - start + 1, len(column_weights) + 1), np.float32)
        means[k] = _fill_cost_table(costs[start:stop], row_weights[start:stop], column_weights, table)[0]
    return means
