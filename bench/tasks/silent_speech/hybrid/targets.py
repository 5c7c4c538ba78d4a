"""The network's target state for each frame, and the transition probabilities between states."""

from collections.abc import Sequence

import numpy as np

from bench.dsp.arrays import FloatArray, IntArray
from bench.tasks.silent_speech.algorithms import delta_features
from bench.tasks.silent_speech.hmm import bands
from bench.tasks.silent_speech.hmm.decoding import align_example
from bench.tasks.silent_speech.hmm.model import Example, Topology
from bench.tasks.silent_speech.hmm.training import build_topology, train_model
from bench.tasks.silent_speech.hybrid.projection import project_frames

STATES_PER_PHONE = 3
ALIGNMENT_DIMS = 20
ALIGNMENT_GAUSSIANS = 4


def align_untimed_examples(
    examples: Sequence[Example], projection: FloatArray, phone_count: int, silence: int
) -> list[Example]:
    """Return `examples`, with times from GMM-HMM alignment where they had none. Alignment may skip a `silence`."""
    if all(example.starts is not None for example in examples):
        return list(examples)
    strongest = projection[:, -ALIGNMENT_DIMS:]
    zero, one = np.zeros(1), np.ones(1)
    observed = [
        Example(
            delta_features.build_observations(project_frames(frames, frames.mean(axis=0), strongest), zero, one),
            transcript,
            starts,
        )
        for frames, transcript, starts in examples
    ]
    model = train_model(
        observed, phone_count, states=STATES_PER_PHONE, gaussians=ALIGNMENT_GAUSSIANS, tied=True, optional=silence
    )
    return [
        example
        if example.starts is not None
        else example.apply_segments(align_example(model, observation, silence).segments)
        for example, observation in zip(examples, observed, strict=True)
    ]


def build_state_targets(examples: Sequence[Example], phone_count: int) -> tuple[Topology, list[IntArray]]:
    """Return the topology, and each example's target states [frames].

    Each phone is divided into equal parts, so the state sequence encodes its duration, which a GMM alignment would
    blur.
    """
    is_present = np.bincount(np.concatenate([example.phones for example in examples]), minlength=phone_count) > 0
    sizes = STATES_PER_PHONE * is_present
    states = [bands.assign_uniform_states(example, sizes) for example in examples]
    counts = np.full((sizes.sum(), STATES_PER_PHONE), 0.1)
    for path in states:
        before, after = path[:-1], path[1:]
        is_within_phone = (before // STATES_PER_PHONE == after // STATES_PER_PHONE) & (after >= before)
        np.add.at(counts, (before, np.where(is_within_phone, after - before, 1)), 1)
    return build_topology(sizes, counts), states
