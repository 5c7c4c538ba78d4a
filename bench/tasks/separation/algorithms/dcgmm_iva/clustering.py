"""The initial separation, by clustering time-frequency bins with the distributed CGMM."""

from collections.abc import Sequence

import numpy as np

from bench.dsp.arrays import ComplexArray, FloatArray, IntArray
from bench.dsp.constants import SPEED_OF_SOUND
from bench.dsp.stft import compute_istft, compute_stft
from bench.tasks.separation.algorithms import cgmm
from bench.tasks.separation.algorithms.dcgmm_iva.matrices import compute_weighted_covariances
from bench.tasks.separation.algorithms.dcgmm_iva.source_model import compute_power

MAX_FREQUENCY_HZ = 5000
ITERATIONS_FROM_POSITIONS = 5
ITERATIONS_FROM_LEVELS = 15
LOADING = 1e-4
MIN_ACTIVITY = 1e-3
NOISE_ACTIVITY = 0.3


def separate_by_clustering(
    audio: FloatArray,
    target: FloatArray,
    *,
    rate: int,
    fft_size: int,
    groups: Sequence[IntArray],
    talker_count: int,
    distances: FloatArray | None,
) -> FloatArray:
    """Return `target` [1, samples] under each talker's mask [talkers, samples], fitted to `audio` [mics, samples].

    `distances` [talkers, mics] are in metres, if known. All frequencies share one prior for each frame, which keeps a
    class on the same talker at every frequency.
    """
    frequencies = np.fft.rfftfreq(fft_size, 1 / rate)
    bin_count = np.count_nonzero(frequencies <= MAX_FREQUENCY_HZ)
    spectra = compute_stft(audio, fft_size)[:bin_count]
    normalisation = 1 / (spectra.shape[2] * compute_power(spectra).mean(axis=1, keepdims=True) + 1e-20)
    # Nodes are less independent than the model assumes, so their log-likelihoods are averaged.
    exponent = max(map(len, groups))

    def fit_model(covariances: Sequence[ComplexArray], activity: FloatArray, iterations: int) -> cgmm.CgmmFit:
        return cgmm.fit_cgmm(spectra, covariances, iterations, loading=LOADING, activity=activity, exponent=exponent)

    def compute_covariances(rows: IntArray, weights: FloatArray) -> ComplexArray:
        weighted: ComplexArray = compute_weighted_covariances(spectra.take(rows, axis=1), weights)
        return weighted

    if distances is None:
        activity = _estimate_activity_from_levels(spectra, talker_count)
        iteration_count = ITERATIONS_FROM_LEVELS
        covariances = [compute_covariances(rows, normalisation * activity) for rows in groups]
    else:
        covariances = [
            _initialise_from_distances(
                compute_covariances(rows, normalisation), distances[:, rows], frequencies[:bin_count]
            )
            for rows in groups
        ]
        activity = fit_model(covariances, np.ones((talker_count + 1, spectra.shape[2])), 0).masks.mean(axis=0)
        iteration_count = ITERATIONS_FROM_POSITIONS
    for _ in range(iteration_count):
        model = fit_model(covariances, activity + MIN_ACTIVITY, 1)
        covariances = [model.get_covariances(j) for j in range(len(groups))]
        activity = model.masks.mean(axis=0)

    masked = np.repeat(compute_stft(target, fft_size), talker_count, axis=1)
    masked[:bin_count] *= model.masks[:, :-1]
    masked[bin_count:] *= model.masks[bin_count // 2 :, :-1].mean(axis=0)
    return compute_istft(masked, audio.shape[1])


def _initialise_from_distances(field: ComplexArray, distances: FloatArray, frequencies: FloatArray) -> ComplexArray:
    """Return each class's initial covariance: `field` [frequencies, 1, m, m], plus equal direct sound for a talker."""
    angles = (-2 * np.pi / SPEED_OF_SOUND * frequencies[:, None, None] * distances).astype(np.float32)
    direct = np.cos(angles) + 1j * np.sin(angles)
    level = np.trace(field, axis1=2, axis2=3).real / field.shape[2]
    return np.concatenate(
        [field + level[..., None, None] * direct[..., :, None] * direct[..., None, :].conj(), field], 1
    )


def _estimate_activity_from_levels(spectra: ComplexArray, talker_count: int) -> FloatArray:
    """Return an initial activity [talkers + 1, frames], from which microphones are above their mean level."""
    levels = compute_power(spectra)
    levels = np.log(levels / (levels.mean(axis=2, keepdims=True) + 1e-20) + 1e-3).mean(axis=0)
    levels -= levels.mean(axis=0)
    levels -= levels.mean(axis=1, keepdims=True)
    scores = np.linalg.svd(levels, full_matrices=False)[2][: talker_count - 1] * np.sqrt(levels.shape[1])
    # Each talker takes the direction of the frame that is least similar to those already selected.
    affinities = np.zeros((talker_count, levels.shape[1]))
    for k in range(talker_count):
        frame = affinities[:k].max(axis=0).argmin() if k else np.linalg.norm(scores, axis=0).argmax()
        affinities[k] = scores[:, frame] @ scores / (np.linalg.norm(scores[:, frame]) + 1e-20)
    activity = np.vstack([np.exp(affinities), np.full(levels.shape[1], NOISE_ACTIVITY)])
    return np.asarray(activity / activity.sum(axis=0), np.float32)
