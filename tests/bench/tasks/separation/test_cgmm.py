import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.tasks.separation.algorithms.cgmm import fit_cgmm
from tests.bench.tasks.separation.reference_cgmm import compute_reference_masks
from tests.strategies import draw_complex_normal, rngs


@st.composite
def draw_problem(draw, nodes=(1, 4)):
    """Return spectra of sources that alternate, and random initial covariances."""
    rng, sizes = draw(rngs), draw(st.lists(st.integers(1, 5), min_size=nodes[0], max_size=nodes[1]))
    classes, frames = draw(st.integers(2, 5)), draw(st.integers(60, 130))
    directions = draw_complex_normal(rng, 3, sum(sizes), classes)[:, :, rng.integers(classes, size=frames)]
    spectra = directions * draw_complex_normal(rng, 3, 1, frames) + 0.5 * draw_complex_normal(
        rng, 3, sum(sizes), frames
    )
    roots = [draw_complex_normal(rng, 3, classes, m, m + 2) for m in sizes]
    return spectra, [root @ root.conj().swapaxes(-1, -2) for root in roots]


iteration_counts = st.integers(0, 3)


@given(draw_problem(), iteration_counts, st.booleans())
def test_kernel_equals_reference(problem, iterations, shared):
    expected = compute_reference_masks(*problem, iterations, shared_variance=shared)
    np.testing.assert_allclose(fit_cgmm(*problem, iterations, shared_variance=shared).masks, expected, atol=5e-3)


@given(draw_problem(), iteration_counts, st.integers(1, 4), rngs)
def test_frame_prior_and_tempering_equal_reference(problem, iterations, exponent, rng):
    spectra, covariances = problem
    options = {"activity": rng.uniform(0.01, 1, (covariances[0].shape[1], spectra.shape[2])), "exponent": exponent}
    expected = compute_reference_masks(*problem, iterations, **options)
    np.testing.assert_allclose(fit_cgmm(*problem, iterations, **options).masks, expected, atol=5e-3)


@given(draw_problem(), st.integers(0, 20), st.booleans())
def test_masks_sum_to_one_and_covariances_stay_positive_definite(problem, iterations, shared):
    model = fit_cgmm(*problem, iterations, shared_variance=shared)
    assert model.masks.min() >= 0
    np.testing.assert_allclose(model.masks.sum(axis=1), 1, atol=1e-5)
    for node in range(len(problem[1])):
        # No direction may be negative by as much as a hundredth of the loading that is added before inversion.
        powers = np.linalg.eigvalsh(model.get_covariances(node))
        assert (powers[..., 0] + 1e-5 * powers.mean(axis=-1) > 0).all()


@given(draw_problem(nodes=(1, 1)), iteration_counts, st.booleans())
def test_one_node_equals_the_centralised_model(problem, iterations, shared):
    spectra, (initial,) = problem
    y, mics = spectra[0].astype(complex), spectra.shape[1]
    covariances = initial[0].astype(complex)
    prior = np.ones(initial.shape[1])
    for _ in range(iterations + 1):
        densities, variances = [], []
        for r in covariances:
            r = r + 1e-3 * np.trace(r).real / mics * np.eye(mics)
            variances.append(np.einsum("it,it->t", y.conj(), np.linalg.solve(r, y)).real / mics)
            densities.append(np.exp(-mics) / (np.pi * variances[-1]) ** mics / np.linalg.det(r).real)
        posterior = prior[:, None] * densities / (prior @ densities)
        prior = posterior.mean(axis=1)
        covariances = [(y * p / phi) @ y.conj().T / p.sum() for p, phi in zip(posterior, variances, strict=True)]
    np.testing.assert_allclose(
        fit_cgmm(spectra, [initial], iterations, shared_variance=shared).masks[0], posterior, atol=5e-3
    )


@given(draw_problem(), iteration_counts, st.floats(-25, 25))
def test_masks_are_invariant_to_gain(problem, iterations, exponent):
    spectra, covariances = problem
    louder = fit_cgmm(spectra * np.float32(10**exponent), covariances, iterations)
    np.testing.assert_allclose(louder.masks, fit_cgmm(spectra, covariances, iterations).masks, atol=5e-3)


@given(draw_problem(nodes=(2, 4)), iteration_counts, st.booleans(), rngs)
def test_masks_are_invariant_to_node_order(problem, iterations, shared, rng):
    spectra, covariances = problem
    blocks = np.split(spectra, np.cumsum([block.shape[-1] for block in covariances])[:-1], axis=1)
    order = rng.permutation(len(covariances))
    shuffled = np.concatenate([blocks[j] for j in order], axis=1), [covariances[j] for j in order]
    masks = [fit_cgmm(*variant, iterations, shared_variance=shared).masks for variant in (problem, shuffled)]
    np.testing.assert_allclose(*masks, atol=5e-3)


@given(draw_problem(), st.integers(0, 8), st.booleans(), rngs, st.sampled_from([0, 0.3, 1]), st.booleans())
def test_silence_and_dead_channels_give_no_nan(problem, iterations, shared, rng, dead_fraction, zero_initial_class):
    spectra, covariances = problem
    spectra[:, rng.random(spectra.shape[1]) < dead_fraction] = 0
    spectra[:, :, :10] = spectra[0] = 0
    covariances[0][:, -1] *= not zero_initial_class
    masks = fit_cgmm(spectra, covariances, iterations, shared_variance=shared).masks
    np.testing.assert_allclose(masks.sum(axis=1), 1, atol=1e-5)


def test_initial_covariances_of_wrong_size_are_rejected():
    with pytest.raises(ValueError, match="cover 2 microphones"):
        fit_cgmm(np.ones((1, 3, 5), complex), [np.ones((1, 2, 2, 2), complex)], 1)
