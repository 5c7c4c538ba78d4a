import numpy as np
import pytest

from bench.tasks.separation.bearing_scores import score_bearings
from bench.tasks.separation.bearings import build_apertures


def test_bearings_are_scored_for_error_and_for_grouping():
    mics = np.array([[1.9, 0, 1], [2.1, 0, 1], [0, 2.1, 1], [0, 1.9, 1], [4, 4, 1]])
    nodes = build_apertures(mics, (slice(0, 2), slice(2, 4), slice(4, 5)))
    assert [node.dimensions for node in nodes] == [1, 1, 0]
    source_positions = np.array([[1.0, 3, 1], [3, 1, 1]])
    bearings = np.column_stack(
        [nodes[0].compute_bearings(source_positions), nodes[1].compute_bearings(source_positions), [np.nan] * 2]
    ) + np.radians(2)
    expected = {"doa_error": 2, "association_mismatch": 0}
    assert score_bearings(nodes, source_positions, bearings[::-1], None) == pytest.approx(expected)
    bearings[:, 0] *= -1  # behind the line, which it cannot distinguish from the front
    assert score_bearings(nodes, source_positions, bearings, None) == pytest.approx(expected)
    bearings[:, 1] = bearings[::-1, 1]
    assert score_bearings(nodes, source_positions, bearings, None) == pytest.approx(
        expected | {"association_mismatch": 1}
    )
