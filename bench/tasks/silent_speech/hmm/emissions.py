"""The likelihood of frames in states: one matrix product, then a sum over each mixture."""

import numpy as np
from numba import njit

from bench.dsp.arrays import FloatArray, IntArray
from bench.tasks.silent_speech.hmm.model import Model

BLOCK_FRAMES = 512
MIN_LOG_RATIO = np.float32(-20)  # nats below a mixture's best Gaussian
EXP_SERIES_FACTORS = tuple(np.float32(1 / (32 * order)) for order in range(7, 0, -1))


def expand_features(features: FloatArray, centre: FloatArray) -> FloatArray:
    """Return [x, x^2, 1] as [frames, 2 dims + 1], where x is `features` [frames, dims] minus `centre`."""
    dims = len(centre)
    expanded = np.ones((len(features), 2 * dims + 1), np.float32)
    np.square(np.subtract(features, centre, out=expanded[:, :dims]), out=expanded[:, dims:-1])
    return expanded


def compute_log_likelihoods(model: Model, features: FloatArray) -> FloatArray:
    """Return the log likelihoods [frames, states] of `features` [frames, dims]."""
    scores = np.empty((len(features), len(model.mixtures) - 1), np.float32)
    for first in range(0, len(features), BLOCK_FRAMES):
        block = slice(first, first + BLOCK_FRAMES)
        scores[block] = sum_mixtures(model.matrix @ expand_features(features[block], model.centre).T, model.mixtures).T
    return scores


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _approximate_exp(x: np.float32) -> np.float32:
    """Return exp(x / 32) ** 32, accurate to 1e-5 from `MIN_LOG_RATIO` to 0. Unlike `np.exp`, Numba vectorises it."""
    y = np.float32(1)
    for factor in EXP_SERIES_FACTORS:
        y = np.float32(1) + x * factor * y
    for _ in range(5):
        y *= y
    return y


@njit("f4[:, ::1](f4[:, ::1], i8[::1])", cache=True, nogil=True, fastmath=True)
def sum_mixtures(densities: FloatArray, mixtures: IntArray) -> FloatArray:
    """Return the log-sum-exp [states, frames] of `densities` [Gaussians, frames], whose row 0 is `mixtures[0]`."""
    frames = densities.shape[1]
    scores = np.empty((len(mixtures) - 1, frames), np.float32)
    total = np.empty(frames, np.float32)
    for state in range(len(scores)):
        first, end, best = mixtures[state] - mixtures[0], mixtures[state + 1] - mixtures[0], scores[state]
        for t in range(frames):
            best[t], total[t] = densities[first, t], 0
        if end - first == 1:
            continue
        for g in range(first + 1, end):
            row = densities[g]
            for t in range(frames):
                best[t] = max(best[t], row[t])
        for g in range(first, end):
            row = densities[g]
            for t in range(frames):
                total[t] += _approximate_exp(max(row[t] - best[t], MIN_LOG_RATIO))
        for t in range(frames):
            best[t] += np.log(total[t])
    return scores
