"""The E-step of embedded Baum-Welch, inside a band.

A cell is one node at one frame of its band. Node n's cell at frame t is `cells[n] + t`.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from bench.dsp.arrays import FloatArray, IntArray
from bench.tasks.silent_speech.hmm.bands import Band
from bench.tasks.silent_speech.hmm.emissions import expand_features, sum_mixtures
from bench.tasks.silent_speech.hmm.graphs import Graph
from bench.tasks.silent_speech.hmm.model import Model

MIN_POSTERIOR = 1e-6  # smaller posteriors are pruned
LOG_MIN_POSTERIOR = float(np.log(MIN_POSTERIOR))
BAND_POSTERIOR = 1e-3  # a larger posterior keeps a frame in the band


@dataclass
class Statistics:
    """Expected sums of [x, x^2, 1] for each Gaussian, relative to the model's centre, and transition counts."""

    sums: FloatArray
    transition_counts: FloatArray
    log_likelihood: float = 0

    @classmethod
    def create_empty(cls, model: Model) -> "Statistics":
        return cls(np.zeros(model.matrix.shape), np.zeros(model.topology.log_transitions.shape))


def accumulate_statistics(statistics: Statistics, model: Model, features: FloatArray, graph: Graph, band: Band) -> Band:
    """Add one utterance, whose `graph` is a chain, to `statistics`. Return the part of `band` that it occupies."""
    sizes = np.diff(graph.slots)
    first, end = band.first.repeat(sizes), band.end.repeat(sizes)
    cells = (end - first).cumsum() - end
    expanded = expand_features(features, model.centre)
    scores, densities = _score_cells(
        expanded, model.matrix, model.mixtures, graph.slots, graph.states, first, end, cells
    )
    weights, final = graph.get_log_weights(model.topology)
    forward = _run_forward_pass(scores, first, end, cells, graph.arcs, graph.sources, weights, graph.initial)

    last = np.flatnonzero((end == len(features)) & (first < end))
    final_cells = cells[last] + len(features) - 1
    final_scores = forward[final_cells] + final[last]
    total = np.logaddexp.reduce(final_scores)
    if not np.isfinite(total):
        raise ValueError(f"no path leads through {len(sizes)} phones in {len(features)} frames")
    posteriors = np.zeros(len(scores))
    posteriors[final_cells] = np.exp(final_scores - total)
    np.add.at(statistics.transition_counts[:, 1], graph.states[last], posteriors[final_cells])
    arc_counts = _run_backward_pass(posteriors, forward, scores, first, end, cells, graph.arcs, graph.sources, weights)
    statistics.transition_counts += np.bincount(
        graph.transitions, arc_counts, statistics.transition_counts.size
    ).reshape(statistics.transition_counts.shape)
    lowest, highest = _accumulate_sums(
        statistics.sums, posteriors, scores, densities, expanded, model.mixtures, graph.states, first, end, cells
    )
    statistics.log_likelihood += total
    return Band(
        np.maximum.accumulate(highest).searchsorted(graph.slots[:-1]),
        np.minimum.accumulate(lowest[::-1])[::-1].searchsorted(graph.slots[1:]),
    )


@njit(cache=True, nogil=True)
def _score_cells(
    expanded: FloatArray,
    matrix: FloatArray,
    mixtures: IntArray,
    slots: IntArray,
    states: IntArray,
    first: IntArray,
    end: IntArray,
    cells: IntArray,
) -> tuple[FloatArray, FloatArray]:
    """Return the log likelihood of each cell, and the nodes' log densities [Gaussians, frames], concatenated."""
    size = 0
    for n in range(len(states)):
        size += (mixtures[states[n] + 1] - mixtures[states[n]]) * (end[n] - first[n])
    scores, densities = np.empty(cells[-1] + end[-1], np.float32), np.empty(size, np.float32)
    position = 0
    for slot in range(len(slots) - 1):
        n = slots[slot]
        mixture_edges = mixtures[states[n] : states[n] + slots[slot + 1] - n + 1]
        gaussians, frames = mixture_edges[-1] - mixture_edges[0], end[n] - first[n]
        if frames:
            block = densities[position : position + gaussians * frames].reshape(gaussians, frames)
            np.dot(matrix[mixture_edges[0] : mixture_edges[-1]], expanded[first[n] : end[n]].T, block)
            for k, score in enumerate(sum_mixtures(block, mixture_edges).ravel()):
                scores[cells[n] + first[n] + k] = score
            position += block.size
    return scores, densities


@njit(cache=True, nogil=True)
def _run_forward_pass(
    scores: FloatArray,
    first: IntArray,
    end: IntArray,
    cells: IntArray,
    arcs: IntArray,
    sources: IntArray,
    weights: FloatArray,
    initial: FloatArray,
) -> FloatArray:
    """Return the log probability of all paths to each cell. No arc leads back, so nodes are processed in order."""
    forward = np.empty(len(scores))
    for n in range(len(cells)):
        for t in range(first[n], end[n]):
            best, total = initial[n] if t == 0 else -np.inf, 1.0
            for arc in range(arcs[n], arcs[n + 1]):
                source = sources[arc]
                if first[source] < t <= end[source]:
                    path = forward[cells[source] + t - 1] + weights[arc]
                    if path > best:
                        total = 1 + total * np.exp(best - path) if best - path > LOG_MIN_POSTERIOR else 1.0
                        best = path
                    elif path - best > LOG_MIN_POSTERIOR:
                        total += np.exp(path - best)
            forward[cells[n] + t] = best + scores[cells[n] + t] + (np.log(total) if total > 1 else 0.0)
    return forward


@njit(cache=True, nogil=True)
def _run_backward_pass(
    posteriors: FloatArray,
    forward: FloatArray,
    scores: FloatArray,
    first: IntArray,
    end: IntArray,
    cells: IntArray,
    arcs: IntArray,
    sources: IntArray,
    weights: FloatArray,
) -> FloatArray:
    """Propagate each cell's posterior back along its incoming arcs, in place. Return each arc's expected count."""
    arc_counts = np.zeros(len(sources))
    for n in range(len(cells) - 1, -1, -1):
        for t in range(end[n] - 1, first[n] - 1, -1):
            cell = cells[n] + t
            if posteriors[cell] < MIN_POSTERIOR:
                continue
            for arc in range(arcs[n], arcs[n + 1]):
                source = sources[arc]
                if first[source] < t <= end[source]:
                    previous_cell = cells[source] + t - 1
                    weight = posteriors[cell] * np.exp(
                        forward[previous_cell] + weights[arc] + scores[cell] - forward[cell]
                    )
                    posteriors[previous_cell] += weight
                    arc_counts[arc] += weight
    return arc_counts


@njit(cache=True, nogil=True, fastmath=True)
def _accumulate_sums(
    sums: FloatArray,
    posteriors: FloatArray,
    scores: FloatArray,
    densities: FloatArray,
    expanded: FloatArray,
    mixtures: IntArray,
    states: IntArray,
    first: IntArray,
    end: IntArray,
    cells: IntArray,
) -> tuple[IntArray, IntArray]:
    """Add each frame to the Gaussians with a significant posterior. Return the lowest and highest node [frames]."""
    lowest, highest = np.full(len(expanded), len(cells)), np.full(len(expanded), -1)
    position = 0
    for n in range(len(cells)):
        first_gaussian, frames = mixtures[states[n]], end[n] - first[n]
        gaussians = mixtures[states[n] + 1] - first_gaussian
        for t in range(first[n], end[n]):
            posterior = posteriors[cells[n] + t]
            if posterior < MIN_POSTERIOR:
                continue
            if posterior > BAND_POSTERIOR:
                lowest[t], highest[t] = min(lowest[t], n), n
            offset, frame = np.log(posterior) - scores[cells[n] + t], expanded[t]
            for g in range(gaussians):
                log_weight = densities[position + g * frames + t - first[n]] + offset
                if log_weight > LOG_MIN_POSTERIOR:
                    weight, row = np.exp(log_weight), sums[first_gaussian + g]
                    for d in range(len(frame)):
                        row[d] += weight * frame[d]
        position += gaussians * frames
    return lowest, highest
