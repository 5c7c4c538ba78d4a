import itertools

import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st

from bench.tasks.separation import association
from bench.tasks.separation.bearings import wrap_angles
from bench.tasks.separation.triangulation import compute_association_cost, triangulate_position
from tests.strategies import rngs


def draw_layout(rng, node_count, talker_count):
    """Return node centres on a ring, talker positions inside it, and the bearings [talkers, nodes] between them."""
    ring = 3 * np.exp(2j * np.pi * (np.arange(node_count) + rng.uniform(-0.3, 0.3, node_count)) / node_count)
    positions = rng.uniform(-1.5, 1.5, talker_count) + 1j * rng.uniform(-1.5, 1.5, talker_count)
    return ring.view(float).reshape(-1, 2), positions.view(float).reshape(-1, 2), np.angle(positions[:, None] - ring)


def shuffle_columns(rng, bearings):
    return np.column_stack([rng.permutation(column) for column in bearings.T])


@given(rngs, st.integers(3, 8))
def test_triangulation_recovers_a_position(rng, node_count):
    centres, positions, bearings = draw_layout(rng, node_count, 2)
    np.testing.assert_allclose(triangulate_position(centres, bearings), positions, atol=1e-6)


def test_parallel_bearings_give_pseudo_inverse_solution():
    np.testing.assert_allclose(triangulate_position(np.array([[0, 1.0], [0, 3]]), np.zeros(2)), [0, 2], atol=1e-6)


@given(rngs, st.integers(4, 6))
def test_the_cost_is_the_area_of_the_ellipse(rng, node_count):
    centres, bearings = draw_layout(rng, node_count, 1)[0], rng.uniform(-np.pi, np.pi, node_count)
    a = np.column_stack([np.sin(bearings), -np.cos(bearings)])
    b = (a * centres).sum(axis=1)
    points = [np.linalg.pinv(a[list(s)]) @ b[list(s)] for s in itertools.combinations(range(node_count), 3)]
    area = np.sqrt(np.linalg.det(np.cov(np.transpose(points))))
    np.testing.assert_allclose(compute_association_cost(centres, bearings[None]), area, rtol=1e-2, atol=1e-2)


@given(rngs, st.integers(3, 6), st.integers(1, 3))
def test_three_step_agrees_with_exhaustive_on_clean_bearings(rng, node_count, talker_count):
    centres, _, true_bearings = draw_layout(rng, node_count, talker_count)
    assume(all(np.abs(wrap_angles(a - b)).min() > 0.01 for a, b in itertools.combinations(true_bearings, 2)))
    bearings = shuffle_columns(rng, true_bearings)
    grouping = association.search_exhaustively(centres, bearings)
    np.testing.assert_array_equal(association.search_three_step(centres, bearings), grouping)
    assert sorted(np.take_along_axis(bearings, grouping, axis=0).tolist()) == sorted(true_bearings.tolist())


@given(rngs, st.integers(3, 8), st.integers(1, 4))
def test_three_step_uses_each_random_bearing_once(rng, node_count, talker_count):
    grouping = association.search_three_step(
        draw_layout(rng, node_count, 1)[0], rng.uniform(-3, 3, (talker_count, node_count))
    )
    assert (np.sort(grouping, axis=0) == np.arange(talker_count)[:, None]).all()
    assert (grouping[:, 0] == np.arange(talker_count)).all()


@given(rngs, st.integers(2, 4))
def test_two_nodes_pair_bearings_that_are_active_together(rng, talker_count):
    activity, order = rng.random((talker_count, 200)), rng.permutation(talker_count)
    grouping = association.group_by_activity([activity, 3 * activity[order] + 0.3 * rng.random(activity.shape)])
    assert (order[grouping[:, 1]] == np.arange(talker_count)).all()
