"""Short-time objective intelligibility (STOI), computed by pystoi.

Taal, Hendriks, Heusdens and Jensen, "An algorithm for intelligibility prediction of time-frequency weighted noisy
speech", IEEE TASLP, 2011.
"""

import math
import warnings

import numpy as np

from bench.dsp.arrays import FloatArray
from bench.metrics.normalisation import SILENCE_THRESHOLD, normalise_peak

MAX_SEGMENT_SAMPLES = 1 << 20
"""pystoi would allocate gigabytes for a longer signal."""


def compute_stoi(reference: FloatArray, estimate: FloatArray, rate: int) -> float | None:
    """Return the STOI of an aligned pair [samples], or None if `reference` has under 0.4 s of speech.

    A long signal scores the mean of its segments, weighted by the reference's energy.
    """
    count = math.ceil(len(reference) / MAX_SEGMENT_SAMPLES)
    if count == 1:
        return _compute_segment_stoi(reference, estimate, rate)
    segments = zip(np.array_split(normalise_peak(reference), count), np.array_split(estimate, count), strict=True)
    scores_and_energies = [
        (_compute_segment_stoi(clean, degraded, rate) if degraded.any() else 0, clean @ clean)
        for clean, degraded in segments
        if np.abs(clean).max() > SILENCE_THRESHOLD
    ]
    valid = np.array([row for row in scores_and_energies if row[0] is not None])
    return float(np.average(valid[:, 0], weights=valid[:, 1])) if len(valid) else None


def _compute_segment_stoi(reference: FloatArray, estimate: FloatArray, rate: int) -> float | None:
    import pystoi

    with warnings.catch_warnings():
        # With under 0.4 s of speech, pystoi warns and returns a score of almost zero.
        warnings.filterwarnings("error", "Not enough STFT frames")
        try:
            return float(pystoi.stoi(*normalise_peak(np.array([reference, estimate], np.float64)), rate))
        except RuntimeWarning:
            return None
