"""Endpoint detection and stationary noise estimation on mel band powers."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from bench.dsp.arrays import FloatArray

NOISE_FRAME_FRACTION = 0.15  # the fraction of each band's frames, quietest first, that estimates its noise
OVERSUBTRACTION = 1.3  # the quietest frames lie under the noise's mean
POWER_FLOOR = 10**-3.8  # relative to the word's level; lower powers are treated as silence
SPEECH_THRESHOLD = 3.0  # a power above this multiple of the noise is probably speech
SALIENCE_THRESHOLD = 0.1  # of the peak salience; frames below it lower a segment's score
MARGIN_FRAMES = 8  # retained on each side of the word, for DTW to align or skip
EPSILON = 1e-12


@dataclass(frozen=True)
class Utterance:
    """A cropped word and its noise, as powers relative to the word's level."""

    power: FloatArray  # [frames, bands]
    noise: FloatArray  # [bands]


def isolate_word(power: FloatArray) -> Utterance:
    """Return the word in `power` [frames, bands], smoothed in time and cropped with a margin."""
    padded = np.concatenate([power[:1], power, power[-1:]])
    power = (padded[:-2] + 2 * power + padded[2:]) / 4
    quietest = np.sort(power, axis=0)[: max(int(NOISE_FRAME_FRACTION * len(power)), 1)]
    noise = quietest.sum(axis=0) / len(quietest)
    band_weights = np.full(len(noise), 1 / len(noise), power.dtype)  # at this size, a dot product is faster than mean()
    floor = SPEECH_THRESHOLD * noise + POWER_FLOOR * (power @ band_weights).max() + EPSILON
    salience = np.log(np.maximum(power / floor, 1) @ band_weights)
    start, stop = _find_max_sum_segment(salience - SALIENCE_THRESHOLD * salience.max())
    power = power[max(start - MARGIN_FRAMES, 0) : stop + MARGIN_FRAMES]
    # A power-weighted mean does not depend on how much silence is retained.
    loudness = subtract_noise(power, noise) @ band_weights
    level = loudness @ loudness / (loudness.sum() + EPSILON) + EPSILON
    return Utterance(power / level, noise / level)


def subtract_noise(power: FloatArray, noise: FloatArray) -> FloatArray:
    """Return `power` [frames, bands] after spectral subtraction of `noise` [bands]."""
    return np.maximum(power - OVERSUBTRACTION * noise, 0)


@njit("UniTuple(i8, 2)(f4[::1])", cache=True, nogil=True)
def _find_max_sum_segment(scores: FloatArray) -> tuple[int, int]:
    """Return the start and stop of the segment of `scores` [frames] with the maximum sum (Kadane's algorithm).

    The segment spans the closure of a stop consonant, but not the gap to a distant click.
    """
    best_segment, max_sum = (0, 1), -np.inf
    start, running_sum = 0, 0.0
    for index in range(len(scores)):
        if running_sum < 0:
            start, running_sum = index, 0.0
        running_sum += scores[index]
        if running_sum > max_sum:
            best_segment, max_sum = (start, index + 1), running_sum
    return best_segment
