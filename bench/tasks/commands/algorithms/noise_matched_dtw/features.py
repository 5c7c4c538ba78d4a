"""Noise-matched features: a cepstral vector and a weight for each frame."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy.fft
from numba import njit

from bench.dsp.arrays import FloatArray, IntArray
from bench.tasks.commands.algorithms.noise_matched_dtw.utterance import POWER_FLOOR

NOISE_FLOOR_FRACTION = 0.5  # fraction of the noise added to templates and test, to mask the subtraction's residual
AUDIBILITY_THRESHOLD = 2.0  # the power ratio to the noise at which a band starts to add frame weight
ZERO_WEIGHT_AUDIBILITY, FULL_WEIGHT_AUDIBILITY = 0.05, 0.5  # fractions of the utterance's peak audibility
MIN_WEIGHT = 1e-3
CEPSTRA_PER_BAND = 0.625
MEAN_REMOVAL_FRACTION = 0.4  # only part: the mean cepstrum of one word reflects the word as much as the channel
ENVELOPE_CEPSTRA = slice(1, 3)  # the cepstra of the spectrum's tilt and curvature
ENERGY_WEIGHT = 0.3  # the weight of the zeroth cepstrum
DELTA_HALF_WIDTH = 3  # frames on each side of a delta
DELTA_GAIN = 0.25
BIAS_COORDINATE = 4.0  # a constant last coordinate, so that two near-zero vectors have the same direction


@dataclass(frozen=True)
class FeatureFrames:
    """Concatenated utterances. Utterance k is rows `offsets[k]` to `offsets[k + 1]`."""

    vectors: FloatArray  # [frames, features]
    weights: FloatArray  # [frames]
    offsets: IntArray  # [utterances + 1]

    def get_utterance(self, index: int) -> "FeatureFrames":
        """Return utterance `index` alone."""
        start, stop = self.offsets[index : index + 2]
        return FeatureFrames(self.vectors[start:stop], self.weights[start:stop], np.array([0, stop - start]))


def extract_features(speech: FloatArray, offsets: IntArray, noise: FloatArray) -> FeatureFrames:
    """Return cepstra and deltas [frames, 2 * cepstra] of `speech` [frames, bands] in `noise` [bands]."""
    floored, audibility = _add_noise_floor(speech, noise)
    weights = _compute_frame_weights(np.log1p(audibility), offsets)
    cepstra = np.log(floored, out=floored) @ _build_dct_basis(len(noise))
    return FeatureFrames(_append_deltas(cepstra, weights, offsets), weights, offsets)


def compute_spectral_envelope(frames: FeatureFrames) -> FloatArray:
    """Return the broad spectral shape [features] common to all frames, which is due to talker and microphone."""
    shape = np.zeros(frames.vectors.shape[1], np.float32)
    shape[ENVELOPE_CEPSTRA] = (frames.weights @ frames.vectors)[ENVELOPE_CEPSTRA] / frames.weights.sum()
    return shape


def normalise_features(frames: FeatureFrames, origin: FloatArray, whitener: FloatArray | None = None) -> FeatureFrames:
    """Return unit vectors [frames, features + 1] from `origin` [features], after `whitener` [features, features]."""
    vectors = frames.vectors
    if whitener is not None:
        vectors, origin = vectors @ whitener, origin @ whitener
    return FeatureFrames(_compute_unit_vectors(vectors, origin), frames.weights, frames.offsets)


@lru_cache
def _build_dct_basis(band_count: int) -> FloatArray:
    """Return the DCT basis [bands, cepstra], liftered by the root of the order to equalise the variances."""
    orders = np.arange(round(CEPSTRA_PER_BAND * band_count))
    basis: FloatArray = scipy.fft.dct(np.eye(band_count), norm="ortho")[:, orders] * np.sqrt(np.maximum(orders, 1))
    return basis.astype(np.float32)


@njit("Tuple((f4[:, ::1], f4[::1]))(f4[:, ::1], f4[::1])", cache=True, nogil=True, fastmath=True, error_model="numpy")
def _add_noise_floor(speech: FloatArray, noise: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return `speech` plus a noise floor [frames, bands], and its mean ratio to the audibility threshold [frames]."""
    frames, band_count = speech.shape
    floor, band_scale = np.empty(band_count, np.float32), np.empty(band_count, np.float32)
    for b in range(band_count):
        floor[b] = NOISE_FLOOR_FRACTION * noise[b] + POWER_FLOOR
        band_scale[b] = 1 / (band_count * (AUDIBILITY_THRESHOLD * noise[b] + POWER_FLOOR))
    floored, ratios = np.empty((frames, band_count), np.float32), np.empty(frames, np.float32)
    for t in range(frames):
        ratio = np.float32(0)
        for b in range(band_count):
            floored[t, b] = speech[t, b] + floor[b]
            ratio += speech[t, b] * band_scale[b]
        ratios[t] = ratio
    return floored, ratios


@njit("f4[::1](f4[::1], i8[::1])", cache=True, nogil=True, fastmath=True, error_model="numpy")
def _compute_frame_weights(audibility: FloatArray, offsets: IntArray) -> FloatArray:
    weights = np.empty(len(audibility), np.float32)
    for k in range(len(offsets) - 1):
        peak = audibility[offsets[k] : offsets[k + 1]].max() + 1e-9
        for t in range(offsets[k], offsets[k + 1]):
            ramp = (audibility[t] / peak - ZERO_WEIGHT_AUDIBILITY) / (FULL_WEIGHT_AUDIBILITY - ZERO_WEIGHT_AUDIBILITY)
            weights[t] = min(max(ramp, 0), 1) + MIN_WEIGHT
    return weights


@njit("f4[:, ::1](f4[:, ::1], f4[::1], i8[::1])", cache=True, nogil=True, fastmath=True, error_model="numpy")
def _append_deltas(cepstra: FloatArray, weights: FloatArray, offsets: IntArray) -> FloatArray:
    """Return the partly mean-normalised cepstra, followed by their deltas: [frames, 2 * cepstra]."""
    size = cepstra.shape[1]
    features = np.zeros((len(cepstra), 2 * size), np.float32)
    mean = np.empty(size, np.float32)
    for k in range(len(offsets) - 1):
        start, stop = offsets[k], offsets[k + 1]
        mean[:] = 0
        total = np.float32(0)
        for t in range(start, stop):
            total += weights[t]
            for c in range(size):
                mean[c] += weights[t] * cepstra[t, c]
        level = mean[0] / total
        mean *= np.float32(MEAN_REMOVAL_FRACTION) / total
        for t in range(start, stop):
            static, delta = features[t, :size], features[t, size:]
            for c in range(size):
                static[c] = cepstra[t, c] - mean[c]
            static[0] = ENERGY_WEIGHT * (cepstra[t, 0] - level)
            for lag in range(1, DELTA_HALF_WIDTH + 1):
                later, earlier = cepstra[min(t + lag, stop - 1)], cepstra[max(t - lag, start)]
                for c in range(size):
                    delta[c] += np.float32(DELTA_GAIN) * (later[c] - earlier[c])
    return features


@njit("f4[:, ::1](f4[:, ::1], f4[::1])", cache=True, nogil=True, fastmath=True, error_model="numpy")
def _compute_unit_vectors(features: FloatArray, origin: FloatArray) -> FloatArray:
    size = len(origin)
    vectors = np.empty((len(features), size + 1), np.float32)
    for t in range(len(features)):
        squared_norm = np.float32(BIAS_COORDINATE**2)
        for c in range(size):
            squared_norm += (features[t, c] - origin[c]) ** 2
        scale = np.float32(1) / np.sqrt(squared_norm)
        for c in range(size):
            vectors[t, c] = scale * (features[t, c] - origin[c])
        vectors[t, size] = scale * BIAS_COORDINATE
    return vectors
