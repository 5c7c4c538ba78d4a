import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bench.dsp.stft import compute_istft, compute_stft
from tests.strategies import rngs


@given(rngs, st.integers(1, 3), st.integers(1, 3000), st.integers(2, 300).map(lambda n: 4 * n))
def test_istft_inverts_stft(rng, channel_count, sample_count, size):
    signals = rng.normal(size=(channel_count, sample_count))
    np.testing.assert_allclose(compute_istft(compute_stft(signals, size), sample_count), signals, atol=1e-5)


@given(st.integers(2, 120))
def test_tone_peaks_in_its_bin_with_the_window_gain(index):
    spectra = compute_stft(np.cos(2 * np.pi * index * np.arange(2048) / 256)[None], 256)
    magnitudes = np.abs(spectra[:, 0, 10])
    assert magnitudes.argmax() == index
    np.testing.assert_allclose(magnitudes[index], 256 / 4, rtol=1e-4)
