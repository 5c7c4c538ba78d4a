"""Signal-to-distortion ratio (SDR), and its scale-invariant form (SI-SDR).

Vincent, Gribonval and Fevotte, "Performance measurement in blind audio source separation", IEEE TASLP, 2006.
Le Roux, Wisdom, Erdogan and Hershey, "SDR - half-baked or well done?", ICASSP 2019.
"""

import numpy as np
from scipy.linalg import solve_toeplitz
from scipy.optimize import linear_sum_assignment

from bench.dsp.arrays import FloatArray, IntArray
from bench.metrics.normalisation import normalise_peak

MAX_SDR_DB = 100.0
"""Without this clamp, a perfect estimate would score infinity and make every mean infinite."""
FILTER_TAPS = 512
"""The length of the linear filter that BSS Eval does not count as distortion."""
BLOCK_SAMPLES = 1 << 20
"""Longer signals are processed in blocks, since fast_bss_eval would allocate gigabytes."""


def compute_sdr(reference: FloatArray, estimate: FloatArray, tap_count: int = FILTER_TAPS) -> float:
    """Return the BSS Eval SDR of one aligned pair [samples] in dB. Correlations are accumulated block by block."""
    from scipy.signal import correlate

    autocorrelation = np.zeros(tap_count)
    cross_correlation = np.zeros(tap_count)
    energy = 0.0
    for start in range(0, len(reference), BLOCK_SAMPLES):
        block = reference[start : start + BLOCK_SAMPLES].astype(np.float64)
        extended_samples = len(block) + tap_count - 1
        for correlation, signal in ((autocorrelation, reference), (cross_correlation, estimate)):
            extended = signal[start : start + extended_samples].astype(np.float64)
            correlation += correlate(np.pad(extended, (0, extended_samples - len(extended))), block, "valid")
        energy += np.square(estimate[start : start + BLOCK_SAMPLES], dtype=np.float64).sum()
    coherence = 0.0
    if energy and autocorrelation[0]:
        coherence = cross_correlation @ solve_toeplitz(autocorrelation, cross_correlation) / energy
    min_coherence = 10 ** (-MAX_SDR_DB / 10)
    coherence = np.clip(coherence, min_coherence, 1 - min_coherence)
    return float(10 * np.log10(coherence / (1 - coherence)))


def compute_si_sdr(reference: FloatArray, estimate: FloatArray) -> float:
    """Return the SI-SDR of one aligned pair [samples] in dB."""
    return compute_sdr(reference, estimate, tap_count=1)


def match_by_sdr(references: FloatArray, estimates: FloatArray) -> tuple[IntArray, FloatArray]:
    """Pair aligned `references` and `estimates` [talkers, samples] for the highest total SDR.

    Returns, for each reference, the index of its estimate and their SDR in dB.
    """
    import fast_bss_eval.numpy as bss_eval

    if references.shape[1] > BLOCK_SAMPLES:
        table = [[compute_sdr(reference, estimate) for estimate in estimates] for reference in references]
        return find_best_permutation(np.array(table))
    pair = (normalise_peak(signals.astype(np.float64)) for signals in (references, estimates))
    values, order = bss_eval.sdr(*pair, filter_length=FILTER_TAPS, clamp_db=MAX_SDR_DB, return_perm=True)
    return order, values


def find_best_permutation(sdr_table: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return each row's column and value in the assignment that maximises `sdr_table` [references, estimates]."""
    rows, order = linear_sum_assignment(sdr_table, maximize=True)
    return order, sdr_table[rows, order]
