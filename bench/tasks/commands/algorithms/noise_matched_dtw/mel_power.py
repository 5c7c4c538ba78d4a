"""A clip's power in mel bands, frame by frame."""

from functools import lru_cache

import numpy as np
import scipy.fft
import soxr
from numba import njit

from bench.dsp.arrays import FloatArray

MAX_RATE_HZ = 16000
FRAME_SECONDS = 0.025
HOP_SECONDS = 0.010
MIN_FREQUENCY_HZ = 50.0
NARROWBAND_FILTER_COUNT = 24  # below 4 kHz; a wider signal has more bands at the same spacing
EMPHASIS_CORNER_HZ = 500.0  # +6 dB per octave above it, so that fricatives are not masked by vowels


def compute_mel_power(clip: FloatArray, rate: int) -> FloatArray:
    """Return the mel power [frames, bands] of the peak-normalised `clip`. There is always at least one frame."""
    # Trim leading and trailing zeros, which would be estimated as the noise floor.
    nonzero = clip != 0
    clip = clip[nonzero.argmax() : len(clip) - nonzero[::-1].argmax()] if nonzero.any() else np.zeros(1)
    clip = clip / (np.abs(clip).max() or 1)
    clip = (clip - clip.sum() / len(clip)).astype(np.float32)
    if rate > MAX_RATE_HZ:
        clip, rate = soxr.resample(clip, rate, MAX_RATE_HZ), MAX_RATE_HZ
    window, filterbank = _build_filterbank(rate)
    if len(clip) < len(window):
        clip = np.pad(clip, (0, len(window) - len(clip)))
    spectra = scipy.fft.rfft(_window_frames(clip, window, round(HOP_SECONDS * rate), 2 * (len(filterbank) - 1)))
    power: FloatArray = (spectra.real**2 + spectra.imag**2) @ filterbank
    return power


@njit("f4[:, ::1](f4[::1], f4[::1], i8, i8)", cache=True, nogil=True)
def _window_frames(clip: FloatArray, window: FloatArray, hop: int, fft_size: int) -> FloatArray:
    """Return the windowed frames [frames, fft_size], zero-padded."""
    frames = np.zeros((1 + (len(clip) - len(window)) // hop, fft_size), np.float32)
    for n in range(len(frames)):
        segment = clip[n * hop :]
        for t in range(len(window)):
            frames[n, t] = segment[t] * window[t]
    return frames


@lru_cache
def _build_filterbank(rate: int) -> tuple[FloatArray, FloatArray]:
    """Return the window [samples] and the triangular filters [bins, bands], including pre-emphasis."""
    frame_samples = round(FRAME_SECONDS * rate)
    mels = np.log1p(np.fft.rfftfreq(1 << (frame_samples - 1).bit_length(), 1 / rate) / 700)
    min_mel = np.log1p(MIN_FREQUENCY_HZ / 700)
    step = (np.log1p(4000 / 700) - min_mel) / (NARROWBAND_FILTER_COUNT + 1)
    centres = np.arange(min_mel + step, mels[-1] - 0.99 * step, step)
    filterbank = np.maximum(1 - np.abs(mels[:, None] - centres) / step, 0)
    filterbank *= (1 + (700 * np.expm1(centres) / EMPHASIS_CORNER_HZ) ** 2) / filterbank.sum(axis=0)
    return np.hanning(frame_samples + 2)[1:-1].astype(np.float32), filterbank.astype(np.float32)
