"""Pitch tracking by Boersma's method: the autocorrelation peaks of each frame, and the best path through them."""

from collections.abc import Iterator

import numpy as np
import scipy.fft
from numba import njit

from bench.dsp.arrays import FloatArray, IntArray
from bench.dsp.mel import split_frames

RATE = 8000
HOP_SAMPLES = 80
HOP_S = HOP_SAMPLES / RATE
MIN_F0_HZ = 60
MAX_F0_HZ = 500
FRAME_SAMPLES = 3 * RATE // MIN_F0_HZ
FFT_SIZE = 640  # holds a frame and its longest lag
OVERSAMPLING = 4  # lags per sample
MAX_CANDIDATES = 10
BLOCK_FRAMES = 256
VOICING_THRESHOLD = 0.45
SILENCE_THRESHOLD = 0.03
OCTAVE_COST = 0.01
OCTAVE_JUMP_COST = 0.35
VOICED_UNVOICED_COST = 0.14


def iterate_frame_blocks(signal: FloatArray, width: int) -> Iterator[FloatArray]:
    """Yield blocks [frames, width] of zero-mean frames. Frame n is centred on sample n x HOP_SAMPLES."""
    framed = split_frames(np.pad(signal, (width // 2, width // 2 - 1)), width, HOP_SAMPLES)
    for start in range(0, len(framed), BLOCK_FRAMES):
        block = framed[start : start + BLOCK_FRAMES]
        yield block - block.mean(axis=1, keepdims=True)


def track_pitch(signal: FloatArray) -> FloatArray:
    """Return the pitch [frames] in Hz, NaN where unvoiced, of [samples] at RATE with a peak of about 1."""
    frequencies, strengths = (
        np.concatenate(part)
        for part in zip(*map(_find_candidates, iterate_frame_blocks(signal, FRAME_SAMPLES)), strict=True)
    )
    f0: FloatArray = frequencies[np.arange(len(frequencies)), _find_best_path(np.log2(frequencies), strengths)]
    return f0


def _compute_autocorrelation(block: FloatArray) -> FloatArray:
    power = np.abs(scipy.fft.rfft(block, FFT_SIZE)) ** 2
    lags: FloatArray = scipy.fft.irfft(power, OVERSAMPLING * FFT_SIZE)[..., : OVERSAMPLING * RATE // MIN_F0_HZ + 2]
    return lags / np.maximum(lags[..., :1], 1e-20)


def _find_candidates(block: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the frequencies and strengths [frames, 1 + MAX_CANDIDATES]. Column 0 is the unvoiced candidate."""
    window = np.hanning(FRAME_SAMPLES + 2)[1:-1].astype(np.float32)
    windowed = block * window
    r = _compute_autocorrelation(windowed) / _compute_autocorrelation(window)
    lags = np.arange(OVERSAMPLING * RATE // MAX_F0_HZ, r.shape[1] - 1)
    before, at, after = r[:, lags[0] - 1 : -2], r[:, lags[0] : -1], r[:, lags[0] + 1 :]
    rows, columns = np.nonzero((at > before) & (at >= after) & (at > VOICING_THRESHOLD / 2))
    left, middle, right = (side[rows, columns].astype(float) for side in (before, at, after))
    shift = (right - left) / (2 * (2 * middle - left - right))
    height = middle + (right - left) * shift / 4
    peak_frequencies = OVERSAMPLING * RATE / (lags[columns] + shift)
    peak_strengths = np.minimum(height, 1 / height) - OCTAVE_COST * np.log2(MAX_F0_HZ / peak_frequencies)
    order = np.lexsort((-peak_strengths, rows))
    ranks = 1 + np.arange(len(rows)) - np.searchsorted(rows, rows)
    best, ranks = order[ranks <= MAX_CANDIDATES], ranks[ranks <= MAX_CANDIDATES]
    frequencies = np.full((len(block), 1 + MAX_CANDIDATES), float(MIN_F0_HZ))
    frequencies[rows[best], ranks] = peak_frequencies[best]
    frequencies[:, 0] = np.nan
    strengths = np.full(frequencies.shape, -1e3)
    strengths[rows[best], ranks] = peak_strengths[best]
    peak = np.abs(windowed[:, FRAME_SAMPLES // 3 : -FRAME_SAMPLES // 3]).max(axis=1)
    strengths[:, 0] = VOICING_THRESHOLD + np.maximum(0, 2 - peak * (1 + VOICING_THRESHOLD) / SILENCE_THRESHOLD)
    return frequencies, strengths


@njit(cache=True, nogil=True)
def _find_best_path(octaves: FloatArray, strengths: FloatArray) -> IntArray:
    """Return the best candidate index [frames] by Viterbi search. Both inputs are [frames, candidates]."""
    frame_count, candidate_count = strengths.shape
    totals = strengths.copy()
    backpointers = np.zeros((frame_count, candidate_count), np.int64)
    for n in range(1, frame_count):
        for j in range(candidate_count):
            best = -np.inf
            for i in range(candidate_count):
                cost = (
                    OCTAVE_JUMP_COST * abs(octaves[n, j] - octaves[n - 1, i])
                    if i and j
                    else VOICED_UNVOICED_COST * (i != j)
                )
                if totals[n - 1, i] - cost > best:
                    best, backpointers[n, j] = totals[n - 1, i] - cost, i
            totals[n, j] += best
    path = np.full(frame_count, np.argmax(totals[-1]))
    for n in range(frame_count - 1, 0, -1):
        path[n - 1] = backpointers[n, path[n]]
    return path
