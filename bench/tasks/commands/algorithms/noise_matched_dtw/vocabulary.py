"""Enrolment: averages each word's takes into templates, and learns a whitening matrix from their differences."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from bench.dsp.arrays import FloatArray, IntArray
from bench.tasks.commands.algorithms.noise_matched_dtw.dtw import align_frames
from bench.tasks.commands.algorithms.noise_matched_dtw.features import (
    compute_spectral_envelope,
    extract_features,
    normalise_features,
)
from bench.tasks.commands.algorithms.noise_matched_dtw.utterance import Utterance, subtract_noise

SHRINKAGE = 0.5  # of the within-word covariance towards the identity
PRIOR_FRAMES = 100.0  # extra shrinkage, which matters when the enrolment has few frames


@dataclass(frozen=True)
class Vocabulary:
    """Concatenated templates, stored as powers so that any noise can be added to them later."""

    speech: FloatArray  # [frames, bands]
    offsets: IntArray  # [templates + 1], the first frame of each
    word_offsets: IntArray  # [words + 1], the first template of each
    whitener: FloatArray  # [features, features]
    noise: FloatArray  # [bands], the noise of the enrolment takes


def build_vocabulary(words: list[list[Utterance]]) -> Vocabulary:
    """Return one template for each take: the mean of all its word's takes, warped to that take's timing."""
    # A tightly trimmed take has no noise-only frames, so its own estimate would subtract speech.
    noise = np.quantile([take.noise for word in words for take in word], 0.25, axis=0).astype(np.float32)
    takes = [subtract_noise(take.power, noise) for word in words for take in word]
    offsets = np.cumsum([0, *map(len, takes)])
    word_offsets = np.cumsum([0, *map(len, words)])
    speech = np.concatenate(takes)
    frames = extract_features(speech, offsets, noise)
    frames = normalise_features(frames, compute_spectral_envelope(frames))
    features = frames.vectors[:, :-1]

    # Average cube roots: the louder take would dominate a mean of powers, and the quieter one a mean of logs.
    roots = np.cbrt(speech)
    sums = roots.copy()
    counts = np.ones(len(speech), np.float32)
    scatter = np.zeros((features.shape[1],) * 2)
    total_weight = 0.0
    for word in range(len(words)):
        for a, b in combinations(range(word_offsets[word], word_offsets[word + 1]), 2):
            rows, columns = align_frames(frames.get_utterance(a), frames.get_utterance(b))
            rows, columns = rows + offsets[a], columns + offsets[b]
            for target, source in (rows, columns), (columns, rows):
                fraction = 1 / np.bincount(target)[target].astype(np.float32)
                np.add.at(sums, target, fraction[:, None] * roots[source])
                np.add.at(counts, target, fraction)
            differences = features[rows] - features[columns]
            weights = np.minimum(frames.weights[rows], frames.weights[columns])
            scatter += (differences.T * weights) @ differences
            total_weight += weights.sum()
    return Vocabulary(
        speech=(sums / counts[:, None]) ** 3,
        offsets=offsets,
        word_offsets=word_offsets,
        whitener=_compute_whitener(scatter, total_weight),
        noise=noise,
    )


def _compute_whitener(scatter: FloatArray, total_weight: float) -> FloatArray:
    """Return the matrix [features, features] that attenuates the directions in which takes of one word differ.

    `scatter` [features, features] is the within-word scatter of frames whose weights sum to `total_weight`.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(scatter)
    data_weight = (1 - SHRINKAGE) * total_weight / (total_weight + PRIOR_FRAMES)
    whitener: FloatArray = eigenvectors / np.sqrt(1 + data_weight * (eigenvalues / (eigenvalues.mean() + 1e-6) - 1))
    return whitener.astype(np.float32)
