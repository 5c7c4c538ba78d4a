"""The recommended algorithm: template matching for isolated words, and the hybrid recogniser for phones."""

import numpy as np

from bench.dsp.arrays import FloatArray
from bench.tasks.silent_speech.algorithms.isolated_words import features
from bench.tasks.silent_speech.algorithms.isolated_words.matching import compute_word_distances
from bench.tasks.silent_speech.clip import Clip
from bench.tasks.silent_speech.examples import build_examples
from bench.tasks.silent_speech.hybrid.recogniser import recognise_phones
from bench.tasks.silent_speech.io_types import Fold

MAX_MEDIAN_FRAMES = 150  # longer clips are decimated, because the cost of DTW is quadratic
APPEARANCE_WEIGHT = 0.4  # relative to motion
MOTION_DELTA_WEIGHT = 0.6
APPEARANCE_DELTA_WEIGHT = 3


def recognise_discriminant(fold: Fold, settings: object) -> list[str] | list[list[str]]:
    """Return the label, or the phones, of each test clip."""
    return _recognise_words(fold) if fold.isolated else _recognise_phones(fold)


def _recognise_words(fold: Fold) -> list[str]:
    median_frames = int(np.median([len(labelled.clip.feature_times) for labelled in fold.training]))
    step = max(2, median_frames // MAX_MEDIAN_FRAMES)

    def extract_streams(clip: Clip) -> tuple[FloatArray, FloatArray]:
        cells = clip.features(features.downsample_frames)
        images = features.enhance_edges(np.pad(cells, ((0, max(0, 2 * step - len(cells))), (0, 0)), mode="edge"), step)
        return features.compute_optical_flow(images), features.compute_appearance(images)

    takes: dict[str, list[tuple[FloatArray, FloatArray]]] = {}
    for labelled in fold.training:
        takes.setdefault(labelled.labels[0], []).append(extract_streams(labelled.clip))
    tests = [extract_streams(clip) for clip in fold.tests]

    def compute_stream_distances(stream: int, delta_weight: float) -> FloatArray:
        templates = [[take[stream] for take in word_takes] for word_takes in takes.values()]
        return compute_word_distances(templates, [test[stream] for test in tests], delta_weight)

    motion = compute_stream_distances(0, MOTION_DELTA_WEIGHT)
    appearance = compute_stream_distances(1, APPEARANCE_DELTA_WEIGHT)
    return [list(takes)[word] for word in (motion + APPEARANCE_WEIGHT * appearance).argmin(axis=1)]


def _recognise_phones(fold: Fold) -> list[list[str]]:
    coefficients = [clip.features(lambda frames: features.compute_low_dct(frames, 16, 20)) for clip in fold.clips]
    training_count = len(fold.training)
    examples, names = build_examples(fold, coefficients[:training_count])
    decoded = recognise_phones(examples, coefficients[training_count:], phone_count=len(names), rng=fold.rng)
    return [[names[phone] for phone, _, _ in segments] for segments in decoded]
