"""Beamformers across all nodes, by independent vector analysis (IVA) from an initial separation."""

import numpy as np

from bench.dsp.arrays import ComplexArray, FloatArray
from bench.tasks.separation.algorithms.dcgmm_iva.matrices import (
    compute_weighted_covariances,
    conjugate_transpose,
    estimate_principal_axes,
    solve_regularised,
)
from bench.tasks.separation.algorithms.dcgmm_iva.source_model import (
    align_permutations,
    compute_power,
    estimate_variances,
)

MAX_EXTRA_CHANNELS = 4
FRAMES_PER_EXTRA_CHANNEL = 16  # with fewer, a beam learns to cancel its own talker
LOW_BAND_HZ = 2000
VARIANCE_OFFSET = 0.1


def compute_frame_weights(variances: FloatArray) -> FloatArray:
    """Return least-squares weights [frequencies, 1, frames], inverse to the summed `variances` of the talkers."""
    return np.asarray(1 / (variances.sum(axis=1, keepdims=True) + VARIANCE_OFFSET))


def estimate_beamformers(
    spectra: ComplexArray, initial_sources: ComplexArray, bin_hz: float, iterations: int
) -> ComplexArray:
    """Return weights [frequencies, talkers, mics] that each pass one talker of `spectra` [frequencies, mics, frames].

    `initial_sources` [frequencies, talkers, frames] is a rough separation. Most iterations update only the low
    frequencies, which contain most of the energy and converge last.
    """
    mic_count, talker_count = spectra.shape[1], initial_sources.shape[1]
    sources = initial_sources / (np.sqrt(compute_power(initial_sources).mean(axis=(1, 2), keepdims=True)) + 1e-20)
    channel_count = min(mic_count, talker_count + min(MAX_EXTRA_CHANNELS, spectra.shape[2] // FRAMES_PER_EXTRA_CHANNEL))
    beamformers = np.zeros((len(spectra), talker_count, channel_count), np.complex64)
    for iteration in range(iterations):
        # Better source estimates give better axes, which matters in noise.
        update_axes = iteration in (0, iterations // 2)
        if update_axes:
            axes = estimate_principal_axes(spectra, sources, channel_count)
            channels = axes @ spectra
        band = slice(None if update_axes or iteration in (1, iterations - 1) else int(LOW_BAND_HZ / bin_hz))
        beamformers[band], sources[band] = _update_beamformers(
            channels[band], sources[band], bin_hz=bin_hz, jointly=not update_axes
        )
        if iteration % 4 == 2 and talker_count > 1:
            source_gains = np.linalg.norm(channels[band] @ conjugate_transpose(sources[band]), axis=1)[:, :, None]
            orders = align_permutations(sources[band] * source_gains, bin_hz)[:, :, None]
            beamformers[band], sources[band] = (
                np.take_along_axis(rows[band], orders, axis=1) for rows in (beamformers, sources)
            )
    return beamformers @ axes


def _update_beamformers(
    channels: ComplexArray, sources: ComplexArray, bin_hz: float, jointly: bool
) -> tuple[ComplexArray, ComplexArray]:
    """Return updated beamformers and their outputs at unit power.

    Each minimises its output in the frames where its talker's variance is low.
    """
    variances = estimate_variances(sources, bin_hz)
    weighted = sources * compute_frame_weights(variances)
    steering = conjugate_transpose(channels @ conjugate_transpose(weighted))
    if jointly:  # valid only if `sources` are beamformer outputs of these same `channels`
        steering = solve_regularised(weighted @ conjugate_transpose(sources), steering)
    covariances = compute_weighted_covariances(channels, 1 / variances)
    beamformers = solve_regularised(covariances, steering.conj()[..., None])[..., 0].conj()
    sources = beamformers @ channels
    scale = 1 / (np.sqrt(compute_power(sources).mean(axis=2, keepdims=True)) + 1e-15)
    return beamformers * scale, sources * scale
