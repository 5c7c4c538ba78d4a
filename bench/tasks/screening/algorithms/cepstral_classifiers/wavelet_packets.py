"""Daubechies-4 wavelet packets of windowed frames, as matrix products.

The whole tree is one orthogonal matrix. Split after its third level, it is a banded matrix and then a block-diagonal
one, which take a third of the multiplications.
"""

from functools import cache

import numpy as np
import pywt
from numpy.lib.stride_tricks import sliding_window_view

from bench.dsp.arrays import FloatArray

FRAME_SAMPLES = 256  # at any sample rate
HOP_SAMPLES = 128
WINDOW = np.hamming(FRAME_SAMPLES)
LEVELS = 7  # 128 packets of two coefficients, the same resolution as the FFT
SPLIT_LEVEL = 3
BRANCHES = 2**SPLIT_LEVEL
MARGIN_SAMPLES = 3 * (BRANCHES - 1)  # db4's support on each side of a chunk, at SPLIT_LEVEL
CHUNK_SAMPLES = 16
BATCH_FRAMES = 128  # small enough to stay in cache


def build_packet_matrix(levels: int = LEVELS) -> FloatArray:
    """Return the orthogonal [FRAME_SAMPLES, FRAME_SAMPLES] transform from a frame to its packet coefficients.

    Packets are in order of frequency.
    """
    tree = pywt.WaveletPacket(np.eye(FRAME_SAMPLES), "db4", "periodization", levels)
    return np.hstack([node.data for node in tree.get_level(levels, "freq")])


@cache
def _compute_factors() -> tuple[FloatArray, FloatArray]:
    """Return the factors [chunks, time and branch, input samples] and [branches, coefficients, time].

    The first includes the window.
    """
    upper = build_packet_matrix(SPLIT_LEVEL).reshape(FRAME_SAMPLES, BRANCHES, -1)
    lower = np.einsum("sbt,sbc->bct", upper, build_packet_matrix().reshape(upper.shape))
    windowed = WINDOW[:, None] * upper.transpose(0, 2, 1).reshape(FRAME_SAMPLES, FRAME_SAMPLES)
    chunks = [
        windowed[
            np.arange(start - MARGIN_SAMPLES, start + CHUNK_SAMPLES + MARGIN_SAMPLES) % FRAME_SAMPLES,
            start : start + CHUNK_SAMPLES,
        ].T
        for start in range(0, FRAME_SAMPLES, CHUNK_SAMPLES)
    ]
    return np.array(chunks, np.float32), np.ascontiguousarray(lower, np.float32)


def compute_band_powers(samples: FloatArray, bank: FloatArray) -> FloatArray:
    """Return [frames, bands]: the packet energies of [samples] times `bank` [packets, bands]."""
    upper, lower = _compute_factors()
    hops = np.asarray(samples[: len(samples) // HOP_SAMPLES * HOP_SAMPLES], np.float32).reshape(-1, HOP_SAMPLES)
    weights = np.ascontiguousarray(bank.T)
    powers = np.empty((bank.shape[1], max(len(hops) - 1, 0)), np.float32)
    # One frame per column, extended periodically at both ends.
    wrapped = np.empty((FRAME_SAMPLES + 2 * MARGIN_SAMPLES, BATCH_FRAMES), np.float32)
    chunks = sliding_window_view(wrapped, CHUNK_SAMPLES + 2 * MARGIN_SAMPLES, axis=0)[::CHUNK_SAMPLES].transpose(
        0, 2, 1
    )
    for start in range(0, powers.shape[1], BATCH_FRAMES):
        halves = np.ascontiguousarray(hops[start : start + BATCH_FRAMES + 1].T)
        count = halves.shape[1] - 1
        first_half, second_half = halves[:, :-1], halves[:, 1:]
        np.concatenate(
            [second_half[-MARGIN_SAMPLES:], first_half, second_half, first_half[:MARGIN_SAMPLES]],
            out=wrapped[:, :count],
        )
        branches = (upper @ chunks[..., :count]).reshape(-1, BRANCHES, count).transpose(1, 0, 2)
        coefficients = (lower @ branches).reshape(len(bank), -1, count)
        np.square(coefficients, out=coefficients)
        np.matmul(weights, coefficients[:, 0] + coefficients[:, 1], out=powers[:, start : start + count])
    return powers.T
