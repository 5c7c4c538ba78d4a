"""The Viterbi search of a graph, on log likelihoods [frames, states] from any acoustic model."""

from typing import NamedTuple

import numpy as np
from numba import njit

from bench.dsp.arrays import FloatArray, IntArray
from bench.tasks.silent_speech.hmm.bands import Band
from bench.tasks.silent_speech.hmm.graphs import Graph
from bench.tasks.silent_speech.hmm.model import Segment, Topology, build_segments


class ViterbiPath(NamedTuple):
    """If no path fits in the frames, `states` and `segments` are empty and `score` is minus infinity."""

    score: float
    states: IntArray  # [frames]
    segments: list[Segment]


def find_best_path(topology: Topology, graph: Graph, scores: FloatArray, band: Band | None = None) -> ViterbiPath:
    """Return the best path through `graph` for `scores` [frames, states]. `band` applies only to a chain."""
    frames: IntArray = np.arange(len(scores))
    if band is None:
        low, high = np.zeros_like(frames), np.full_like(frames, len(graph.states))
    else:
        low, high = (graph.slots[edges.searchsorted(frames, "right")] for edges in (band.end, band.first))
    get_log_weights, final = graph.get_log_weights(topology)
    scores = np.ascontiguousarray(scores, np.float32)
    score, nodes, arcs = _run_viterbi(
        scores, low, high, graph.states, graph.arcs, graph.sources, get_log_weights, graph.initial, final
    )
    if not len(nodes):
        return ViterbiPath(score, nodes, [])
    starts = np.append(0, 1 + np.flatnonzero(graph.starts_phone[arcs[1:]]))
    phones = graph.phones[graph.slots.searchsorted(nodes[starts], "right") - 1]
    return ViterbiPath(score, graph.states[nodes], build_segments(phones, starts, len(nodes)))


@njit(cache=True, nogil=True)
def _run_viterbi(
    scores: FloatArray,
    low: IntArray,
    high: IntArray,
    states: IntArray,
    arcs: IntArray,
    sources: IntArray,
    get_log_weights: FloatArray,
    initial: FloatArray,
    final: FloatArray,
) -> tuple[float, IntArray, IntArray]:
    """Return the best score, and each frame's node and incoming arc. Frame t may use nodes `low[t]` to `high[t]`."""
    frame_count = len(scores)
    cells = (high - low).cumsum() - high
    backpointers = np.empty((high - low).sum(), np.int32)
    previous, current = np.full(len(states), -np.inf), np.full(len(states), -np.inf)
    for t in range(frame_count):
        previous, current = current, previous
        if t > 1:
            current[low[t - 2] : low[t]] = -np.inf
        for n in range(low[t], high[t]):
            best, best_arc = initial[n] if t == 0 else -np.inf, 0
            # Unsigned, so that Numba omits its check for negative indices.
            for arc in range(np.uint32(arcs[n]), np.uint32(arcs[n + 1])):
                path = previous[np.uint32(sources[arc])] + get_log_weights[arc]
                if path > best:
                    best, best_arc = path, arc
            current[n], backpointers[cells[t] + n] = best + scores[t, states[n]], best_arc
    current += final
    node = current.argmax()
    score = current[node]
    nodes = np.empty(frame_count if score > -np.inf else 0, np.int64)
    path_arcs = np.empty_like(nodes)
    for t in range(len(nodes) - 1, -1, -1):
        nodes[t], path_arcs[t] = node, backpointers[cells[t] + node]
        node = sources[path_arcs[t]]
    return score, nodes, path_arcs
