import numpy as np
import pytest
import scipy.fft

from bench.dsp import mel


@pytest.mark.parametrize(("length", "hop", "size"), [(400, 160, 512), (256, 300, 256), (201, 7, 201)])
def test_mfcc_matches_a_per_frame_reference(length, hop, size):
    signal, window = np.random.default_rng(0).normal(size=30000), np.hamming(length)
    bank = mel.build_mel_bank(16000, size, 20, 100, 7000)
    expected = [
        scipy.fft.dct(
            np.log(np.abs(np.fft.rfft(signal[start : start + length] * window, size)) ** 2 @ bank), norm="ortho"
        )
        for start in range(0, len(signal) - length + 1, hop)
    ]
    np.testing.assert_allclose(
        mel.compute_cepstra(mel.compute_band_powers(signal, window, hop, bank, size), 13),
        np.array(expected)[:, :13],
        atol=1e-4,
    )


def test_bands_are_evenly_spaced_in_mels_and_sum_to_one():
    bank = mel.build_mel_bank(8000, 8000, 10, 200, 3000)
    peaks = bank.argmax(axis=0)
    steps = np.diff(2595 * np.log10(1 + np.array([200, *peaks, 3000]) / 700))
    np.testing.assert_allclose(steps, steps.mean(), rtol=0.01)
    np.testing.assert_allclose(bank[peaks[0] + 1 : peaks[-1]].sum(axis=1), 1, atol=1e-6)


def test_signal_shorter_than_a_frame_has_no_frames():
    powers = mel.compute_band_powers(np.ones(100), np.ones(256), hop=80, bank=mel.build_mel_bank(8000, 256, 20))
    assert mel.compute_cepstra(powers, 13).shape == (0, 13)


def test_window_longer_than_the_fft_is_rejected():
    with pytest.raises(ValueError, match="window of 400"):
        mel.compute_band_powers(np.ones(1000), np.ones(400), 80, mel.build_mel_bank(8000, 256, 20))
