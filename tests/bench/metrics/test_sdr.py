import fast_bss_eval.numpy as bss_eval
import numpy as np
import pytest

from bench.metrics import sdr
from bench.metrics.sdr import MAX_SDR_DB, compute_si_sdr, match_by_sdr


def test_sdr_measures_known_leakage_and_resolves_permutation(references):
    estimates = (references + 0.1 * references[::-1])[::-1]
    order, values = match_by_sdr(references, estimates * 1e-9)
    assert order.tolist() == [1, 0]
    np.testing.assert_allclose(values, 20, atol=0.3)
    assert compute_si_sdr(references[0], 5 * estimates[1]) == pytest.approx(20, abs=0.1)


def test_three_talkers_are_matched_to_their_estimates():
    references = np.random.default_rng(0).normal(size=(3, 8000))
    estimates = references[[1, 2, 0]] + np.random.default_rng(1).normal(size=(3, 8000)) * [[0.01], [0.1], [1]]
    order, values = match_by_sdr(references, estimates)
    assert order.tolist() == [2, 0, 1]
    np.testing.assert_allclose(values, [0, 40, 20], atol=1)


def test_perfect_estimate_has_finite_sdr(references):
    assert match_by_sdr(references, references)[1] == pytest.approx(MAX_SDR_DB, abs=0.1)


def test_blockwise_sdr_equals_fast_bss_eval(references, monkeypatch):
    noise = np.random.default_rng(0).normal(size=references.shape)
    estimates = references[::-1] + 0.3 * references + 0.01 * noise
    monkeypatch.setattr(sdr, "BLOCK_SAMPLES", 5000)
    order, values = match_by_sdr(references, estimates)
    assert order.tolist() == [1, 0]
    np.testing.assert_allclose(values, bss_eval.sdr(references, estimates), atol=1e-6)
    expected = bss_eval.si_sdr(references[:1], estimates[1:])[0]
    assert compute_si_sdr(references[0], estimates[1]) == pytest.approx(expected)
