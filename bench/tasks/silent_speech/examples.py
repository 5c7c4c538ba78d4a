"""Convert labelled clips to HMM training examples, with integer labels and 0 for silence."""

from collections.abc import Sequence

import numpy as np

from bench.dsp.arrays import FloatArray
from bench.tasks.silent_speech.hmm.model import Example
from bench.tasks.silent_speech.io_types import SILENCE, Fold


def build_examples(fold: Fold, features: Sequence[FloatArray]) -> tuple[list[Example], list[str]]:
    """Return an example for each training clip, and the label of each index.

    `features` has one array [frames, dims] for each training clip. Untimed labels get silence at both ends.
    """
    labels = sorted({label for clip in fold.training for label in clip.labels if fold.isolated or label != SILENCE})
    label_indices = {SILENCE: 0} | {label: index for index, label in enumerate(labels, 1)}
    examples = []
    for clip, clip_features in zip(fold.training, features, strict=True):
        phones = [label_indices[label] for label in clip.labels]
        examples.append(
            Example(clip_features, np.array([0, *phones, 0] if clip.starts is None else phones), clip.starts)
        )
    return examples, [SILENCE, *labels]
