"""The gain with which one signal appears in another."""

import numpy as np

from bench.dsp.arrays import FloatArray
from bench.dsp.stft import OVERLAP, compute_stft

FRAME_SECONDS = 0.016
BLOCK_SAMPLES = 1 << 18
MIN_LEVEL_DB = -200.0


def measure_level(reference: FloatArray, signal: FloatArray, rate: int) -> float:
    """Return the gain of `reference` in `signal` (aligned, both [samples]) in dB, at least `MIN_LEVEL_DB`.

    It is the coherent output power over the reference's power, so neither added noise nor a phase response changes it.
    """
    reference_peak, signal_peak = (max(float(x.max()), -float(x.min())) for x in (reference, signal))
    if not reference_peak or not signal_peak:
        return MIN_LEVEL_DB
    frame_samples = OVERLAP * round(FRAME_SECONDS * rate / OVERLAP)
    power = np.zeros(frame_samples // 2 + 1)
    cross = np.zeros(len(power), complex)
    for start in range(0, len(reference), BLOCK_SAMPLES):
        block = slice(start, start + BLOCK_SAMPLES)
        # Normalised, so that no scale overflows single precision.
        spectra = compute_stft(
            np.array([reference[block] / reference_peak, signal[block] / signal_peak]), frame_samples
        )
        conjugate = spectra[:, 0].conj()
        power += (spectra[:, 0] * conjugate).real.sum(axis=1)
        cross += (spectra[:, 1] * conjugate).sum(axis=1)
    coherent_power = np.sum(np.abs(cross) ** 2 / (power + 1e-9 * power.max()))
    level = 10 * np.log10(coherent_power / power.sum() + 1e-300) + 20 * np.log10(signal_peak / reference_peak)
    return max(float(level), MIN_LEVEL_DB)
