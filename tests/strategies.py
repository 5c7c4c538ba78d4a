import numpy as np
from hypothesis import strategies as st

rngs = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def draw_complex_normal(rng, *shape):
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)).astype(np.complex64)


def draw_coloured_noise(rng, sample_count):
    """Return [sample_count] of noise with a random spectrum and a peak of 1."""
    signal = np.convolve(rng.normal(size=sample_count + 7), rng.normal(size=8), "valid")
    return signal / np.abs(signal).max()
