"""Chirps before and after a playback, which locate it in a recording made on another clock."""

import numpy as np
import scipy.fft
from scipy.signal import chirp, correlate, resample, windows

from bench.dsp.arrays import FloatArray

DURATION_S = 0.2
START_HZ = 300  # any loudspeaker or microphone for speech passes the telephone band
END_HZ = 3400
MIN_PEAK_TO_MEDIAN = 10  # of the matched filter's output; pure noise reaches 7
MAX_DRIFT = 1e-3
OVERSAMPLING = 64


def generate_marker(rate: int) -> FloatArray:
    """Return the marker chirp [samples], with an RMS of 1."""
    times = np.arange(round(DURATION_S * rate)) / rate
    sweep = chirp(times, f0=START_HZ, t1=DURATION_S, f1=END_HZ) * windows.tukey(len(times), 0.2)
    return np.asarray(sweep / sweep.std())


def find_marker(recording: FloatArray, rate: int) -> int | None:
    """Return the index at which the marker starts in `recording` [samples], or None if it is absent."""
    if len(recording) <= DURATION_S * rate:
        return None
    correlation = np.abs(correlate(recording, generate_marker(rate), "valid"))
    return int(correlation.argmax()) if correlation.max() > MIN_PEAK_TO_MEDIAN * np.median(correlation) else None


def estimate_clock_ratio(recording: FloatArray, rate: int, first_index: int, interval_s: float) -> float | None:
    """Return the ratio of recorded to played samples, from markers played `interval_s` apart.

    The first marker is at `first_index`. Returns None if the second is not within `MAX_DRIFT` of its expected index.
    """
    max_shift = round(MAX_DRIFT * interval_s * rate) + 16
    size = round(1.5 * DURATION_S * rate)
    start = first_index + round(interval_s * rate) - max_shift
    # Both markers passed through the same room, so they correlate better with each other than with the chirp.
    early = recording[first_index : first_index + size]
    late = recording[start : start + size + 2 * max_shift]
    if len(late) < size + 2 * max_shift:
        return None
    correlation = correlate(late.astype(float), early, "valid")
    peak = int(correlation.argmax())
    if correlation[peak] <= 0.5 * np.linalg.norm(early) * np.linalg.norm(late[peak : peak + size]):
        return None
    fine_peak = resample(correlation, OVERSAMPLING * len(correlation)).argmax() / OVERSAMPLING
    return float((start + fine_peak - first_index) / (interval_s * rate))


def extract_segment(audio: FloatArray, start: float, samples: int) -> FloatArray:
    """Return a segment [channels, samples] of `audio`, from the fractional index `start`."""
    nearest = round(start)
    if abs(start - nearest) < 1 / OVERSAMPLING:
        return audio[:, nearest : nearest + samples]
    margin = min(nearest, 256)
    segment = audio[:, nearest - margin : nearest + samples + margin]
    size = scipy.fft.next_fast_len(segment.shape[1], real=True)
    shifted_spectrum = scipy.fft.rfft(segment, size) * np.exp(2j * np.pi * np.fft.rfftfreq(size) * (start - nearest))
    return np.asarray(scipy.fft.irfft(shifted_spectrum, size)[:, margin : margin + samples], np.float32)
