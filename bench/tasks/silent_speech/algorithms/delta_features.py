"""HMM observations: normalised features with their deltas and delta-deltas."""

from collections.abc import Sequence

import numpy as np

from bench.dsp.arrays import FloatArray


def compute_mean_and_std(sequences: Sequence[FloatArray]) -> tuple[FloatArray, FloatArray]:
    """Return the mean and the standard deviation [dims] over `sequences` of [frames, dims]."""
    frames = np.concatenate(sequences)
    return frames.mean(axis=0, dtype=np.float64), np.maximum(frames.std(axis=0, dtype=np.float64), 1e-6)


def compute_delta(features: FloatArray) -> FloatArray:
    """Return the regression slope [frames, dims] over two frames on each side, as in HTK."""
    padded = np.pad(features, ((2, 2), (0, 0)), mode="edge")
    return (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10


def append_deltas(static: FloatArray) -> FloatArray:
    """Return `static` [frames, dims] with its deltas and delta-deltas, as [frames, 3 dims]."""
    delta = compute_delta(static)
    return np.concatenate([static, delta, compute_delta(delta)], axis=1)


def build_observations(features: FloatArray, mean: FloatArray, deviation: FloatArray) -> FloatArray:
    """Normalise `features` [frames, dims] and append deltas. Return float32 [frames, 3 dims]."""
    return append_deltas(((features - mean) / deviation).astype(np.float32))
