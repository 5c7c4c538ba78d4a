"""Smoothed cepstral peak prominence (CPPS): a measure of periodicity that needs no cycle detection."""

import numpy as np
import scipy.fft
from scipy.ndimage import convolve1d, uniform_filter1d

from bench.dsp.arrays import FloatArray
from bench.tasks.screening.phonation.pitch import MAX_F0_HZ, MIN_F0_HZ, RATE, iterate_frame_blocks

FRAME_SAMPLES = 6 * RATE // MIN_F0_HZ
FFT_SIZE = 1024
SAMPLES_PER_MS = RATE // 1000
PRE_EMPHASIS = float(np.exp(-2 * np.pi * 50 / RATE))


def compute_cpps(signal: FloatArray) -> FloatArray:
    """Return the CPPS [frames] in dB of [samples] at RATE, smoothed over 20 ms of time and 1 ms of quefrency."""
    emphasised = np.append(signal[:1], signal[1:] - PRE_EMPHASIS * signal[:-1])
    return np.concatenate([_compute_block_cpps(block) for block in iterate_frame_blocks(emphasised, FRAME_SAMPLES)])


def _compute_block_cpps(block: FloatArray) -> FloatArray:
    window = (np.exp(-48 * np.linspace(-0.5, 0.5, FRAME_SAMPLES) ** 2) - np.exp(-12)).astype(np.float32)
    spectra = np.log(np.abs(scipy.fft.rfft(block * window, FFT_SIZE)) ** 2 + 1e-20)
    cepstra = convolve1d(scipy.fft.irfft(spectra)[:, : FFT_SIZE // 2] ** 2, [0.25, 0.5, 0.25], axis=0, mode="nearest")
    smooth = uniform_filter1d(cepstra.astype(float), SAMPLES_PER_MS, mode="nearest")
    levels = 10 * np.log10(np.maximum(smooth, 1e-20))
    # Theil's robust regression line, which the peak itself does not bias.
    tail = levels[:, SAMPLES_PER_MS:]
    half = tail.shape[1] // 2
    levels -= np.median(tail[:, half:] - tail[:, :half], axis=1, keepdims=True) / half * np.arange(FFT_SIZE // 2)
    peaks: FloatArray = levels[:, RATE // MAX_F0_HZ : RATE // MIN_F0_HZ + 1].max(axis=1) - np.median(tail, axis=1)
    return peaks
