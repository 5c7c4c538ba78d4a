"""The SDR improvement of a board's output over its raw microphone, after compensating for delay and clock drift."""

from dataclasses import dataclass

import numpy as np
import soxr
from scipy.optimize import minimize_scalar
from scipy.signal import stft

from bench.dsp.arrays import FloatArray
from bench.dsp.delay import estimate_delay
from bench.metrics.aligned_sdr import compute_faded_sdr, remove_delay
from bench.metrics.clipping import measure_clipping
from bench.metrics.level import measure_level
from lab.errors import UserError

MAX_DELAY_SECONDS = 0.5
MAX_DRIFT = 500e-6
FRAME_SECONDS = 0.128
MAX_DRIFT_FREQUENCY_HZ = 4000


@dataclass(frozen=True)
class ProcessingScores:
    """A board's output compared with its raw microphone. Each field is the metric of that name."""

    gain: float
    """The SDR improvement, in dB."""
    delay: float
    """In ms."""
    drift: float
    """In ppm."""
    level: float
    """In dB."""
    polarity: float
    clipping: float


@dataclass(frozen=True)
class _ChannelMeasurement:
    sdr: float
    lag: int
    """In samples, at the start."""
    drift: float
    level: float
    inverted: bool


def measure_processing(output: FloatArray, raw: FloatArray, reference: FloatArray, rate: int) -> ProcessingScores:
    """Compare `output` with `raw`, given the talker alone at the raw microphone. All signals are [samples]."""
    if not output.any():
        raise UserError("the processed channel is silent, so its SDR is undefined; check the board's output routing")
    output, raw, reference = (signal.astype(float) for signal in (output, raw, reference))
    after = _measure_channel(output, reference, rate)
    # The delay has pushed the end of the speech out of the output, so it is excluded from `raw` too.
    overlap_samples = len(raw) - max(after.lag, 0)
    before = _measure_channel(raw[:overlap_samples], reference[:overlap_samples], rate)
    return ProcessingScores(
        gain=after.sdr - before.sdr,
        delay=1000 * (after.lag - before.lag) / rate,
        drift=1e6 * (after.drift - before.drift),
        level=after.level - before.level,
        polarity=float(after.inverted == before.inverted),
        clipping=measure_clipping(output, float(np.abs(raw).max())),
    )


def _measure_channel(signal: FloatArray, reference: FloatArray, rate: int) -> _ChannelMeasurement:
    max_lag = min(round(MAX_DELAY_SECONDS * rate), len(reference) // 2)
    coarse_lag = round(estimate_delay(reference, signal, max_lag).samples)
    coarse_reference, coarse_signal = remove_delay(reference, signal, coarse_lag)
    drift = _estimate_drift(coarse_signal, coarse_reference, rate)
    # The reference is resampled, since resampling the signal would filter out some of its noise.
    reference = soxr.resample(reference, rate, rate * (1 + drift), "VHQ")
    delay = estimate_delay(reference, signal, max_lag)
    lag = round(delay.samples)
    reference, signal = remove_delay(reference, signal, lag)
    level = measure_level(reference, signal, rate)
    sdr = compute_faded_sdr(reference, signal)
    return _ChannelMeasurement(sdr=sdr, lag=lag, drift=drift, level=level, inverted=delay.inverted)


def _estimate_drift(signal: FloatArray, reference: FloatArray, rate: int) -> float:
    """Return the relative clock drift at which one time-invariant filter of `reference` best explains `signal`.

    The board's own frequency response therefore cannot bias the estimate.
    """
    frequencies, times, (signal_stft, reference_stft) = stft(
        [signal, reference], rate, nperseg=min(round(FRAME_SECONDS * rate), len(signal))
    )
    band = frequencies < MAX_DRIFT_FREQUENCY_HZ
    power = np.sum(np.abs(reference_stft[band]) ** 2, axis=1, keepdims=True)
    cross = (signal_stft[band] * reference_stft[band].conj() / np.sqrt(power + 1e-9 * power.max() + 1e-300)).astype(
        np.complex64
    )
    phase_per_drift = (2 * np.pi * np.outer(frequencies[band], times)).astype(np.float32)

    def compute_cost(drift: float) -> float:
        phase = np.float32(drift) * phase_per_drift
        return -float(np.sum(np.abs(np.sum(cross * (np.cos(phase) + 1j * np.sin(phase)), axis=1, dtype=complex)) ** 2))

    step = min(1 / (MAX_DRIFT_FREQUENCY_HZ * times[-1]), MAX_DRIFT)
    coarse_drift = min(np.arange(-MAX_DRIFT, MAX_DRIFT + step, step), key=compute_cost)
    return float(
        minimize_scalar(compute_cost, bounds=(coarse_drift - step, coarse_drift + step), options={"xatol": 1e-8}).x
    )
