"""The Viterbi search of a phone loop.

Tuning runs it hundreds of times, so it is separate from the search of a general graph. Every state has the same jumps,
so a frame's states are vectorised. No backpointers are stored, because the path is recovered from the scores.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from bench.dsp.arrays import FloatArray, IntArray
from bench.tasks.silent_speech.hmm.model import Topology

LOG_ZERO = np.float32(-1e30)  # in place of minus infinity, which fastmath does not support


class PhoneLoop(NamedTuple):
    """A loop of the phones that occur in training. The weights are log probabilities."""

    phones: IntArray
    edges: IntArray  # [phones + 1] the first state of each
    incoming: FloatArray  # [jumps, states] from that many states before
    exits: FloatArray  # [phones]
    initial: FloatArray  # [phones] as the utterance's first
    successors: FloatArray  # [phones, phones] the column after the row, or [1, phones] after any
    final: FloatArray  # [phones] as the utterance's last


def build_phone_loop(
    topology: Topology, penalty: float = 0, bigram: FloatArray | None = None, weight: float = 1
) -> PhoneLoop:
    """Return a loop in which each phone costs `penalty` nats, and scores `weight` times its bigram log probability."""
    phones = np.flatnonzero(topology.sizes)
    edges = np.append(topology.edges[phones], topology.edges[-1])
    positions = np.arange(edges[-1]) - edges[:-1].repeat(np.diff(edges))
    incoming = [
        np.where(positions < jump, LOG_ZERO, np.roll(column, jump))
        for jump, column in enumerate(topology.log_transitions.T)
    ]
    bigram_scores = (
        np.zeros((2, len(phones) + 1)) if bigram is None else weight * bigram[np.ix_([*phones, -1], [*phones, -1])]
    )
    exits = topology.log_transitions[edges[1:] - 1, 1]
    entering = bigram_scores[:, :-1] - penalty
    weights = incoming, exits, entering[-1], entering[:-1], exits + bigram_scores[:-1, -1]
    return PhoneLoop(phones, edges, *(np.ascontiguousarray(np.maximum(part, LOG_ZERO), np.float32) for part in weights))


def find_best_phones(loop: PhoneLoop, scores: FloatArray) -> tuple[IntArray, IntArray]:
    """Return the phones and their first frames for log likelihoods [frames, states]; empty if no phone fits."""
    arcs = loop.edges, loop.incoming, loop.exits, loop.successors
    table = _compute_path_scores(np.ascontiguousarray(scores, np.float32), loop.initial, *arcs)
    final_scores = table[-1:, loop.edges[1:] - 1] + loop.final
    if not (final_scores > LOG_ZERO / 2).any():
        return loop.phones[:0], loop.phones[:0]
    phone_starts = _trace_back(table, int(final_scores.argmax()), *arcs)
    starts = np.flatnonzero(phone_starts >= 0)
    return loop.phones[phone_starts[starts]], starts


@njit(cache=True, nogil=True, fastmath=True)
def _compute_path_scores(
    scores: FloatArray,
    initial: FloatArray,
    edges: IntArray,
    incoming: FloatArray,
    exits: FloatArray,
    successors: FloatArray,
) -> FloatArray:
    """Return the best path's score at [frames, states], minus an offset for each frame."""
    # Unsigned, so that Numba omits its check for negative indices.
    one, jumps, states = np.uint64(1), np.uint64(len(incoming)), np.uint64(edges[-1])
    firsts, lasts = edges[:-1].astype(np.uint64), (edges[1:] - 1).astype(np.uint64)
    table = np.empty_like(scores)
    current = np.full(edges[-1], LOG_ZERO)
    entries = initial.copy()
    for t in range(len(scores)):
        for p in range(len(firsts)):
            current[firsts[p]] = max(current[firsts[p]], entries[p])
        # Without this offset, a long recording would exhaust single precision.
        offset = current[0] + scores[t, 0]
        for s in range(states):
            table[t, s] = current[s] + scores[t, s] - offset
            current[s] = max(table[t, s] + incoming[0, s], LOG_ZERO)
        for jump in range(one, min(jumps, states)):
            for s in range(states - jump):
                current[s + jump] = max(current[s + jump], table[t, s] + incoming[jump, s + jump])
        if len(successors) == 1:
            best = LOG_ZERO
            for p in range(len(lasts)):
                best = max(best, table[t, lasts[p]] + exits[p])
            for p in range(len(firsts)):
                entries[p] = best + successors[0, p]
        else:
            entries[:] = LOG_ZERO
            for previous in range(len(lasts)):
                exit_score = table[t, lasts[previous]] + exits[previous]
                for p in range(len(firsts)):
                    entries[p] = max(entries[p], exit_score + successors[previous, p])
    return table


@njit(cache=True, nogil=True)
def _trace_back(
    table: FloatArray, phone: int, edges: IntArray, incoming: FloatArray, exits: FloatArray, successors: FloatArray
) -> IntArray:
    """Return the phone that begins at each of [frames], or -1, on the best path that ends with `phone`."""
    phone_starts = np.full(len(table), -1)
    state = edges[phone + 1] - 1
    for t in range(len(table) - 1, 0, -1):
        best, source, previous = LOG_ZERO, state, phone
        for jump in range(state - edges[phone] + 1):
            total = table[t - 1, state - jump] + incoming[jump, state]
            if total > best:
                best, source = total, state - jump
        for p in range(len(exits) if state == edges[phone] else 0):
            total = table[t - 1, edges[p + 1] - 1] + exits[p] + successors[min(p, len(successors) - 1), phone]
            if total > best:
                best, source, previous, phone_starts[t] = total, edges[p + 1] - 1, p, phone
        state, phone = source, previous
    phone_starts[0] = phone
    return phone_starts
