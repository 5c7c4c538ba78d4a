"""Training batches, augmented with the variation that a new recording may have."""

from collections.abc import Iterator, Sequence

import numpy as np

from bench.dsp.arrays import FloatArray, IntArray
from bench.tasks.silent_speech.hybrid.projection import project_frames

BATCH_SEQUENCES = 8
SEQUENCE_FRAMES = 64  # at the network's frame rate
FRAME_STRIDE = 2  # the network works at 50 Hz
TEMPO_STD = 0.12  # of the log speed
OFFSET_STD = 0.25  # constant over a sequence; models a poor estimate of the utterance's mean
INTERFERENCE_STD = 0.3  # of the weight of another sequence that is added; models missed articulatory targets
NOISE_STD = 0.05


def generate_batches(
    utterances: Sequence[FloatArray],
    states: Sequence[IntArray],
    class_count: int,
    projections: Sequence[FloatArray],
    strength: float,
    rng: np.random.Generator,
) -> Iterator[tuple[FloatArray, FloatArray]]:
    """Yield inputs [frames, sequences, dims] and target probabilities [frames, sequences, classes] without end.

    Each sequence uses one of `projections`. `strength`, up to 1, scales the offset, the interference and the mixup.
    """
    means = [frames.mean(axis=0) for frames in utterances]
    ends = np.cumsum([len(frames) for frames in utterances])
    one_hot = np.eye(class_count, dtype=np.float32)

    def draw_sequence() -> tuple[FloatArray, FloatArray]:
        index = int(ends.searchsorted(rng.integers(ends[-1]), "right"))
        frames = utterances[index]
        projection = projections[int(rng.integers(len(projections)))]
        steps = 1 + np.rint(np.arange(SEQUENCE_FRAMES) * FRAME_STRIDE * rng.lognormal(0, TEMPO_STD)).astype(int)
        # Wrapping around the end gives every frame the same probability of being drawn.
        span = (rng.integers(len(frames)) + np.arange(steps[-1] + 2)) % len(frames)
        return project_frames(frames[span], means[index], projection)[steps], one_hot[states[index][span[steps]]]

    def draw_normal(*shape: int) -> FloatArray:
        return rng.standard_normal(shape, np.float32)

    previous_batch: FloatArray = np.zeros((), np.float32)
    while True:
        clean, targets = (
            np.stack(part, axis=1) for part in zip(*(draw_sequence() for _ in range(BATCH_SEQUENCES)), strict=True)
        )
        interference = INTERFERENCE_STD * draw_normal(BATCH_SEQUENCES, 1) * previous_batch
        inputs = clean + strength * (interference + OFFSET_STD * draw_normal(*clean.shape[1:]))
        previous_batch = clean
        # Mixup: a blend of two sequences should get the same blend of their targets.
        mixup_weight = strength * rng.random((BATCH_SEQUENCES, 1), np.float32) / 2
        inputs, targets = (part + mixup_weight * (np.roll(part, 1, axis=1) - part) for part in (inputs, targets))
        yield inputs + NOISE_STD * draw_normal(*inputs.shape), targets
