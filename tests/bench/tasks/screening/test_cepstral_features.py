import numpy as np
import pytest
import pywt
import scipy.fft
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from bench.tasks.screening.algorithms.cepstral_classifiers.features import (
    build_filter_bank,
    compute_band_powers,
    compute_feature_image,
)
from bench.tasks.screening.algorithms.cepstral_classifiers.settings import FEATURES, FeatureSettings
from bench.tasks.screening.algorithms.cepstral_classifiers.wavelet_packets import build_packet_matrix

PACKETS = build_packet_matrix()
few_examples = settings(max_examples=40, deadline=None, derandomize=True)
rates = st.sampled_from([8000, 11025, 16000, 44100, 48000, 96000])


@few_examples
@given(arrays(float, 256, elements=st.floats(-1, 1)))
def test_wavelet_energy_is_conserved(frame):
    assert np.square(frame @ PACKETS).sum() == pytest.approx(frame @ frame)


@few_examples
@given(st.integers(0, 127))
def test_tone_peaks_in_its_packet(packet):
    tones = np.cos(np.pi * (packet + 0.5) / 128 * np.arange(256) + np.arange(4)[:, None] * np.pi / 4)
    assert np.square(tones @ PACKETS).reshape(4, 128, 2).sum(axis=(0, 2)).argmax() == packet


@few_examples
@given(rates, st.sampled_from(FEATURES), st.integers(0, 23))
def test_tone_peaks_in_its_band(rate, name, band):
    centres = np.geomspace(700, 700 + rate / 2, 26)[1:-1] - 700
    if name.startswith("h"):
        centres = rate / 2 - centres[::-1]
    powers = compute_band_powers(np.sin(2 * np.pi * centres[band] / rate * np.arange(4000)), rate, name, 24)
    peak_band = powers.mean(axis=0).argmax()
    assert peak_band == band or abs(centres[peak_band] - centres[band]) < rate / 256  # the resolution is one bin


@few_examples
@given(rates, st.integers(2, 64))
def test_h_mel_mirrors_mel(rate, bands):
    noise = np.random.default_rng(bands).normal(size=1000)
    mirrored = noise * (-1) ** np.arange(1000)  # moves f to the Nyquist frequency minus f
    assert np.allclose(
        compute_band_powers(mirrored, rate, "hmfcc", bands)[:, ::-1], compute_band_powers(noise, rate, "mfcc", bands)
    )
    for name in FEATURES:
        widths = build_filter_bank(name, rate, bands).sum(axis=0)
        assert widths.min() > 0
        assert (widths[0] > widths[-1]) == name.startswith("h")


@pytest.mark.parametrize("name", FEATURES)
def test_cepstra_match_a_per_frame_reference_at_any_gain(name):
    samples = np.random.default_rng(0).normal(size=40000)
    image = compute_feature_image(1e-4 * samples, 44100, name, FeatureSettings())
    assert image.shape == (311, 12)
    for row in (0, 255, 256, 310):
        frame = (samples - samples.mean())[row * 128 :][:256] * np.hamming(256)
        packets = pywt.WaveletPacket(frame, "db4", "periodization", 7).get_level(7, "freq")
        powers = [node.data @ node.data for node in packets] if "w" in name else np.abs(np.fft.rfft(frame)) ** 2
        expected = scipy.fft.dct(np.log(powers @ build_filter_bank(name, 44100, 24)), norm="ortho")
        assert np.allclose(image[row], expected[1:13], atol=1e-3)


@pytest.mark.parametrize("samples", [np.zeros(300), np.arange(10.0)])
def test_silent_and_very_short_signals_give_one_finite_frame(samples):
    image = compute_feature_image(samples, 96000, "hmfcwc", FeatureSettings())
    assert image.shape == (1, 12)
    assert np.isfinite(image).all()


def test_more_cepstra_than_bands_are_rejected():
    with pytest.raises(ValueError, match="24 cepstra need at least 25 bands"):
        FeatureSettings(cepstra=24)
