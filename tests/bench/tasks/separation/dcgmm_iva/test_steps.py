import numpy as np
import pytest

from bench.tasks.separation.algorithms.dcgmm_iva import source_model
from bench.tasks.separation.algorithms.dcgmm_iva.matrices import (
    compute_weighted_covariances,
    conjugate_transpose,
    estimate_principal_axes,
)
from bench.tasks.separation.algorithms.dcgmm_iva.recording import Clock, Recording
from bench.tasks.separation.channel_quality import assess_channels
from tests.strategies import draw_complex_normal


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_weighted_covariances_equal_their_sum(rng):
    spectra, weights = draw_complex_normal(rng, 3, 5, 37).astype(np.complex64), rng.random((3, 2, 37), np.float32)
    expected = np.einsum("fkt,fat,fbt->fkab", weights, spectra, spectra.conj())
    np.testing.assert_allclose(compute_weighted_covariances(spectra, weights), expected, atol=1e-4)


def test_variances_equal_their_means_over_bands(rng):
    spectra = draw_complex_normal(rng, 200, 2, 9)
    normalised = np.abs(spectra) ** 2 / (np.abs(spectra) ** 2).mean(axis=2, keepdims=True)

    def compute_band_mean(centre, half_width):
        return normalised[max(centre - half_width, 0) : centre + half_width + 1].mean(axis=0)

    for f, actual in enumerate(source_model.estimate_variances(spectra, bin_hz=5)):
        broad = compute_band_mean(f, source_model.BROAD_BAND_HZ // 10)
        harmonics = sum(compute_band_mean(n * f, 1) if n * f < 200 else broad for n in source_model.HARMONICS)
        expected = (
            source_model.NARROW_WEIGHT * compute_band_mean(f, source_model.NARROW_BAND_HZ // 10)
            + source_model.BROAD_WEIGHT * broad
            + source_model.HARMONIC_WEIGHT * harmonics
        )
        np.testing.assert_allclose(actual, expected + source_model.MIN_VARIANCE, rtol=1e-4)


def test_alignment_undoes_a_swapped_band(rng):
    spectra = draw_complex_normal(rng, 400, 3, 80) * rng.lognormal(0, 1.5, (3, 80))
    swapped = spectra.copy()
    swapped[12:25] = spectra[12:25, [1, 2, 0]]
    restored = np.take_along_axis(swapped, source_model.align_permutations(swapped, bin_hz=10)[:, :, None], axis=1)
    np.testing.assert_array_equal(restored, spectra)


def test_principal_axes_retain_nearly_the_power_of_eigenvectors(rng):
    sources = draw_complex_normal(rng, 40, 3, 60)
    spectra = (draw_complex_normal(rng, 40, 12, 3) @ sources + 0.3 * draw_complex_normal(rng, 40, 12, 60)).astype(
        np.complex64
    )
    retained_power = (np.abs(estimate_principal_axes(spectra, sources[:, :2], 4) @ spectra) ** 2).sum(axis=(1, 2))
    np.testing.assert_allclose(
        retained_power, np.linalg.eigvalsh(spectra @ conjugate_transpose(spectra))[:, -4:].sum(axis=1), rtol=0.01
    )


def test_faulty_microphones_are_detected(rng):
    audio = rng.standard_normal((9, 32000))
    audio[1], audio[2], audio[3, 15000:], audio[4] = 0, 0.2, 0, 1e-3 * audio[4]
    audio[5], audio[6, :1600] = audio[5].clip(-2, 2), 0
    quality = assess_channels(audio, 8000, talker_count=2)
    assert (quality.usable.tolist(), quality.clipping.tolist()) == ([0, 6, 7, 8], [5])


def test_segment_is_read_on_reference_clock():
    clock, n = Clock(offset=123.4, drift=200e-6), np.arange(40000)
    audio = np.sin(0.9 * np.array([n, (n - clock.offset) / (1 + clock.drift)]))
    recording = Recording(audio, 8000, nodes=(np.array([0]), np.array([1])), clocks=(Clock(), clock), gain=1)
    np.testing.assert_allclose(*recording.read(30001, 33000), atol=2e-3)
