"""Association: which of each node's bearings belong to the same talker (the paper's equations 18, 20 and 21).

Bearings are [talkers, nodes] in radians, with each column in arbitrary order. Centres are [nodes, 2] in metres.
A grouping is [talkers, nodes]: its row k holds, for each node, the index of talker k's bearing. The first node's
order is preserved.
"""

import itertools
import math

import numpy as np

from bench.dsp.arrays import FloatArray, IntArray
from bench.tasks.separation.triangulation import compute_association_cost, compute_residuals, triangulate_position

MAX_GROUPINGS = 400_000
INITIAL_NODE_COUNT = 3


def count_groupings(talker_count: int, node_count: int) -> int:
    """Return the number of possible groupings, (talkers!)^(nodes - 1)."""
    return int(math.factorial(talker_count) ** (node_count - 1))


def _select_bearings(bearings: FloatArray, rows: IntArray) -> FloatArray:
    return bearings[rows, np.arange(rows.shape[-1])]


def search_exhaustively(centres: FloatArray, bearings: FloatArray) -> IntArray:
    """Return the grouping with the minimum total cost, by evaluating all of them."""
    talker_count, node_count = bearings.shape
    all_rows = np.indices((talker_count,) * node_count, np.int8).reshape(node_count, -1).T
    costs = compute_association_cost(centres, _select_bearings(bearings, all_rows))
    orders = np.array(list(itertools.permutations(range(talker_count))))
    rows = np.arange(talker_count)[None]
    for _ in range(node_count - 1):
        rows = (rows[:, None] * talker_count + orders).reshape(-1, talker_count)
    best: IntArray = all_rows[rows[costs[rows].sum(axis=1).argmin()]].astype(int)
    return best


def search_three_step(centres: FloatArray, bearings: FloatArray) -> IntArray:
    """Return the grouping found by the paper's pruned 3-step search.

    If pruning leaves no valid grouping, fall back to the exhaustive search or, above `MAX_GROUPINGS`, assign each
    bearing to the nearest triangulated position.
    """
    talker_count, node_count = bearings.shape
    candidates = [_find_candidate_rows(centres, bearings, k) for k in range(talker_count)]
    partial = np.empty((1, 0, node_count), int)
    totals = np.zeros(1)
    for rows, costs in candidates:
        parent_indices, extension_indices = np.nonzero(~(partial[:, None] == rows[:, None]).any(axis=(2, 3)))
        partial = np.concatenate([partial[parent_indices], rows[extension_indices, None]], axis=1)
        totals = totals[parent_indices] + costs[extension_indices]
    if len(totals):
        best: IntArray = partial[totals.argmin()]
        return best
    if count_groupings(talker_count, node_count) <= MAX_GROUPINGS:
        return search_exhaustively(centres, bearings)
    positions = triangulate_position(centres, _select_bearings(bearings, np.array([rows[0] for rows, _ in candidates])))
    errors = compute_residuals(centres, bearings, positions[:, None])
    return _solve_assignments([errors[:, :, j] for j in range(node_count)])


def _find_candidate_rows(centres: FloatArray, bearings: FloatArray, talker: int) -> tuple[IntArray, FloatArray]:
    """Return the 2K best rows that start with `talker`, and their costs, best first (steps 1 and 2, for K talkers)."""
    talker_count, node_count = bearings.shape
    initial_count = min(INITIAL_NODE_COUNT, node_count)
    rows = np.array([(talker, *rest) for rest in itertools.product(range(talker_count), repeat=initial_count - 1)])
    # The available copy of the paper lacks its pruning rule, so the beam is twice the initial number of rows.
    beam_width = 2 * len(rows)
    for j in range(initial_count, node_count):
        selected = _select_bearings(bearings, rows)
        positions = triangulate_position(centres[:j], selected)
        accumulated_errors = compute_residuals(centres[:j], selected, positions).sum(axis=1, keepdims=True)
        errors = accumulated_errors + compute_residuals(centres[j : j + 1], bearings[:, j], positions)
        beam = np.argsort(errors, axis=None, kind="stable")[:beam_width]
        parent_indices, extension_indices = np.unravel_index(beam, errors.shape)
        rows = np.column_stack([rows[parent_indices], extension_indices])
    costs = compute_association_cost(centres, _select_bearings(bearings, rows))
    best = np.argsort(costs, kind="stable")[: 2 * talker_count]
    return rows[best], costs[best]


def group_by_activity(activities: list[FloatArray]) -> IntArray:
    """Return the grouping that maximises the correlation between the nodes' `activities` [talkers, frames].

    It is for two nodes, whose bearings always intersect, so that geometry cannot decide.
    """
    contrasts = [activity - activity.mean(axis=0) for activity in activities]
    contrasts = [contrast - contrast.mean(axis=1, keepdims=True) for contrast in contrasts]
    first, *others = contrasts
    return _solve_assignments([-np.eye(len(first)), *(-first @ other.T for other in others)])


def _solve_assignments(costs: list[FloatArray]) -> IntArray:
    """Return the one-to-one grouping with the minimum cost, given each node's `costs` [talkers, bearings]."""
    from scipy.optimize import linear_sum_assignment

    grouping = np.column_stack([linear_sum_assignment(cost)[1] for cost in costs])
    return grouping[np.argsort(grouping[:, 0])]
