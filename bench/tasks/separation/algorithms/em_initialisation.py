"""The initial covariances [frequencies, talkers + 1, m, m] for EM. The noise class is last."""

import numpy as np

from bench.dsp.arrays import ComplexArray, FloatArray
from bench.dsp.stft import compute_stft
from bench.tasks.separation.bearings import Aperture
from bench.tasks.separation.io_types import Truth

DIAGONAL_LOADING = 0.01


def initialise_from_bearings(aperture: Aperture, bearings: FloatArray, frequencies: FloatArray) -> ComplexArray:
    """Return a a^H + 0.01 I for each talker (the paper's equation 19), and I for the noise and unknown bearings."""
    identity = np.eye(len(aperture.offsets))
    covariances = np.tile(identity.astype(complex), (len(frequencies), len(bearings) + 1, 1, 1))
    if aperture.dimensions:
        steering = aperture.compute_steering_vectors(bearings, frequencies)
        covariances[:, :-1] = steering[..., :, None] * steering[..., None, :].conj() + DIAGONAL_LOADING * identity
    return covariances


def initialise_from_truth(truth: Truth, node: slice, fft_size: int) -> ComplexArray:
    """Return the sample covariance of each talker's image plus that of the noise, followed by that of the noise."""

    def compute_covariance(signals: FloatArray) -> ComplexArray:
        spectra = compute_stft(signals[node], fft_size)
        return np.asarray(spectra @ spectra.conj().swapaxes(1, 2), complex)

    noise = compute_covariance(truth.noise)
    return np.stack([*(compute_covariance(image) + noise for image in truth.images), noise], axis=1)
