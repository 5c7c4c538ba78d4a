"""Distinguishing a sustained vowel from other periodic sounds: speech, noise, tones and hum."""

import numpy as np
import scipy.signal
import soxr
from numpy.typing import NDArray

from bench.dsp.arrays import FloatArray
from bench.dsp.mel import compute_band_powers
from bench.tasks.screening.phonation.measures import compute_contours
from bench.tasks.screening.phonation.pitch import HOP_S, HOP_SAMPLES, MIN_F0_HZ, RATE
from bench.tasks.screening.stationarity import compute_stationarity

MIN_VOICED_S = 0.3
MIN_VOICED_FRACTION = 0.3
# A read sentence has an unsteady spectrum, and either breaks in its voicing or a moving pitch.
SPEECH_STATIONARITY = 0.42
SPEECH_VOICED_FRACTION = 0.7
SPEECH_PITCH_STEP_CENTS = 12
MAX_PITCH_STEP_CENTS = 25
"""The median between frames. Real vowels stay under 10, and band-limited noise exceeds 20."""
MIN_OVERTONE_FRACTION = 10 ** (-30 / 10)
"""Of a frame's power, outside its two strongest spectral lines. Real /a/ has over -12 dB, and tones -40 dB."""
MIN_DECORRELATION = 1.08
MIN_CORRELATION_LOSS = 0.03
"""A waveform under both of these repeats as well after a long lag as after one cycle, which no voice does."""

FRAME_SAMPLES = 320
LINE_HALF_WIDTH_BINS = 3
CORRELATION_RATE = 2 * RATE
MAX_CORRELATION_WINDOW_S = 0.25


def diagnose_non_vowel(samples: FloatArray, rate: int) -> str | None:
    """Return why [samples] is not a sustained vowel, worded to follow the file's name, or None if it is one."""
    contours = compute_contours(samples, rate)
    is_voiced = np.isfinite(contours.f0)
    voiced_frames = np.flatnonzero(is_voiced)
    if not len(voiced_frames):
        return "holds no voice: no part of it has a pitch"
    first, end = voiced_frames[0], voiced_frames[-1] + 1
    span = contours.signal[first * HOP_SAMPLES : end * HOP_SAMPLES]
    voiced_fraction = len(voiced_frames) / (end - first)
    if len(voiced_frames) * HOP_S < MIN_VOICED_S:
        return f"holds no voice that can be scored: under {MIN_VOICED_S} s of it has a pitch"
    pitch_step = _compute_pitch_step(contours.f0)
    has_prosody = voiced_fraction < SPEECH_VOICED_FRACTION or pitch_step > SPEECH_PITCH_STEP_CENTS
    if has_prosody and compute_stationarity([span], RATE) < SPEECH_STATIONARITY:
        return "sounds like running speech, and the models are trained only on sustained vowels"
    if voiced_fraction < MIN_VOICED_FRACTION or pitch_step > MAX_PITCH_STEP_CENTS:
        return "holds no voice that can be scored: its pitch is intermittent or erratic, as in noise"
    if _compute_overtone_fraction(contours.signal, is_voiced) < MIN_OVERTONE_FRACTION:
        return "holds no voice: it is one or two pure tones"
    if _is_exactly_periodic(span):
        return "holds no voice: its waveform repeats exactly, as mains hum and electronic tones do"
    return None


def _compute_pitch_step(f0: FloatArray) -> float:
    """Return the median change of [frames] in Hz between adjacent voiced frames, in cents."""
    steps = np.abs(np.diff(1200 * np.log2(f0)))
    steps = steps[np.isfinite(steps)]
    return float(np.median(steps)) if len(steps) else np.inf


def _compute_overtone_fraction(signal: FloatArray, is_voiced: NDArray[np.bool_]) -> float:
    """Return the median, over voiced frames, of the fraction of the power outside the two strongest spectral lines."""
    padded = np.pad(signal, (FRAME_SAMPLES // 2, FRAME_SAMPLES // 2 - 1))
    bin_count = FRAME_SAMPLES // 2 + 1
    spectra = compute_band_powers(padded, np.hanning(FRAME_SAMPLES), hop=HOP_SAMPLES, bank=np.eye(bin_count))[is_voiced]
    remainder = spectra
    for _ in range(2):
        distances = np.abs(np.arange(bin_count) - remainder.argmax(axis=1)[:, None])
        remainder = remainder * (distances > LINE_HALF_WIDTH_BINS)
    return float(np.median(remainder.sum(axis=1) / spectra.sum(axis=1)))


def _is_exactly_periodic(span: FloatArray) -> bool:
    """Return whether [samples] at pitch.RATE correlates as well at a long lag as at a short one.

    Noise lowers both correlations equally, whereas the jitter of a voice accumulates with the lag.
    """
    signal = soxr.resample(span, RATE, CORRELATION_RATE).astype(float)
    search = 2 * CORRELATION_RATE // MIN_F0_HZ  # two cycles of the lowest pitch
    window = min(round(MAX_CORRELATION_WINDOW_S * CORRELATION_RATE), (len(signal) - search) // 4)
    starts = range(0, len(signal) - 3 * window - search + 1, window // 2)

    def correlate_at_lag(lag: int) -> FloatArray:
        return np.array(
            [
                _compute_max_correlation(signal[n : n + window], signal[n + lag : n + lag + window + search])
                for n in starts
            ]
        )

    short = correlate_at_lag(CORRELATION_RATE // 500)
    for long in (correlate_at_lag(window), correlate_at_lag(2 * window)):
        decorrelation = np.median((1.001 - long) / (1.001 - short))
        if decorrelation >= MIN_DECORRELATION or np.median(short - long) >= MIN_CORRELATION_LOSS:
            return False
    return True


def _compute_max_correlation(template: FloatArray, segment: FloatArray) -> float:
    """Return the highest normalised correlation of `template` with any part of the longer `segment`."""
    cumulative_energy = np.concatenate([[0], np.cumsum(segment**2)])
    energies = cumulative_energy[len(template) :] - cumulative_energy[: -len(template)]
    products = scipy.signal.correlate(segment, template, "valid")
    return float(np.max(products / np.sqrt(np.maximum(energies * (template @ template), 1e-12))))
