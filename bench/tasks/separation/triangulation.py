"""Positions from bearings, and the cost of assigning a set of bearings to one talker (the paper's equations 14-17)."""

import itertools

import numpy as np

from bench.dsp.arrays import FloatArray
from bench.tasks.separation.bearings import wrap_angles

MIN_VARIANCE_M2 = 1e-6  # without it, incorrect positions that happen to be collinear would have zero cost


def _compute_normal_terms(centres: FloatArray, bearings: FloatArray) -> FloatArray:
    """Return each node's terms [..., 5, nodes] of A'A (xx, xy, yy) and of A'b, for the rows A = [sin, -cos]."""
    sin, cos = np.sin(bearings), np.cos(bearings)
    b = centres[:, 0] * sin - centres[:, 1] * cos
    return np.stack([sin * sin, -sin * cos, cos * cos, sin * b, -cos * b], axis=-2)


def _solve_normal_equations(sums: FloatArray) -> FloatArray:
    """Return positions [..., 2] from summed terms [..., 5]. A ridge gives parallel bearings the pseudo-inverse's."""
    xx, xy, yy, x, y = np.moveaxis(sums, -1, 0)
    xx, yy = xx + 1e-10, yy + 1e-10
    return np.asarray(np.stack([yy * x - xy * y, xx * y - xy * x], axis=-1) / (xx * yy - xy * xy)[..., None])


def triangulate_position(centres: FloatArray, bearings: FloatArray) -> FloatArray:
    """Return the point [..., 2] nearest to the lines through `centres` [nodes, 2] at `bearings` [..., nodes]."""
    return _solve_normal_equations(_compute_normal_terms(centres, bearings).sum(axis=-1))


def compute_residuals(centres: FloatArray, bearings: FloatArray, positions: FloatArray) -> FloatArray:
    """Return the angles [..., nodes] in radians between `bearings` and the directions of `positions` [..., 2]."""
    offsets = positions[..., None, :] - centres
    return np.abs(wrap_angles(np.arctan2(offsets[..., 1], offsets[..., 0]) - bearings))


def compute_association_cost(centres: FloatArray, bearings: FloatArray) -> FloatArray:
    """Return the cost [rows] of assigning each row of `bearings` [rows, nodes] to one talker.

    It is the area, up to a factor, of the ellipse that the positions from every three nodes scatter in. Three
    nodes give only one position, so their cost is the squared bearing residual.
    """
    if len(centres) < 4:
        return np.asarray(
            (compute_residuals(centres, bearings, triangulate_position(centres, bearings)) ** 2).sum(axis=-1)
        )
    subsets = np.eye(len(centres))[list(itertools.combinations(range(len(centres)), 3))].sum(axis=1)
    block_rows = max(1, 200_000 // len(subsets))
    costs = []
    for start in range(0, len(bearings), block_rows):
        points = _solve_normal_equations(
            subsets @ _compute_normal_terms(centres, bearings[start : start + block_rows]).swapaxes(1, 2)
        )
        points -= points.mean(axis=1, keepdims=True)
        covariance = points.swapaxes(1, 2) @ points / (len(subsets) - 1)
        costs.append(
            np.maximum(np.linalg.det(covariance), 0) + MIN_VARIANCE_M2 * np.trace(covariance, axis1=1, axis2=2)
        )
    return np.asarray(np.sqrt(np.concatenate(costs)))
