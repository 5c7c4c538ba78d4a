"""Peak normalisation, which keeps third-party metric implementations within their numerical range."""

import numpy as np

from bench.dsp.arrays import FloatArray

SILENCE_THRESHOLD = 1e-3
"""A segment of a peak-normalised reference that never exceeds this magnitude contains no speech."""


def normalise_peak(signals: FloatArray) -> FloatArray:
    """Return `signals` [..., samples], each scaled to a peak magnitude of 1. None may be all zeros."""
    scaled: FloatArray = signals / np.abs(signals).max(axis=-1, keepdims=True)
    return scaled
