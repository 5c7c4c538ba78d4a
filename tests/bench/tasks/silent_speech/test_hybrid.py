import numpy as np
import pytest
import scipy.fft
from scipy.special import log_softmax

from bench.tasks.silent_speech.edit_errors import align_labels
from bench.tasks.silent_speech.hmm.model import Example
from bench.tasks.silent_speech.hybrid import network, probe
from bench.tasks.silent_speech.hybrid.recogniser import recognise_phones

SHAPE = (6, 8)


def test_gradients_equal_finite_differences():
    rng = np.random.default_rng(0)
    layers = [
        network.Layer(weights * np.float64(1), rng.normal(size=len(b)))
        for weights, b in network.initialise_layers(3, 6, 4, rng)
    ]
    inputs, targets = rng.normal(size=(12, 2, 3)), rng.dirichlet(np.ones(4), (12, 2))
    masks = rng.uniform(0.5, 1, (len(network.DILATIONS), 12, 2, 6))

    def compute_loss():
        return (
            -(log_softmax(network._run_forward_pass(layers, inputs, masks.copy())[0], axis=2) * targets)
            .sum(axis=2)
            .mean()
        )

    for layer, layer_gradients in zip(
        layers, network.compute_gradients(layers, inputs, targets, masks.copy()), strict=True
    ):
        for parameter, gradient in zip(layer, layer_gradients, strict=True):
            before, step = compute_loss(), rng.normal(0, 1e-7, parameter.shape)
            parameter += step
            assert compute_loss() - before == pytest.approx((gradient * step).sum(), rel=1e-3, abs=1e-12)


def test_coefficient_warp_equals_image_warp():
    y, x = (np.indices((64, 80)) + 0.5) / np.array([64, 80])[:, None, None] - 0.5

    def compute_blob_dct(y, x):
        return scipy.fft.dctn(np.exp(-((y - 0.1) ** 2 + (x + 0.05) ** 2 / 2) / 0.01), norm="ortho")[:16, :20].ravel()

    warp = probe.build_warp_matrix((16, 20), np.array([[1, 0.1], [-0.1, 1.05]]), np.array([0.04, -0.02]))
    np.testing.assert_allclose(
        compute_blob_dct(y, x) @ warp, compute_blob_dct(y + 0.1 * x + 0.04, 1.05 * x - 0.1 * y - 0.02), atol=0.01
    )


@pytest.mark.parametrize("timed", [True, False])
def test_phones_are_recognised_with_unseen_background(timed):
    rng = np.random.default_rng(1)
    phone_images = rng.normal(size=(5, 48))

    def generate_sentence(background):
        phones, lengths = rng.integers(1, 5, 20).cumsum() % 5, rng.integers(6, 14, 20)
        features = rng.normal(phone_images[phones.repeat(lengths)]) + rng.normal(0, background, 48)
        return Example(features.astype(np.float32), phones, lengths.cumsum() - lengths if timed else None)

    examples, tests = [generate_sentence(1) for _ in range(8)], [generate_sentence(10) for _ in range(3)]
    test_features = [test.features for test in tests] + [tests[0].features[:count] for count in (0, 1)]
    *decoded, empty, single = recognise_phones(examples, test_features, 7, rng, shape=SHAPE)
    assert empty == single == []
    for test, segments in zip(tests, decoded, strict=True):
        assert align_labels(list(test.phones), [segment.phone for segment in segments]).accuracy >= 0.9


def test_features_of_wrong_shape_are_rejected():
    with pytest.raises(ValueError, match="16 x 20"):
        recognise_phones([Example(np.zeros((9, 30)), np.array([0]))], [], 1, np.random.default_rng(0))
