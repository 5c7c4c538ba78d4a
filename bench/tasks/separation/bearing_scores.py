"""The accuracy of an algorithm's bearings, and of their association with talkers."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from bench.dsp.arrays import FloatArray, IntArray
from bench.tasks.separation.bearings import Aperture, wrap_angles


def score_bearings(
    nodes: list[Aperture], source_positions: FloatArray, bearings: FloatArray, drawn_from: IntArray | None
) -> dict[str, float]:
    """Return `doa_error` in degrees, regardless of grouping, and `association_mismatch`, 1 if any row mixes talkers.

    `bearings` are [talkers, nodes] in radians, and `source_positions` are [talkers, 3]. A bearing belongs to the talker
    that `drawn_from` gives, or else to the one that minimises its node's summed squared error. Nodes with a NaN bearing
    are skipped, and the result is empty if all have one.
    """
    errors, assignments = [], []
    for j, node in enumerate(nodes):
        if np.isfinite(bearings[:, j]).all():
            expected = node.fold_to_front(node.compute_bearings(source_positions))
            pairwise_errors = np.abs(wrap_angles(node.fold_to_front(bearings[:, j])[:, None] - expected))
            assignment = linear_sum_assignment(pairwise_errors**2)[1] if drawn_from is None else drawn_from[:, j]
            errors.append(pairwise_errors[np.arange(len(source_positions)), assignment])
            assignments.append(tuple(assignment))
    if not errors:
        return {}
    return {
        "doa_error": float(np.degrees(np.mean(errors))),
        "association_mismatch": float(len(set(assignments)) > 1),
    }
