import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import solve_toeplitz

from bench.dsp.lpc import solve_levinson_durbin
from tests.strategies import draw_coloured_noise, rngs


@given(rngs, st.integers(1, 16))
def test_levinson_durbin_matches_a_toeplitz_solver_and_is_stable(rng, order):
    signal = draw_coloured_noise(rng, 256)
    r = np.correlate(signal, signal, "full")[255 : 256 + order]
    (a,), (residual,) = solve_levinson_durbin(r[None].copy())
    np.testing.assert_allclose(a[1:], solve_toeplitz(r[:-1], -r[1:]), atol=1e-6)
    np.testing.assert_allclose(residual, a @ r, rtol=1e-6)
    assert np.abs(np.roots(a)).max() < 1
