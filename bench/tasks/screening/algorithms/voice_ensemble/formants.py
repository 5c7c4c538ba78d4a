"""The first two formants, from the poles of a linear predictor."""

import numpy as np
import scipy.fft

from bench.dsp.arrays import FloatArray
from bench.dsp.lpc import solve_levinson_durbin
from bench.tasks.screening.phonation.pitch import RATE, iterate_frame_blocks

FRAME_SAMPLES = 320
LPC_ORDER = 8
# Poles outside these limits model the spectral tilt of the source.
MIN_FORMANT_HZ = 200
MAX_BANDWIDTH_HZ = 600


def estimate_formants(signal: FloatArray) -> FloatArray:
    """Return F1 and F2 [frames, 2] in Hz of [samples] at RATE, with NaN for a formant that is not found."""
    return np.concatenate(
        [_estimate_block_formants(block) for block in iterate_frame_blocks(np.diff(signal, prepend=0), FRAME_SAMPLES)]
    )


def _estimate_block_formants(block: FloatArray) -> FloatArray:
    r = scipy.fft.irfft(np.abs(scipy.fft.rfft(block * np.hanning(FRAME_SAMPLES), 2 * FRAME_SAMPLES)) ** 2)[
        :, : LPC_ORDER + 1
    ].copy()
    r[:, 0] = r[:, 0] * (1 + 1e-6) + 1e-20  # keeps silence and pure tones solvable
    # The roots of a polynomial are the eigenvalues of its companion matrix.
    polynomial_matrices = np.tile(np.eye(LPC_ORDER, k=-1), (len(r), 1, 1))
    polynomial_matrices[:, 0] = -solve_levinson_durbin(r)[0][:, 1:]
    poles = np.linalg.eigvals(polynomial_matrices).astype(complex)
    frequencies = np.angle(poles) * RATE / (2 * np.pi)
    resonant = (
        (poles.imag > 0) & (frequencies > MIN_FORMANT_HZ) & (np.abs(poles) > np.exp(-np.pi * MAX_BANDWIDTH_HZ / RATE))
    )
    return np.sort(np.where(resonant, frequencies, np.nan))[:, :2]
