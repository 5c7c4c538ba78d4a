"""Cepstra from {FFT, wavelet packets} x {Mel, H-Mel}."""

from functools import cache

import numpy as np

from bench.dsp import mel
from bench.dsp.arrays import FloatArray
from bench.tasks.screening.algorithms.cepstral_classifiers import wavelet_packets
from bench.tasks.screening.algorithms.cepstral_classifiers.settings import FeatureSettings
from bench.tasks.screening.algorithms.cepstral_classifiers.wavelet_packets import FRAME_SAMPLES, HOP_SAMPLES, WINDOW

POINTS_PER_HALF_BIN = 32  # points at which a filter is sampled in each half of a bin
POWER_FLOOR = 1e-8  # of a band's power, in a recording of unit power

WAVELET_FEATURES = {"mfcwc", "hmfcwc"}
MIRRORED_FEATURES = {"hmfcc", "hmfcwc"}


@cache
def build_filter_bank(name: str, rate: int, band_count: int) -> FloatArray:
    """Return the weights [FFT bins or packets, band_count] for the feature `name`.

    A weight is the triangle's mean over the bin. At high rates the narrowest triangles fall between the bin centres, so
    sampling them there would leave bands empty.
    """
    half_bins = (
        mel.build_mel_bank(rate, 4 * POINTS_PER_HALF_BIN * FRAME_SAMPLES, band_count)[1::2]
        .reshape(FRAME_SAMPLES, POINTS_PER_HALF_BIN, band_count)
        .mean(axis=1)
    )
    if name not in WAVELET_FEATURES:
        half_bins = np.pad(
            half_bins, ((1, 1), (0, 0))
        )  # the first and last bins extend past 0 Hz and the Nyquist frequency
    bank: FloatArray = half_bins.reshape(-1, 2, band_count).mean(axis=1)
    return bank[::-1, ::-1] if name in MIRRORED_FEATURES else bank


def compute_band_powers(samples: FloatArray, rate: int, name: str, band_count: int) -> FloatArray:
    """Return the band powers [frames, band_count] of [samples] for the feature `name`."""
    bank = build_filter_bank(name, rate, band_count)
    if name in WAVELET_FEATURES:
        return wavelet_packets.compute_band_powers(samples, bank)
    return mel.compute_band_powers(samples, WINDOW, hop=HOP_SAMPLES, bank=bank)


def compute_feature_image(samples: FloatArray, rate: int, name: str, settings: FeatureSettings) -> FloatArray:
    """Return the cepstra [frames, cepstra] of [samples], at least one frame. Without c0, gain has no effect."""
    centred = np.asarray(samples - samples.mean(), np.float32)
    if len(centred) < FRAME_SAMPLES:
        centred = np.pad(centred, (0, FRAME_SAMPLES - len(centred)))
    power = float(centred @ centred) / len(centred) or 1
    powers = compute_band_powers(centred, rate, name=name, band_count=settings.bands)
    return mel.compute_cepstra(powers / power, settings.cepstra + 1, POWER_FLOOR)[:, 1:]
