"""The SDR of delayed estimates (see `sdr.py`), and the time alignment that other metrics share with it."""

from collections.abc import Sequence

import numpy as np

from bench.acoustics.clock_resampling import resample_to_clock
from bench.dsp.arrays import FloatArray, IntArray
from bench.dsp.delay import estimate_delay, get_overlap
from bench.metrics.sdr import FILTER_TAPS, MAX_SDR_DB, compute_sdr, find_best_permutation, match_by_sdr

LEAD_TAPS = 64
"""The number of taps of the SDR's filter that precede the strongest path."""


def remove_delay(reference: FloatArray, estimate: FloatArray, lag: float) -> tuple[FloatArray, FloatArray]:
    """Return the corresponding parts of both [samples], if `estimate` lags by `lag` samples.

    Only `lag` decides what is cut, so a muted or truncated part of `estimate` stays in the result.
    """
    integer_lag = round(lag)
    if lag != integer_lag:
        # Interpolating the estimate would filter out some of its noise.
        reference = _shift_signal(reference, lag - integer_lag, len(reference))
    return get_overlap(reference, estimate, integer_lag)


def compute_faded_sdr(reference: FloatArray, estimate: FloatArray) -> float:
    """Return the SDR in dB of a pair [samples] that `remove_delay` has aligned on the strongest path.

    Both are faded in and out, since speech that is truncated at an edge would otherwise count as distortion.
    """
    import fast_bss_eval
    from scipy.signal import windows

    fade = windows.tukey(len(estimate), 4 * FILTER_TAPS / len(estimate))
    estimate = np.pad(fade * estimate, (LEAD_TAPS, 0))
    reference = np.pad(fade * reference, (0, LEAD_TAPS))
    return float(fast_bss_eval.sdr(reference[None], estimate[None], FILTER_TAPS, clamp_db=MAX_SDR_DB)[0])


def match_delayed_estimates(
    references: FloatArray, estimates: FloatArray, latencies: Sequence[float]
) -> tuple[IntArray, FloatArray]:
    """Return the result of `match_by_sdr` after removing each estimate's latency, in samples."""
    if not any(latencies):
        return match_by_sdr(references, estimates)
    sdr_table = np.empty((len(references), len(estimates)))
    for k, n in np.ndindex(sdr_table.shape):
        sdr_table[k, n] = compute_sdr(*remove_delay(references[k], estimates[n], latencies[n]))
    return find_best_permutation(sdr_table)


def match_dry_references(
    references: FloatArray, estimates: FloatArray, latencies: Sequence[float]
) -> tuple[IntArray, FloatArray, FloatArray]:
    """Return the result of `match_delayed_estimates` for dry references, each with its own propagation delay.

    The third value is the references [talkers, samples], each delayed to align with its estimate.
    """
    sample_count = references.shape[1]
    lags = np.array([[estimate_delay(dry, estimate).samples for estimate in estimates] for dry in references])
    sdr_table = np.empty_like(lags)
    for (k, n), lag in np.ndenumerate(lags):
        # The estimate is shifted, since advancing the reference would truncate its start.
        shifted = _shift_signal(estimates[n], LEAD_TAPS - lag, sample_count + LEAD_TAPS)
        truncated_samples = max(0, round(lag))
        reference = np.pad(references[k, : sample_count - truncated_samples], (0, LEAD_TAPS + truncated_samples))
        if latencies[n] < 0:
            reference[: max(0, -round(lag))] = 0
        sdr_table[k, n] = compute_sdr(reference, shifted)
    order, sdr_values = find_best_permutation(sdr_table)
    aligned = [_shift_signal(references[k], lags[k, n], sample_count) for k, n in enumerate(order)]
    return order, sdr_values, np.array(aligned)


def crop_to_output(reference: FloatArray, estimate: FloatArray, latency: float) -> tuple[FloatArray, FloatArray]:
    """Return an aligned pair [samples] without the padding that `latency`, in samples, adds at one end."""
    padding = round(latency)
    valid = slice(max(padding, 0), len(estimate) + min(padding, 0))
    return reference[valid], estimate[valid]


def _shift_signal(signal: FloatArray, lag: float, sample_count: int) -> FloatArray:
    return np.asarray(resample_to_clock(signal[None], 0, -lag, sample_count)[0])
