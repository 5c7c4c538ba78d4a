"""The steered response power (SRP-PHAT) of speech onsets, from the delays between pairs of microphones."""

import itertools
from collections.abc import Sequence

import numpy as np
import scipy.fft
import scipy.sparse
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial.distance import cdist

from bench.dsp.arrays import FloatArray, IntArray
from bench.dsp.constants import SPEED_OF_SOUND
from bench.dsp.stft import OVERLAP

FRAME_SECONDS = 0.032
BAND_HZ = (300, 5500)
LEVEL_STRIDE = 3  # every third microphone is enough to find the onsets
NOISE_FLOOR_FACTOR = 2  # times the lower quartile: the fluctuation of stationary noise is not an onset
LAG_STEP_M = 0.004  # in path difference
PAIR_DISTANCE_RANGE_M = (0.005, 0.5)  # more distant microphones have peaks too narrow for a grid


class MicPairs:
    """The pairs within each group of `mics` [mics, 3]. Groups need no common clock."""

    def __init__(self, mics: FloatArray, groups: Sequence[IntArray]) -> None:
        self.mics = mics
        pairs = np.array([pair for rows in groups for pair in itertools.combinations(rows, 2)], int).reshape(-1, 2)
        spacings = np.linalg.norm(mics[pairs[:, 0]] - mics[pairs[:, 1]], axis=1)
        usable = (spacings > PAIR_DISTANCE_RANGE_M[0]) & (spacings < PAIR_DISTANCE_RANGE_M[1])
        self.first, self.second = pairs[usable].T
        self.lag_count = 2 * int(spacings[usable].max(initial=0) / LAG_STEP_M) + 5

    def __len__(self) -> int:
        return len(self.first)

    def compute_correlations(self, audio: FloatArray, rate: int, max_frames: int) -> FloatArray:
        """Return the GCC-PHAT [pairs * lags, frames] of `audio` [mics, samples] in its `max_frames` strongest onsets.

        A bin is weighted by how sharply it has just risen, since an onset arrives before its reflections.
        """
        fft_size = 4 * scipy.fft.next_fast_len(int(FRAME_SECONDS * rate / 4))
        frequencies = np.fft.rfftfreq(fft_size, 1 / rate)
        band = slice(*np.searchsorted(frequencies, BAND_HZ))
        windows = sliding_window_view(np.pad(audio, ((0, 0), (0, fft_size))), fft_size, axis=1)[
            :, :: fft_size // OVERLAP
        ]
        taper = np.hanning(fft_size).astype(np.float32)
        level = (np.abs(scipy.fft.rfft(windows[::LEVEL_STRIDE] * taper)[:, :, band]) ** 2).sum(axis=0)
        # The start of the audio is not an onset.
        level = np.pad(level, ((2, 0), (0, 0)), mode="edge")
        previous_level = np.maximum(
            np.maximum(level[:-2], level[1:-1]), NOISE_FLOOR_FACTOR * np.quantile(level, 0.25, axis=0)
        )
        onset = np.clip(1 - 2 * previous_level.astype(np.float32) / (level[2:] + 1e-20), 0, 1)
        frames = np.argsort(-onset.sum(axis=1))[:max_frames]
        spectra = scipy.fft.rfft(windows[:, frames] * taper)[:, :, band]
        phases = spectra * (np.sqrt(onset[frames]) / (np.abs(spectra) + 1e-20))
        delays = (np.arange(self.lag_count) - self.lag_count // 2) * LAG_STEP_M / SPEED_OF_SOUND
        phasors = np.exp(-2j * np.pi * np.outer(delays, frequencies[band])).astype(np.complex64).view(np.float32)
        cross_spectra = (
            np.ascontiguousarray(phases[a] * phases[b].conj()) for a, b in zip(self.first, self.second, strict=True)
        )
        return np.concatenate([phasors @ cross.view(np.float32).T for cross in cross_spectra])

    def compute_steered_power(self, correlations: FloatArray, points: FloatArray) -> FloatArray:
        """Return the steered power [points, frames]: the sum of each pair's correlation at the point's delay."""
        pair_count = len(self)
        distances = cdist(points, self.mics).astype(np.float32) / LAG_STEP_M
        columns = np.rint(distances[:, self.first] - distances[:, self.second]).astype(np.int32)
        columns += self.lag_count // 2 + self.lag_count * np.arange(pair_count, dtype=np.int32)
        selection = (
            np.ones(columns.size, np.float32),
            columns.ravel(),
            np.int32(pair_count) * np.arange(len(points) + 1, dtype=np.int32),
        )
        return np.asarray(scipy.sparse.csr_array(selection, (len(points), len(correlations))) @ correlations)
