"""Perceptual evaluation of speech quality (PESQ): ITU-T P.862, and P.862.2 for wide band. Needs the `pesq` extra."""

import math

import numpy as np
import soxr

from bench.dsp.arrays import FloatArray
from bench.metrics.normalisation import SILENCE_THRESHOLD, normalise_peak

MAX_SEGMENT_SECONDS = 15
"""In longer signals, the ITU reference code overruns its table of 50 utterances."""


def compute_pesq(reference: FloatArray, estimate: FloatArray, rate: int) -> float | None:
    """Return the PESQ (MOS) of an aligned pair [samples]: wide band, or narrow band if `rate` is under 16 kHz.

    A long signal scores the mean of its segments that contain speech. Returns None if none does, or if `estimate` is
    silent throughout one of them.
    """
    import pesq

    pesq_rate, mode = (16000, "wb") if rate >= 16000 else (8000, "nb")
    pair = soxr.resample(normalise_peak(np.array([reference, estimate])).T, rate, pesq_rate).T
    segment_count = math.ceil(pair.shape[1] / (MAX_SEGMENT_SECONDS * pesq_rate))
    scores = []
    for clean, degraded in np.array_split(pair, segment_count, axis=1):
        if np.abs(clean).max() > SILENCE_THRESHOLD:
            try:
                scores.append(pesq.pesq(pesq_rate, clean, degraded, mode))
            except (pesq.NoUtterancesError, pesq.BufferTooShortError):
                continue
            except ValueError:  # `degraded` is silent
                return None
    return float(np.mean(scores)) if scores else None
