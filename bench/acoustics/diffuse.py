"""The coherence of a spherically isotropic sound field."""

import numpy as np

from bench.dsp.arrays import FloatArray
from bench.dsp.constants import SPEED_OF_SOUND
from bench.dsp.stft import compute_istft, compute_stft


def make_diffuse(signals: FloatArray, mics: FloatArray, rate: int, fft_size: int = 512) -> FloatArray:
    """Mix independent signals [mics, samples] so that microphones d apart have a coherence of sinc(2 f d / c)."""
    distances = np.linalg.norm(mics[:, None] - mics, axis=2)
    frequencies = np.fft.rfftfreq(fft_size, 1 / rate)
    eigenvalues, eigenvectors = np.linalg.eigh(np.sinc(2 * frequencies[:, None, None] * distances / SPEED_OF_SOUND))
    # The symmetric square root changes smoothly with frequency, and leaves distant microphones unmixed.
    roots = (eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))[:, None]) @ eigenvectors.swapaxes(1, 2)
    return compute_istft(roots.astype(np.complex64) @ compute_stft(signals, fft_size), signals.shape[1])
