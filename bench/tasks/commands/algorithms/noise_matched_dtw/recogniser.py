"""Finds the enrolled word nearest to each clip, and computes a rejection score."""

import math

import numpy as np

from bench.dsp.arrays import FloatArray
from bench.tasks.commands.algorithms.noise_matched_dtw import dtw
from bench.tasks.commands.algorithms.noise_matched_dtw.features import (
    compute_spectral_envelope,
    extract_features,
    normalise_features,
)
from bench.tasks.commands.algorithms.noise_matched_dtw.mel_power import compute_mel_power
from bench.tasks.commands.algorithms.noise_matched_dtw.utterance import Utterance, isolate_word, subtract_noise
from bench.tasks.commands.algorithms.noise_matched_dtw.vocabulary import Vocabulary, build_vocabulary

UNRELATED_DISTANCE = 0.8  # typical of a wrong word; the upper limit on the second-best distance
THRESHOLD = 0.675
SINGLE_TAKE_MARGIN = 0.07  # divided by the take count and added to the threshold: a mean of more takes is nearer
MAX_DISTANCE_RATIO = 0.95  # of the best to the second-best distance; above it, a clip is rejected as ambiguous
MIN_WORD_FRAMES = 9.5  # no word is shorter than 0.1 s


def recognise_words(
    enrolment: list[list[FloatArray]], tests: list[FloatArray], rate: int
) -> tuple[FloatArray, FloatArray]:
    """Return distances [tests, words] and rejection scores [tests]. A score above 1 means reject.

    `enrolment[w]` holds one or more takes of word w. All clips are mono, at `rate`. Each test is scored independently.
    """
    if not enrolment or not all(enrolment):
        raise ValueError(
            f"enrolment requires at least one word and one take of each, got {list(map(len, enrolment))} takes"
        )
    vocabulary = build_vocabulary(
        [[isolate_word(compute_mel_power(take, rate)) for take in takes] for takes in enrolment]
    )
    distances = np.empty((len(tests), len(enrolment)))
    rejection_scores = np.empty(len(tests))
    for index, clip in enumerate(tests):
        test = isolate_word(compute_mel_power(clip, rate))
        distances[index] = _compute_word_distances(vocabulary, test)
        takes = enrolment[distances[index].argmin()]
        rejection_scores[index] = _compute_rejection_score(distances[index], len(test.power), len(takes))
    return distances, rejection_scores


def _compute_word_distances(vocabulary: Vocabulary, test: Utterance) -> FloatArray:
    """Return the distance [words] to each word's nearest template, with both in the per-band maximum noise."""
    noise = np.maximum(test.noise, vocabulary.noise)
    templates = extract_features(vocabulary.speech, vocabulary.offsets, noise)
    test_frames = extract_features(subtract_noise(test.power, test.noise), np.array([0, len(test.power)]), noise)
    origin = compute_spectral_envelope(templates)
    templates, test_frames = (
        normalise_features(frames, origin, vocabulary.whitener) for frames in (templates, test_frames)
    )
    return np.minimum.reduceat(dtw.compute_distances(templates, test_frames), vocabulary.word_offsets[:-1])


def _compute_rejection_score(distances: FloatArray, frame_count: int, take_count: int) -> float:
    """Return the geometric mean of min(`distances`) and its ratio to the second smallest, over the threshold.

    The distance alone varies with the talker and the noise. The ratio alone accepts an out-of-vocabulary word that
    resembles only one enrolled word.
    """
    nearest, second_nearest, *_ = sorted([*distances.tolist(), math.inf])
    mismatch = nearest / math.sqrt(min(second_nearest, UNRELATED_DISTANCE))
    score = float(
        max(mismatch / (THRESHOLD + SINGLE_TAKE_MARGIN / take_count), nearest / second_nearest / MAX_DISTANCE_RATIO)
    )
    return score if frame_count > MIN_WORD_FRAMES else max(score, MIN_WORD_FRAMES / frame_count)
