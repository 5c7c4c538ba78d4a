import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.linalg import toeplitz

from bench.dsp.lpc import solve_levinson_durbin
from bench.tasks.commands.algorithms.floating_point import FLOATING_POINT
from devices.kinds.voice_remote.conformance import synthesise_word
from devices.voice_remote import fixed_point, lbg
from devices.voice_remote.endpoints import find_word
from devices.voice_remote.fixed_point import FIXED_POINT, MAX_DISTANCE, MAX_STORED
from tests.strategies import draw_coloured_noise, rngs


def generate_speech_like_signal(rng, segment_count=4):
    return np.concatenate([np.rint(4000 * draw_coloured_noise(rng, 500)) for _ in range(segment_count)])


@given(rngs, st.floats(0.01, 100))
def test_distance_is_non_negative_gain_invariant_likelihood_ratio(rng, gain):
    signal = generate_speech_like_signal(rng, 1)
    frames, others = (
        FLOATING_POINT.analyse_frames(signal)[1],
        FLOATING_POINT.analyse_frames(generate_speech_like_signal(rng, 1))[1],
    )
    codebook, a = FLOATING_POINT.compute_codewords(others), solve_levinson_durbin(others)[0]
    ratios = np.array([[row @ toeplitz(frame) @ row - 1 for row in a] for frame in frames])
    assert ratios.min() > -1e-9
    np.testing.assert_allclose(FLOATING_POINT.compute_distances(frames, codebook), ratios, atol=1e-8)
    np.testing.assert_allclose(
        FLOATING_POINT.compute_distances(FLOATING_POINT.analyse_frames(gain * signal)[1], codebook), ratios, atol=1e-8
    )
    np.testing.assert_allclose(
        np.diag(FLOATING_POINT.compute_distances(frames, FLOATING_POINT.compute_codewords(frames))), 0, atol=1e-8
    )


@given(rngs)
def test_fixed_point_approximates_floating_point(rng):
    signal = generate_speech_like_signal(rng)
    (levels, frames), (exact_levels, exact) = FIXED_POINT.analyse_frames(signal), FLOATING_POINT.analyse_frames(signal)
    assert np.abs(levels - exact_levels).max() < 3
    expected = FLOATING_POINT.compute_distances(exact, FLOATING_POINT.compute_codewords(exact))
    np.testing.assert_allclose(
        FIXED_POINT.compute_distances(frames, FIXED_POINT.compute_codewords(frames)) / 2**16,
        expected,
        rtol=0.02,
        atol=0.02,
    )


@given(rngs, st.sampled_from([1, 2, 8, 32]), st.sampled_from([FLOATING_POINT, FIXED_POINT]))
def test_lbg_distortion_is_non_increasing(rng, size, arithmetic):
    frames = arithmetic.analyse_frames(generate_speech_like_signal(rng))[1]
    steps = list(lbg.iterate_codebooks(frames, size, arithmetic))
    rounding = len(frames) * (1e-9 if arithmetic is FLOATING_POINT else 0.003 * 2**16)
    assert all(later[1] <= earlier[1] + rounding for earlier, later in itertools.pairwise(steps))
    assert len(steps[-1][0]) == size
    assert size < 8 or steps[-1][1] < steps[0][1] / 2


@given(arrays(np.int64, (3, 13), elements=st.integers(-(2**45), 2**45)))
def test_fixed_point_saturates_instead_of_overflowing(rows):
    """Rows that are not valid autocorrelations drive the recursion to its limits."""
    r, a = np.zeros((2, 13), np.int64)
    residual = fixed_point.solve_levinson_durbin(rows[0], r, a)
    codebook, frames = FIXED_POINT.compute_codewords(rows), np.clip(rows, -MAX_STORED, MAX_STORED)
    assert max(np.abs(a).max(), np.abs(codebook).max()) <= MAX_STORED
    assert residual >= 1
    unbounded = (frames.astype(object) @ codebook.astype(object).T) // 2**16 - 2**16
    assert FIXED_POINT.compute_distances(frames, codebook).tolist() == np.clip(unbounded, 0, MAX_DISTANCE).tolist()


@given(st.integers(-(2**62), 2**62), st.integers(1, 2**31))
def test_saturation_and_division_match_c_semantics(value, limit):
    assert fixed_point.saturate_value(value, limit) == sorted([-limit, value, limit])[1]
    quotient = FIXED_POINT.divide_values(np.int64(value), limit)
    assert 0 <= abs(value) - abs(int(quotient)) * limit < limit
    assert int(quotient) * value >= 0


@pytest.mark.parametrize(("leading_samples", "noise_level"), [(0, 0), (4000, 0), (4000, 30), (0, 30)])
def test_endpoints_are_detected_with_or_without_leading_silence(leading_samples, noise_level):
    word = np.concatenate([synthesise_word(1, 0), np.zeros(400), synthesise_word(2, 0)])
    clip = np.pad(word, (leading_samples, 4000)) + np.random.default_rng(0).normal(
        0, noise_level, leading_samples + len(word) + 4000
    )
    for arithmetic in (FLOATING_POINT, FIXED_POINT):
        endpoints = find_word(arithmetic.analyse_frames(np.rint(clip))[0])
        assert abs(80 * endpoints.start - leading_samples) < 500
        assert abs(80 * endpoints.stop + 176 - leading_samples - len(word)) < 500
