"""Prediction, from the other nodes, of the samples that a node missed by starting late or stopping early.

A beamformer cancels a talker by a balance between nodes, which a few missing samples would break.
"""

from dataclasses import replace

import numpy as np

from bench.dsp.arrays import FloatArray
from bench.dsp.stft import OVERLAP, compute_istft, compute_stft
from bench.tasks.separation.algorithms.dcgmm_iva.matrices import conjugate_transpose, solve_regularised
from bench.tasks.separation.algorithms.dcgmm_iva.recording import Recording

TRAINING_SECONDS = 8
MIN_GAP_SECONDS = 0.002
LOADING = 1e-3


def fill_edges(recording: Recording, fft_size: int) -> Recording:
    """Return `recording` with the missing samples at both ends predicted."""
    sample_count, rate = recording.sample_count, recording.rate
    start_gaps = np.array([-clock.offset for clock in recording.clocks])
    end_gaps = np.array([clock.offset + clock.drift * sample_count for clock in recording.clocks])
    length = min(TRAINING_SECONDS * rate, sample_count)
    for gaps, start, direction in ((start_gaps, 0, 1), (end_gaps, sample_count - length, -1)):
        max_gap = min(int(gaps.max()) + 1, length)
        if max_gap > MIN_GAP_SECONDS * rate:
            mic_gaps = np.repeat(np.ceil(gaps).clip(0).astype(int), [len(node) for node in recording.nodes])
            filled = _predict_gaps(recording.read(start, start + length)[:, ::direction], mic_gaps, fft_size)[
                :, :max_gap
            ]
            patch = (0 if direction == 1 else sample_count - max_gap), filled[:, ::direction]
            recording = replace(recording, patches=(*recording.patches, patch))
    return recording


def _predict_gaps(audio: FloatArray, gaps: FloatArray, fft_size: int) -> FloatArray:
    """Return the head of `audio` [mics, samples] with its first `gaps` [mics] samples predicted, shortest first."""
    hop = fft_size // OVERLAP
    spectra = compute_stft(audio, fft_size)[:, :, OVERLAP + gaps.max() // hop : -OVERLAP]
    # Loud frames would otherwise dominate the covariance.
    spectra /= (np.abs(spectra) ** 2).sum(axis=1, keepdims=True) ** 0.25 + 1e-10
    covariance = spectra @ conjugate_transpose(spectra)
    head = audio[:, : gaps.max() + fft_size].copy()
    for gap in np.unique(gaps[gaps > 0]):
        known, missing = np.flatnonzero(gaps < gap), np.flatnonzero(gaps == gap)
        rows = covariance[:, known]
        filters = conjugate_transpose(solve_regularised(rows[:, :, known], rows[:, :, missing], LOADING))
        head[missing, :gap] = compute_istft(filters @ compute_stft(head[known], fft_size), gap)
    return head
