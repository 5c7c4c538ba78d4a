"""Back-projection of the partly dereverberated beam outputs to each talker's image at the reference microphone."""

import math

import numpy as np
from scipy.ndimage import uniform_filter1d

from bench.dsp.arrays import ComplexArray, FloatArray
from bench.tasks.separation.algorithms.dcgmm_iva.beamforming import compute_frame_weights
from bench.tasks.separation.algorithms.dcgmm_iva.matrices import conjugate_transpose, solve_regularised
from bench.tasks.separation.algorithms.dcgmm_iva.source_model import compute_power, estimate_variances

FRAME_LAGS = (-1, 0, 1, 2)
LOADING = 1e-4
NOISE_QUANTILE = 0.2  # the fraction of frames that is assumed to contain only noise
STATIONARITY_WEIGHT = 30
STATIONARITY_BINS = 15
RESIDUAL_NOISE_RATIO = 0.6  # the fraction of the reference's noise that the Wiener gain assumes in each image


def _stack_lags(sources: ComplexArray) -> ComplexArray:
    """Return `sources` at each of `FRAME_LAGS`, stacked as [frequencies, lags * talkers, frames]."""
    frame_count = sources.shape[2]
    max_lag = max(FRAME_LAGS)
    padded = np.pad(sources, ((0, 0), (0, 0), (max_lag, -min(FRAME_LAGS))))
    return np.concatenate([padded[:, :, max_lag - lag : max_lag - lag + frame_count] for lag in FRAME_LAGS], axis=1)


def _estimate_noise_floor(powers: FloatArray) -> FloatArray:
    """Return the stationary noise power [..., 1] in `powers` [..., frames], from a quantile of its exponential law."""
    rank = int(NOISE_QUANTILE * powers.shape[2])
    return np.partition(powers, rank)[:, :, rank : rank + 1] / -math.log1p(-NOISE_QUANTILE)


def estimate_projection_filters(sources: ComplexArray, reference: ComplexArray, bin_hz: float) -> ComplexArray:
    """Return filters [frequencies, lags * talkers, 1] that sum `sources` to `reference` by least squares.

    `sources` is [frequencies, talkers, frames], and `reference` is [frequencies, 1, frames].
    """
    scale = 1 / (np.sqrt(compute_power(sources).mean(axis=2, keepdims=True)) + 1e-15)
    lagged = _stack_lags(sources * scale)
    weighted = lagged * compute_frame_weights(estimate_variances(sources, bin_hz))
    filters = solve_regularised(
        weighted @ conjugate_transpose(lagged), weighted @ conjugate_transpose(reference), LOADING
    ).conj()
    return np.asarray(filters * np.tile(scale, (1, len(FRAME_LAGS), 1)))


def project_to_reference(
    sources: ComplexArray, filters: ComplexArray, *, reference: ComplexArray, clipped: bool
) -> ComplexArray:
    """Return the talkers' images [frequencies, talkers, frames] at the reference microphone.

    Unless `reference` is `clipped`, the residual that `filters` leave of it is divided between talkers and noise.
    """
    images: ComplexArray = (
        (filters * _stack_lags(sources)).reshape(len(sources), len(FRAME_LAGS), *sources.shape[1:]).sum(axis=1)
    )
    if clipped:
        return images
    residual = reference - images.sum(axis=1, keepdims=True)
    residual_power, image_power = compute_power(residual), compute_power(images)
    noise = _estimate_noise_floor(residual_power)
    residual_speech = np.maximum(residual_power.mean(axis=2, keepdims=True) - noise, 0)
    missing_power = image_power * (
        residual_speech / (image_power.sum(axis=1, keepdims=True).mean(axis=2, keepdims=True) + 1e-20)
    )
    # Where a directional noise is louder than the talker, a beam may pass that instead, and is then stationary.
    mean = image_power.mean(axis=2, keepdims=True) + 1e-20
    stationarity = uniform_filter1d(_estimate_noise_floor(image_power) / mean, STATIONARITY_BINS, axis=0)
    images *= image_power / (
        image_power + RESIDUAL_NOISE_RATIO * noise + STATIONARITY_WEIGHT * stationarity**4 * mean + 1e-20
    )
    images += residual * (missing_power / (missing_power.sum(axis=1, keepdims=True) + noise + 1e-20))
    return images
