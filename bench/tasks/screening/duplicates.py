"""Detecting duplicated recordings, even after trimming, resampling, re-encoding or a change of gain."""

from collections.abc import Sequence

import numpy as np
import soxr

from bench.dsp.arrays import FloatArray, IntArray

RATE = 4000
EXCERPT_SAMPLES = 2**16  # 16 s
BAND_COUNT = 512
OVERSAMPLING = 4
MAX_CANDIDATES = 3
MIN_SPECTRUM_CORRELATION = 0.8  # for a pair to be a candidate
MIN_WAVEFORM_CORRELATION = 0.98  # for a candidate to be a duplicate
BATCH_SIZE = 500


def extract_excerpt(samples: FloatArray, rate: int) -> FloatArray:
    """Return the start of [samples] without its mean, resampled to RATE, for `find_duplicates`."""
    start = samples[: EXCERPT_SAMPLES * rate // RATE]
    return np.asarray(soxr.resample(start - start.mean(), rate, RATE))


def find_duplicates(excerpts: Sequence[FloatArray], subjects: Sequence[str]) -> list[tuple[int, int]]:
    """Return the index pairs of `excerpts` that hold the same audio and belong to different `subjects`."""
    spectra = np.array([_compute_spectrum(excerpt) for excerpt in excerpts])
    subject_ids = np.unique(subjects, return_inverse=True)[1]
    candidates = set()
    for start in range(0, len(excerpts), BATCH_SIZE):
        batch = slice(start, start + BATCH_SIZE)
        similarity = spectra[batch] @ spectra.T * (subject_ids[batch, None] != subject_ids)
        for index, row in enumerate(similarity, start):
            similar = np.flatnonzero(row > MIN_SPECTRUM_CORRELATION)
            nearest = similar[np.argsort(-row[similar])[:MAX_CANDIDATES]].tolist()
            candidates |= {(min(index, other), max(index, other)) for other in nearest}
    return [
        (a, b)
        for a, b in sorted(candidates)
        if _compute_max_correlation(excerpts[a], excerpts[b]) > MIN_WAVEFORM_CORRELATION
    ]


def _compute_spectrum(excerpt: FloatArray) -> FloatArray:
    """Return the magnitudes [BAND_COUNT] in bands of 4 Hz, with a mean of 0 and a norm of 1."""
    size = 2 * BAND_COUNT * 2 ** (len(excerpt) // BAND_COUNT).bit_length()
    bands = np.sqrt((np.abs(np.fft.rfft(excerpt, size)[1:]) ** 2).reshape(BAND_COUNT, -1).sum(axis=1))
    bands -= bands.mean()
    return np.asarray(bands / (np.linalg.norm(bands) + 1e-30), np.float32)


def _compute_max_correlation(first: FloatArray, second: FloatArray) -> float:
    """Return the highest normalised correlation over the lags that overlap half the shorter signal's energy."""
    short, long = sorted((first, second), key=len)
    size = 2 ** (len(short) + len(long)).bit_length()
    lags = np.arange(1 - len(short), len(long))
    cross = np.fft.rfft(long, size) * np.fft.rfft(short, size).conj()
    # Oversampled, since a copy that was trimmed at another rate has a fractional lag.
    products = (
        OVERSAMPLING
        * np.abs(np.fft.irfft(cross, OVERSAMPLING * size)).reshape(size, OVERSAMPLING).T.copy().max(axis=0)[lags]
    )
    short_energies = _compute_window_energies(short, -lags, len(long))
    long_energies = _compute_window_energies(long, lags, len(short))
    long_energies += 1e-6 * long_energies.max()  # in digital silence, the products are rounding errors
    correlations = products / np.sqrt(short_energies * long_energies + 1e-30)
    return float(correlations[short_energies >= short_energies.max() / 2].max())


def _compute_window_energies(excerpt: FloatArray, starts: IntArray, length: int) -> FloatArray:
    sums = np.append(0, np.cumsum(excerpt**2, dtype=float))
    return np.asarray(sums.take(starts + length, mode="clip") - sums.take(starts, mode="clip"))
