"""Distinguishing a sustained vowel from running speech, to select a front end's output without a reference."""

from collections.abc import Sequence

import numpy as np

from bench.dsp.arrays import FloatArray
from bench.dsp.stft import compute_stft


def compute_stationarity(clips: Sequence[FloatArray], rate: int) -> float:
    """Return the fraction, from 0 to 1, of the spectrogram's energy that its mean magnitude spectrum explains."""
    spectra = np.abs(compute_stft(np.concatenate(clips)[None], 4 * round(0.008 * rate))[:, 0])
    return float(np.sum(spectra.mean(axis=1) ** 2) / (np.sum(np.mean(spectra**2, axis=1)) + 1e-30))
