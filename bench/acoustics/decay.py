"""Reverberation time of noise-free impulse responses."""

import math

import numpy as np

from bench.dsp.arrays import FloatArray

MAX_RESPONSES = 16


def compute_decay_curves(responses: FloatArray) -> FloatArray:
    """Return Schroeder's backward integral [n, samples] of `responses` [n, samples], in dB from its start."""
    energy = np.cumsum(responses[:, ::-1].astype(np.float64) ** 2, axis=1)[:, ::-1] + 1e-30
    curves: FloatArray = 10 * np.log10(energy / energy[:, :1])
    return curves


def measure_rt60(responses: FloatArray, rate: int) -> float:
    """Return the median T30 of `responses` [..., samples], in seconds.

    T30 is a line fitted from -5 to -35 dB, extrapolated to 60 dB. At most `MAX_RESPONSES` responses are measured.
    """
    flat = responses.reshape(-1, responses.shape[-1])
    decay_times = []
    stride = math.ceil(len(flat) / MAX_RESPONSES)
    for curve in compute_decay_curves(flat[::stride]):
        fit_range = curve[(curve < -5) & (curve >= -35)]
        centred = np.arange(len(fit_range)) - (len(fit_range) - 1) / 2
        slope = centred @ fit_range / (centred @ centred) if len(fit_range) > 1 else 0
        decay_times.append(-60 / slope / rate if slope < 0 else 0)
    return float(np.median(decay_times))
