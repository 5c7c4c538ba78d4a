"""Framing, Mel filter banks and cepstra, in single precision."""

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from bench.dsp.arrays import FloatArray

BLOCK_SAMPLES = 1 << 16  # samples transformed at once, to stay in cache


def split_frames(signal: FloatArray, length: int, hop: int) -> FloatArray:
    """Return a view [frames, length] of every whole frame of `signal` [samples]. Frame n starts at n x `hop`."""
    if len(signal) < length:
        return np.empty((0, length), signal.dtype)
    return sliding_window_view(signal, length)[::hop]


def build_mel_bank(
    rate: float, fft_size: int, band_count: int, min_hz: float = 0, max_hz: float | None = None
) -> FloatArray:
    """Return triangular filters [fft_size / 2 + 1, band_count] of height 1, evenly spaced on HTK's Mel scale."""
    corners = np.geomspace(700 + min_hz, 700 + (rate / 2 if max_hz is None else max_hz), band_count + 2) - 700
    frequencies = np.fft.rfftfreq(fft_size, 1 / rate)
    return np.column_stack([np.interp(frequencies, corners[b : b + 3], [0, 1, 0]) for b in range(band_count)]).astype(
        np.float32
    )


def compute_band_powers(
    signal: FloatArray, window: FloatArray, hop: int, bank: FloatArray, fft_size: int | None = None
) -> FloatArray:
    """Return [frames, bands]: the power spectra of `signal` [samples] times `bank` [fft_size / 2 + 1, bands].

    Frames are as long as `window`, and are zero-padded to `fft_size`, by default the even size that matches `bank`.
    """
    fft_size = fft_size or 2 * (len(bank) - 1)
    if len(window) > fft_size or fft_size // 2 + 1 != len(bank):
        raise ValueError(
            f"fft_size {fft_size} does not match a window of {len(window)} samples and a bank of {len(bank)} bins"
        )
    framed = split_frames(np.asarray(signal, np.float32), len(window), hop)
    window = window.astype(np.float32)
    interleaved_bank = bank.astype(np.float32).repeat(2, axis=0)  # the product then adds real and imaginary parts too
    powers = np.empty((len(framed), bank.shape[1]), np.float32)
    block_frames = max(BLOCK_SAMPLES // fft_size, 1)
    padded = np.zeros((min(block_frames, len(framed)), fft_size), np.float32)
    for start in range(0, len(framed), block_frames):
        block = framed[start : start + block_frames]
        np.multiply(block, window, out=padded[: len(block), : len(window)])
        parts = scipy.fft.rfft(padded[: len(block)]).view(np.float32)
        np.matmul(np.square(parts, out=parts), interleaved_bank, out=powers[start : start + block_frames])
    return powers


def compute_cepstra(powers: FloatArray, count: int, floor: float = 1e-10) -> FloatArray:
    """Return [frames, count]: the orthonormal DCT of the natural log of `powers` [frames, bands].

    Powers under `floor` are raised to it.
    """
    basis = scipy.fft.dct(np.eye(powers.shape[1], dtype=np.float32), norm="ortho")[:, :count]
    coefficients: FloatArray = np.log(np.maximum(powers, np.float32(floor))) @ basis
    return coefficients
