"""State graphs for a transcript, or for one word between silences.

A graph consists of slots, each with a copy of one phone's states. The copies are its nodes.
"""

from typing import NamedTuple

import numpy as np

from bench.dsp.arrays import FloatArray, IntArray
from bench.tasks.silent_speech.hmm.model import Topology


class Graph(NamedTuple):
    """Arcs refer to a topology's transitions by index, so one graph is valid for every training iteration."""

    phones: IntArray  # [slots]
    slots: IntArray  # [slots + 1] the first node of each
    states: IntArray  # [nodes]
    initial: FloatArray  # [nodes] 0 where a path may begin, and otherwise minus infinity
    final: FloatArray  # [nodes] the same, where it may end
    arcs: IntArray  # [nodes + 1] the first arc into each
    sources: IntArray  # [arcs]
    transitions: IntArray  # [arcs] an index into the flattened `Topology.log_transitions`
    starts_phone: IntArray  # [arcs] 1 if it begins a phone

    def get_log_weights(self, topology: Topology) -> tuple[FloatArray, FloatArray]:
        """Return the log weight of each arc, and of ending at each node."""
        return topology.log_transitions.ravel()[self.transitions], topology.log_transitions[self.states, 1] + self.final


def build_graph(topology: Topology, phones: IntArray, links: IntArray) -> Graph:
    """Return the graph of `phones` [slots]. `links` [2, links] join slots; slot -1 is the start or the end."""
    sizes = topology.sizes[phones]
    if not sizes.all():
        raise ValueError(
            f"phone {phones[sizes.argmin()]} has no model, because it does not occur in the training examples"
        )
    slots = np.concatenate([[0], sizes.cumsum()])
    node_count = slots[-1]
    jump_count = topology.log_transitions.shape[1]
    positions = np.arange(node_count) - slots[:-1].repeat(sizes)
    states = topology.edges[phones].repeat(sizes) + positions
    before, after = links
    is_initial = (before < 0) & (after >= 0)
    is_final = (before >= 0) & (after < 0)
    is_internal = (links >= 0).all(axis=0)
    initial, final = np.full((2, node_count), -np.inf)
    initial[slots[after[is_initial]]] = final[slots[before[is_final] + 1] - 1] = 0

    inner, jumps = np.nonzero(np.arange(jump_count) <= positions[:, None])
    targets = np.concatenate([inner, slots[after[is_internal]]])
    order = targets.argsort(kind="stable")
    sources = np.concatenate([inner - jumps, slots[before[is_internal] + 1] - 1])[order]
    transitions = states[sources] * jump_count + np.concatenate([jumps, np.ones(is_internal.sum(), int)])[order]
    arcs = targets[order].searchsorted(np.arange(node_count + 1))
    return Graph(
        phones=phones,
        slots=slots,
        states=states,
        initial=initial,
        final=final,
        arcs=arcs,
        sources=sources,
        transitions=transitions,
        starts_phone=(order >= len(inner)).astype(int),
    )


def build_chain(topology: Topology, phones: IntArray, optional: int | None = None) -> Graph:
    """Return the graph of `phones` in order. The phone `optional` may be skipped, but not twice in succession."""
    count = len(phones)
    skippable = np.flatnonzero(phones == optional)
    links = np.concatenate([[np.arange(-1, count), np.arange(count + 1)], [skippable - 1, skippable + 1]], axis=1)
    return build_graph(topology, phones, np.where(links == count, -1, links))


def build_word_graph(topology: Topology, silence: int) -> Graph:
    """Return the graph of exactly one trained unit other than `silence`, which may precede and follow it."""
    words = np.setdiff1d(np.flatnonzero(topology.sizes), [silence])
    slots = range(len(words))
    links = [(-1, slot) for slot in slots] + [(slot, -1) for slot in slots]
    if topology.sizes[silence]:
        before, after = len(words), len(words) + 1
        links += [(-1, before), (after, -1), *((before, slot) for slot in slots), *((slot, after) for slot in slots)]
        words = np.append(words, [silence, silence])
    return build_graph(topology, words, np.array(links).T)
