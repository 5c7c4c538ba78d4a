import numpy as np
import pytest

from bench.metrics.pesq import compute_pesq
from bench.metrics.stoi import compute_stoi

RATE = 16000


@pytest.mark.parametrize("compute_score", [compute_stoi, compute_pesq])
def test_score_decreases_with_noise_and_is_none_for_short_signal(references, compute_score):
    clean = references[0]
    noise = np.random.default_rng(0).normal(size=len(clean))
    assert compute_score(clean, clean + 0.01 * noise, RATE) > compute_score(clean, clean + noise, RATE) + 0.1
    assert compute_score(clean[8000:11000], clean[8000:11000], RATE) is None


def test_pesq_scores_long_signal_in_segments(references):
    signal = np.tile(references[0], 12)
    assert compute_pesq(signal, signal, RATE) > 4
