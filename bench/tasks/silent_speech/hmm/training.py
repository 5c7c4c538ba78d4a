"""Embedded Baum-Welch training, from one Gaussian a state up to as many as the data allows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bench.dsp.arrays import FloatArray, IntArray
from bench.tasks.silent_speech.hmm import bands, graphs
from bench.tasks.silent_speech.hmm.emissions import expand_features
from bench.tasks.silent_speech.hmm.expectation import Statistics, accumulate_statistics
from bench.tasks.silent_speech.hmm.model import Example, Model, Topology

INITIAL_TRANSITIONS = (0.6, 0.4, 0.02)  # self-loop, step, and each skip, before normalising
MIN_PROBABILITY = 1e-4  # so that no transition or Gaussian is excluded permanently
MIN_OCCUPANCY_FRAMES = 1e-2  # a Gaussian with a lower occupancy is not updated
SPLIT_OFFSET_STDS = 0.2


def train_model(
    examples: Sequence[Example],
    phones: int,
    states: int | Sequence[int] | IntArray = 3,
    gaussians: int = 32,
    *,
    iterations: int = 4,
    frames_per_gaussian: float = 100,
    variance_floor: float = 0.01,
    tied: bool = False,
    optional: int | None = None,
    slack: int | None = None,
) -> Model:
    """Return a model with an HMM for each of the phones 0 to `phones` - 1 that occurs in `examples`.

    `states` is one number, or one for each phone. There are `iterations` passes at each mixture size, and twice as many
    at the first if any times are missing. `variance_floor` is a fraction of the variance of all frames, and `tied`
    gives every Gaussian the same variances. The phone `optional` may be absent wherever a transcript has it. Initially
    a phone may extend `slack` frames beyond its times. Examples that fail `is_trainable` are skipped.
    """
    examples = select_trainable(examples, phones, states=states, optional=optional)
    is_present = np.bincount(np.concatenate([example.phones for example in examples]), minlength=phones) > 0
    model = _build_flat_start(examples, np.where(is_present, states, 0))
    topology = model.topology
    floor = variance_floor * model.variances[0]
    model = reestimate_model(model, _accumulate_uniformly(model, examples), floor, tied=True)

    chains = [graphs.build_chain(topology, example.phones, optional) for example in examples]
    search_bands = [
        bands.build_initial_band(example, topology.sizes, optional=optional, slack=slack) for example in examples
    ]
    has_uncertain_times = slack is not None or any(example.starts is None for example in examples)
    # During warm-up the bands stay wide, and variances are tied so that no state absorbs its neighbours' frames.
    warm_up_iterations = iterations if has_uncertain_times else 0
    while True:
        for iteration in range(warm_up_iterations + iterations):
            statistics = Statistics.create_empty(model)
            occupied_bands = [
                accumulate_statistics(statistics, model, example.features, graph=graph, band=band)
                for example, graph, band in zip(examples, chains, search_bands, strict=True)
            ]
            model = reestimate_model(model, statistics, floor, tied=tied or iteration < warm_up_iterations)
            if iteration >= warm_up_iterations:
                search_bands = [band.widen_by(bands.SLACK_FRAMES) for band in occupied_bands]
        warm_up_iterations = 0
        frames = np.add.reduceat(statistics.sums[:, -1], model.mixtures[:-1])
        sizes = np.diff(model.mixtures)
        target_sizes = np.clip(frames // frames_per_gaussian, sizes, np.minimum(2 * sizes, gaussians)).astype(int)
        # Frames drift between states, so growth below 25 % starts another round only if it reaches `gaussians`.
        if not (target_sizes >= np.where(target_sizes == gaussians, sizes + 1, 1.25 * sizes)).any():
            return model
        model = _split_gaussians(model, target_sizes)


def select_trainable(
    examples: Sequence[Example], phone_count: int, states: int | Sequence[int] | IntArray, optional: int | None
) -> list[Example]:
    """Return the trainable examples. Raise `ValueError` if there are none."""
    examples = [example for example in examples if is_trainable(example, phone_count, states=states, optional=optional)]
    if not examples:
        raise ValueError("nothing to train on: no utterance has phones, and two frames for each of them")
    return examples


def is_trainable(
    example: Example, phone_count: int, states: int | Sequence[int] | IntArray = 3, optional: int | None = None
) -> bool:
    """Return whether the example has phones, and enough frames for them. Raise `ValueError` for invalid values."""
    if not np.isfinite(example.features).all():
        raise ValueError("an utterance's features are not all finite")
    if not len(example.phones):
        return False
    if example.phones.min() < 0 or example.phones.max() >= phone_count:
        raise ValueError(f"expected phones from 0 to {phone_count - 1}, got {np.unique(example.phones)}")
    required_frames = bands.compute_min_frames(example.phones, np.broadcast_to(states, phone_count), optional).sum()
    return bool(0 < required_frames <= len(example.features))


def reestimate_model(model: Model, statistics: Statistics, floor: FloatArray, tied: bool) -> Model:
    """Return the model after an M-step. `floor` [dims] is the minimum variance."""
    dims = len(floor)
    counts = statistics.sums[:, -1]
    moments = statistics.sums / np.maximum(counts, MIN_OCCUPANCY_FRAMES)[:, None]
    used = (counts >= MIN_OCCUPANCY_FRAMES)[:, None]
    means = np.where(used, moments[:, :dims] + model.centre, model.means)
    variances = np.where(used, moments[:, dims:-1] - moments[:, :dims] ** 2, model.variances)
    if tied:
        variances[:] = np.average(variances, axis=0, weights=counts)
    weights = counts + MIN_PROBABILITY
    weights /= np.add.reduceat(weights, model.mixtures[:-1]).repeat(np.diff(model.mixtures))

    topology = model.topology
    totals = statistics.transition_counts.sum(axis=1, keepdims=True)
    probabilities = np.where(
        totals >= MIN_OCCUPANCY_FRAMES,
        statistics.transition_counts / np.maximum(totals, MIN_PROBABILITY),
        np.exp(topology.log_transitions),
    )
    topology = build_topology(topology.sizes, np.maximum(probabilities, MIN_PROBABILITY))
    return Model(
        topology, mixtures=model.mixtures, weights=weights, means=means, variances=np.maximum(variances, floor)
    )


def build_topology(sizes: IntArray, probabilities: FloatArray) -> Topology:
    """Return a topology with `probabilities` [states, jumps] or [jumps] normalised over each state's valid jumps."""
    edges = np.concatenate([[0], sizes.cumsum()])
    max_jumps = np.maximum(edges[1:].repeat(sizes) - 1 - np.arange(edges[-1]), 1)
    possible = np.arange(probabilities.shape[-1]) <= max_jumps[:, None]
    log_transitions = np.log(probabilities / (probabilities * possible).sum(axis=1, keepdims=True))
    return Topology(edges, np.where(possible, log_transitions, -np.inf))


def _build_flat_start(examples: Sequence[Example], sizes: IntArray) -> Model:
    """Return a model in which every state has the mean and variance of all frames."""
    frame_count = sum(len(example.features) for example in examples)
    mean = sum(example.features.sum(axis=0, dtype=float) for example in examples) / frame_count
    variance = sum(((example.features - mean) ** 2).sum(axis=0) for example in examples) / frame_count
    variance = np.where(variance > 1e-20, variance, 1)  # a constant feature
    topology = build_topology(sizes, np.take(INITIAL_TRANSITIONS, np.arange(max(sizes.max(), 2)), mode="clip"))
    state_count = sizes.sum()
    means, variances = np.tile(mean, (state_count, 1)), np.tile(variance, (state_count, 1))
    return Model(
        topology, mixtures=np.arange(state_count + 1), weights=np.ones(state_count), means=means, variances=variances
    )


def _accumulate_uniformly(model: Model, examples: Sequence[Example]) -> Statistics:
    """Return the statistics of dividing each phone's frames equally between its states."""
    statistics = Statistics.create_empty(model)
    for example in examples:
        states = bands.assign_uniform_states(example, model.topology.sizes)
        run_starts = np.flatnonzero(np.diff(states, prepend=-1))
        expanded = expand_features(example.features, model.centre)
        np.add.at(statistics.sums, states[run_starts], np.add.reduceat(expanded, run_starts, dtype=float))
    return statistics


def _split_gaussians(model: Model, target_sizes: IntArray) -> Model:
    """Split the heaviest Gaussians of each state until it has `target_sizes` [states], at most twice its size."""
    copies = np.ones(len(model.weights), int)
    for first, end, size in zip(model.mixtures[:-1], model.mixtures[1:], target_sizes, strict=True):
        copies[first + np.argsort(-model.weights[first:end], kind="stable")[: size - (end - first)]] = 2
    parents = np.arange(len(copies)).repeat(copies)
    offsets = (copies[parents] - 1) * np.where(np.diff(parents, prepend=-1), -SPLIT_OFFSET_STDS, SPLIT_OFFSET_STDS)
    return replace(
        model,
        mixtures=np.concatenate([[0], target_sizes.cumsum()]),
        weights=(model.weights / copies)[parents],
        means=model.means[parents] + offsets[:, None] * np.sqrt(model.variances[parents]),
        variances=model.variances[parents],
    )
