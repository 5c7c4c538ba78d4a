"""Blind estimation of each node's start offset and clock drift, relative to the first node."""

from dataclasses import replace

import numpy as np
import scipy.fft
from scipy.ndimage import uniform_filter1d

from bench.dsp.arrays import FloatArray
from bench.dsp.constants import SPEED_OF_SOUND
from bench.dsp.stft import OVERLAP, compute_stft
from bench.tasks.separation.algorithms.dcgmm_iva.recording import Clock, Recording

MAX_OFFSET_SECONDS = 0.5
MAX_DRIFT = 300e-6
INITIAL_SPAN_SECONDS = 8
SPAN_GROWTH_FACTOR = 4
SEGMENT_COUNT = 16  # of one second each, sampled from a longer span
FRAME_SECONDS = 0.256
OFFSET_BAND_HZ = (100, 2000)
DRIFT_BAND_HZ = (200, 3000)
SMOOTHING_SECONDS = 0.02  # over which the correlation is summed, so that no single reflection dominates
MIN_PEAK_RATIO = 1.5  # of an offset's peak to the best lag that acoustic propagation could explain
MIN_SLIP_SECONDS = 15e-6  # over the whole span: less is harmless, and is within the estimation error
SLIP_UNCERTAINTY_SECONDS = 1e-3  # a change of talker can resemble drift
MIN_COHERENCE_GAIN = 1.005
MIN_COHERENCE_GAIN_WITH_TURNS = 1.05  # for a recording long enough to contain changes of talker


def estimate_clocks(recording: Recording, mics: FloatArray) -> tuple[Clock, ...]:
    """Return each node's clock. A node with no significant offset or drift gets the identity, `Clock()`."""
    if len(recording.nodes) == 1:
        return recording.clocks
    probe = replace(recording, nodes=tuple(rows[:1] for rows in recording.nodes))
    rate, sample_count = probe.rate, probe.sample_count
    span = min(INITIAL_SPAN_SECONDS * rate, sample_count)
    starts = range(0, sample_count - span + 1, max(span // 2, 1))
    # The median level favours continuous speech over a single transient.
    start = max(starts, key=lambda n: float(np.median(np.abs(probe.audio[probe.nodes[0][0], n : n + span]))))
    centre = start + span // 2

    first_mics = mics[np.concatenate(probe.nodes)]
    propagation_samples = np.linalg.norm(first_mics - first_mics[0], axis=1) / SPEED_OF_SOUND * rate
    lags, significant = _estimate_offsets(probe.read(start, start + span), rate, propagation_samples)

    def build_clocks(drifts: FloatArray) -> tuple[Clock, ...]:
        return tuple(Clock(float(lag - drift * centre), float(drift)) for lag, drift in zip(lags, drifts, strict=True))

    drifts = np.zeros(len(lags))
    search_radius = MAX_DRIFT
    segment_starts = np.array([start])
    length = span
    min_gain = MIN_COHERENCE_GAIN if span == sample_count else MIN_COHERENCE_GAIN_WITH_TURNS
    while True:
        corrections, gains = _estimate_drifts(
            replace(probe, clocks=build_clocks(drifts)),
            segment_starts,
            length=length,
            search_radius=search_radius,
            span=span,
        )
        drifts = np.where((drifts != 0) | (gains > min_gain), drifts + corrections, 0)
        drifts[np.abs(drifts) * span / rate < MIN_SLIP_SECONDS] = 0
        if span == sample_count:
            return tuple(
                clock if is_significant or clock.drift else Clock()
                for clock, is_significant in zip(build_clocks(drifts), significant, strict=True)
            )
        # A longer span gives a finer estimate, but only if the previous one is within its search radius.
        search_radius = SLIP_UNCERTAINTY_SECONDS * rate / span
        span = min(SPAN_GROWTH_FACTOR * span, sample_count)
        length = rate
        start = int(np.clip(centre - span // 2, 0, sample_count - span))
        segment_starts = np.linspace(start, start + span - length, SEGMENT_COUNT).astype(int)


def _estimate_offsets(audio: FloatArray, rate: int, propagation_samples: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return each node's lag behind the first in samples, at the peak GCC-PHAT energy of `audio` [nodes, samples].

    Also returns whether each peak is significantly above every lag within `propagation_samples` [nodes].
    """
    max_lag = int(min(MAX_OFFSET_SECONDS * rate, audio.shape[1] / 4))
    fft_size = scipy.fft.next_fast_len(audio.shape[1] + max_lag, real=True)
    spectra = scipy.fft.rfft(audio, fft_size)
    frequencies = np.fft.rfftfreq(fft_size, 1 / rate)
    cross = spectra * spectra[0].conj()
    cross *= ((frequencies > OFFSET_BAND_HZ[0]) & (frequencies < OFFSET_BAND_HZ[1])) / (np.abs(cross) + 1e-20)
    energy = np.roll(scipy.fft.irfft(cross, fft_size), max_lag, axis=1)[:, : 2 * max_lag + 1] ** 2
    energy = uniform_filter1d(energy, int(SMOOTHING_SECONDS * rate) | 1)
    lags = np.arange(-max_lag, max_lag + 1)
    energy -= np.median(energy, axis=1, keepdims=True)
    propagation_peak = (energy * (np.abs(lags) <= propagation_samples[:, None])).max(axis=1)
    best = lags[energy.argmax(axis=1)]
    return np.append(0, best[1:]), energy.max(axis=1) > MIN_PEAK_RATIO * propagation_peak


def _estimate_drifts(
    probe: Recording, starts: FloatArray, *, length: int, search_radius: float, span: int
) -> tuple[FloatArray, FloatArray]:
    """Return the drift within `search_radius` that maximises each node's coherence with the first, and the gain.

    It uses the segments of `length` samples at `starts`, which cover `span` samples.
    """
    fft_size = 4 * scipy.fft.next_fast_len(max(16, int(min(FRAME_SECONDS * probe.rate, length / 8) / 4)))
    frequencies = np.fft.rfftfreq(fft_size, 1 / probe.rate)
    band = np.flatnonzero((frequencies > DRIFT_BAND_HZ[0]) & (frequencies < DRIFT_BAND_HZ[1]))
    # Every second frame is skipped, since adjacent frames are nearly redundant.
    spectra = np.concatenate([compute_stft(probe.read(n, n + length), fft_size)[band, :, ::2] for n in starts], axis=2)
    hops = np.arange(spectra.shape[2] // len(starts)) * 2 * fft_size / OVERLAP
    times = (starts[:, None] + hops).ravel() / probe.rate
    cross = spectra[:, 1:] * spectra[:, :1].conj()
    cross /= np.abs(cross) + 1e-20
    phases = (2 * np.pi * np.outer(frequencies[band], times - times.mean())).astype(np.float32)

    step = min(0.3 * probe.rate / (DRIFT_BAND_HZ[1] * span), search_radius / 2)
    grid = step * np.arange(-np.ceil(search_radius / step) - 1, np.ceil(search_radius / step) + 2)
    angles = phases[:, :, None] * grid.astype(np.float32)
    phasors = np.empty(angles.shape, np.complex64)
    phasors.real, phasors.imag = np.cos(angles), np.sin(angles)
    scores = (np.abs(cross @ phasors) ** 2).sum(axis=0, dtype=float)
    best = scores[:, 1:-1].argmax(axis=1) + 1
    nodes = np.arange(len(scores))
    before, peak, after = (scores[nodes, best + n] for n in (-1, 0, 1))
    shift = np.clip(0.5 * (after - before) / (2 * peak - before - after + 1e-20), -1, 1)
    gains = (peak + 0.25 * (after - before) * shift) / (scores[:, len(grid) // 2] + 1e-20)
    return np.append(0, grid[best] + step * shift), np.append(1, gains)
