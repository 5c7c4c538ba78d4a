"""The short-time Fourier transform: periodic Hann window, 75 % overlap, single precision."""

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from bench.dsp.arrays import ComplexArray, FloatArray

OVERLAP = 4


def _build_hann_window(size: int) -> FloatArray:
    return np.hanning(size + 1)[:-1].astype(np.float32)


def compute_stft(signals: FloatArray, size: int) -> ComplexArray:
    """Return the spectra [size / 2 + 1, channels, frames] of `signals` [channels, samples].

    `size` is a multiple of 4.
    """
    hop = size // OVERLAP
    channel_count, sample_count = signals.shape
    padded = np.pad(signals.astype(np.float32), ((0, 0), (size - hop, size - hop + -sample_count % hop)))
    frames = sliding_window_view(padded, size, axis=1)[:, ::hop]
    window = _build_hann_window(size)
    spectra = np.empty((size // 2 + 1, channel_count, frames.shape[1]), np.complex64)
    # One channel at a time, so that the transposition stays in cache.
    for channel in range(channel_count):
        spectra[:, channel] = scipy.fft.rfft(frames[channel] * window).T
    return spectra


def compute_istft(spectra: ComplexArray, sample_count: int) -> FloatArray:
    """Invert `compute_stft`: return [channels, sample_count] from `spectra` [frequencies, channels, frames]."""
    bin_count, channel_count, frame_count = spectra.shape
    size = 2 * (bin_count - 1)
    hop = size // OVERLAP
    window = _build_hann_window(size)
    gain = np.tile((window**2).reshape(OVERLAP, hop).sum(axis=0), OVERLAP)
    frames = scipy.fft.irfft(spectra.transpose(1, 2, 0), size) * (window / gain)
    blocks = np.zeros((channel_count, frame_count + OVERLAP - 1, hop), np.float32)
    for part in range(OVERLAP):
        blocks[:, part : part + frame_count] += frames[:, :, part * hop : (part + 1) * hop]
    return blocks.reshape(channel_count, -1)[:, size - hop : size - hop + sample_count]
