"""DTW distances from test clips to words, along the discriminant directions with the least within-word variance."""

import itertools
from collections.abc import Sequence

import numpy as np
import scipy.linalg
from scipy.ndimage import gaussian_filter1d

from bench.dsp.arrays import FloatArray
from bench.tasks.silent_speech.algorithms.isolated_words.dtw import compute_dtw

COMPONENT_COUNT = 40
DIRECTION_COUNT = 12
SHRINKAGE = 0.4
ITERATION_COUNT = 2
CONSTANT_COMPONENT = 0.7  # appended to every frame, so that frames at rest match each other
COHORT_SIZE = 40


def compute_word_distances(
    takes: Sequence[Sequence[FloatArray]], tests: Sequence[FloatArray], delta_weight: float
) -> FloatArray:
    """Return distances [tests, words], standardised for each test. `takes` has each word's clips [frames, dims].

    `delta_weight` is the weight of the deltas relative to the static features.
    """
    training = [take for word_takes in takes for take in word_takes]
    words = np.repeat(np.arange(len(takes)), [len(word_takes) for word_takes in takes])
    variances, axes = np.linalg.eigh(sum(take.T.astype(float) @ take for take in training))
    variances, axes = variances[-COMPONENT_COUNT:], axes[:, -COMPONENT_COUNT:].astype(np.float32)
    reduced = [clip @ axes for clip in (*training, *tests)]

    vectors = _build_unit_vectors([clip[:, -2 * DIRECTION_COUNT :] for clip in reduced], len(training), delta_weight)
    pairs = [pair for word in range(len(takes)) for pair in _list_take_pairs(np.flatnonzero(words == word).tolist())]
    for _ in range(ITERATION_COUNT if pairs else 0):
        paths = [(a, b, compute_dtw(vectors[a], vectors[b])[1]) for a, b in pairs]
        differences = np.concatenate(
            [reduced[a][path[:, 0]] - reduced[b][path[:, 1]] for a, b, path in paths], dtype=float
        )
        within = differences.T @ differences
        within = (1 - SHRINKAGE) * within + (SHRINKAGE * within.diagonal().mean() + 1e-12) * np.eye(len(within))
        directions = scipy.linalg.eigh(np.diag(variances), within)[1][:, -DIRECTION_COUNT:].astype(np.float32)
        vectors = _build_unit_vectors([clip @ directions for clip in reduced], len(training), delta_weight)

    def compute_template_distances(clips: Sequence[FloatArray]) -> FloatArray:
        return np.array([[compute_dtw(clip, take)[0] for take in vectors[: len(training)]] for clip in clips])

    # An indistinct take is close to every clip, so subtract half of its mean distance from the other words.
    cohort = np.unique(np.linspace(0, len(training) - 1, COHORT_SIZE).astype(int))
    is_other_word = words[cohort, None] != words
    cohort_distances = compute_template_distances([vectors[index] for index in cohort])
    cohort_means = (cohort_distances * is_other_word).sum(axis=0) / np.maximum(is_other_word.sum(axis=0), 1)
    normalised = compute_template_distances(vectors[len(training) :]) - cohort_means / 2
    nearest = [np.sort(normalised[:, words == word], axis=1)[:, :3] for word in range(len(takes))]
    pooled = np.column_stack([(best[:, 0] + best.mean(axis=1)) / 2 for best in nearest])
    return np.asarray((pooled - pooled.mean(axis=1, keepdims=True)) / (pooled.std(axis=1, keepdims=True) + 1e-12))


def _list_take_pairs(takes: list[int]) -> list[tuple[int, int]]:
    """Return the pairs of takes at most 3 apart: all pairs of up to 4 takes, and linearly many beyond that."""
    return [(takes[a], takes[b]) for a, b in itertools.combinations(range(len(takes)), 2) if b - a <= 3]


def _build_unit_vectors(clips: Sequence[FloatArray], training_count: int, delta_weight: float) -> list[FloatArray]:
    """Return unit vectors of features and deltas, each scaled by its RMS in the first `training_count` clips."""
    deltas = [np.gradient(gaussian_filter1d(clip, 1, axis=0), axis=0) for clip in clips]
    static_scale, delta_scale = (
        np.hypot(1, delta_weight) * np.sqrt(np.mean([np.sum(clip**2) / len(clip) for clip in part[:training_count]]))
        + 1e-30
        for part in (clips, deltas)
    )
    stacked = [
        np.column_stack(
            [clip / static_scale, delta * (delta_weight / delta_scale), np.full(len(clip), CONSTANT_COMPONENT)]
        ).astype(np.float32)
        for clip, delta in zip(clips, deltas, strict=True)
    ]
    return [clip / np.linalg.norm(clip, axis=1, keepdims=True) for clip in stacked]
