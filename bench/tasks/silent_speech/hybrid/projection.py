"""Project an image's DCT coefficients to the network's inputs."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import uniform_filter1d

from bench.dsp.arrays import FloatArray

COMPONENT_COUNT = 48
WHITENING_EXPONENT = 0.15  # 0.5 would give every component the same variance, and amplify the speckle in the weak ones


def fit_projection(utterances: Sequence[FloatArray]) -> FloatArray:
    """Return the principal axes [coefficients, dims] of within-utterance variation, scaled to a mean variance of 1."""
    centred = (frames - frames.mean(axis=0) for frames in utterances)
    scatter = sum(((frames.T @ frames).astype(float) for frames in centred), np.zeros(()))
    variances, directions = np.linalg.eigh(scatter / sum(map(len, utterances)))
    variances = np.maximum(variances[-COMPONENT_COUNT:], 1e-6 * variances[-1] + 1e-20)
    gains = variances**-WHITENING_EXPONENT
    projection: FloatArray = (directions[:, -COMPONENT_COUNT:] * gains / np.sqrt(np.mean(variances * gains**2))).astype(
        np.float32
    )
    return projection


def project_frames(frames: FloatArray, mean: FloatArray, projection: FloatArray) -> FloatArray:
    """Return network inputs [frames, dims], low-pass filtered so that every second frame can be dropped.

    `mean` is the utterance's mean. Subtracting it removes what is static at this probe position.
    """
    inputs: FloatArray = uniform_filter1d((frames - mean).astype(np.float32, copy=False) @ projection, 3, axis=0)
    return inputs
