"""Train networks whose size depends on the amount of data, and decode with them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bench.dsp.arrays import FloatArray
from bench.tasks.silent_speech.hmm.decoding import fit_bigram
from bench.tasks.silent_speech.hmm.model import Example, Segment, build_segments
from bench.tasks.silent_speech.hmm.phone_loop import build_phone_loop, find_best_phones
from bench.tasks.silent_speech.hmm.training import select_trainable
from bench.tasks.silent_speech.hybrid import network, probe, targets
from bench.tasks.silent_speech.hybrid.batches import BATCH_SEQUENCES, FRAME_STRIDE, SEQUENCE_FRAMES, generate_batches
from bench.tasks.silent_speech.hybrid.projection import fit_projection, project_frames

EPOCH_COUNT = 100
MIN_STEPS, MAX_STEPS = 150, 18_000
MAX_NETWORKS = 3
FRAMES_PER_MINUTE = 6000
WARP_COUNT = 128
DROPOUT = 0.1
# Posteriors have the same scale on any corpus, unlike densities, so these need no tuning.
PRIOR_WEIGHT = 0.4
BIGRAM_WEIGHT = 2
PENALTY = -3


class TrainingPlan(NamedTuple):
    network_count: int
    width: int
    step_count: int
    strength: float  # of dropout and augmentation; it falls as the data grows


def plan_training(frame_count: int) -> TrainingPlan:
    """Return the plan for `frame_count` training frames. With little data, the unused steps train an ensemble."""
    step_count = int(
        np.clip(EPOCH_COUNT * frame_count // (BATCH_SEQUENCES * SEQUENCE_FRAMES * FRAME_STRIDE), MIN_STEPS, MAX_STEPS)
    )
    network_count = min(MAX_STEPS // step_count, MAX_NETWORKS, 1 + frame_count // FRAMES_PER_MINUTE)
    return TrainingPlan(
        network_count=network_count,
        width=96 if frame_count < 15 * FRAMES_PER_MINUTE else 144,
        step_count=step_count,
        strength=min((7 * FRAMES_PER_MINUTE / frame_count) ** 0.5, 1),
    )


def recognise_phones(
    examples: Sequence[Example],
    tests: Sequence[FloatArray],
    phone_count: int,
    rng: np.random.Generator,
    *,
    shape: tuple[int, int] = (16, 20),
    silence: int = 0,
) -> list[list[Segment]]:
    """Train on `examples`, and return the segments of each test.

    Features are the lowest DCT coefficients of each image, of `shape`, flattened, at 100 Hz. `silence` applies only to
    untimed examples, whose transcripts may have it where there is no pause.
    """
    for frames in (*(example.features for example in examples), *tests):
        if frames.shape[1:] != (shape[0] * shape[1],):
            raise ValueError(f"expected {shape[0]} x {shape[1]} coefficients a frame, got an array of {frames.shape}")
    examples = select_trainable(examples, phone_count, states=targets.STATES_PER_PHONE, optional=silence)
    utterances = [example.features for example in examples]
    projection = fit_projection(utterances)
    examples = targets.align_untimed_examples(examples, projection, phone_count=phone_count, silence=silence)
    topology, states = targets.build_state_targets(examples, phone_count)
    class_count = int(topology.edges[-1])
    counts = np.bincount(np.concatenate(states), minlength=class_count)

    plan = plan_training(int(counts.sum()))
    warped = [probe.draw_warp_matrix(shape, rng) @ projection for _ in range(WARP_COUNT)]
    batch_iterator = generate_batches(
        utterances, states, class_count=class_count, projections=warped, strength=plan.strength, rng=rng
    )
    networks = [
        network.initialise_layers(projection.shape[1], width=plan.width, class_count=class_count, rng=rng)
        for _ in range(plan.network_count)
    ]
    for layers in networks:
        network.fit_layers(layers, batch_iterator, step_count=plan.step_count, dropout=DROPOUT * plan.strength, rng=rng)

    loop = build_phone_loop(topology, penalty=PENALTY, bigram=fit_bigram(examples, phone_count), weight=BIGRAM_WEIGHT)
    priors = PRIOR_WEIGHT * np.log((counts + 1) / counts.sum())
    return [
        build_segments(
            *find_best_phones(loop, _compute_mean_log_posteriors(networks, frames, projection) - priors), len(frames)
        )
        if len(frames)
        else []
        for frames in tests
    ]


def _compute_mean_log_posteriors(
    networks: list[list[network.Layer]], frames: FloatArray, projection: FloatArray
) -> FloatArray:
    """Return the ensemble's mean log posteriors [frames, states]. Even and odd frames are separate sequences."""
    inputs = project_frames(frames, frames.mean(axis=0), projection)
    posteriors = np.empty((len(frames), len(networks[0][-1].biases)), np.float32)
    for phase in range(min(FRAME_STRIDE, len(frames))):
        by_network = [network.compute_log_posteriors(layers, inputs[phase::FRAME_STRIDE]) for layers in networks]
        posteriors[phase::FRAME_STRIDE] = np.mean(by_network, axis=0)
    return posteriors
