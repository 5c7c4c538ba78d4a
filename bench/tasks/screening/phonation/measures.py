"""The per-frame contours of one recording, and the measures that summarise them."""

from dataclasses import dataclass

import numpy as np
import soxr

from bench.dsp.arrays import FloatArray
from bench.tasks.screening.phonation import cycles, pitch
from bench.tasks.screening.phonation.cpps import compute_cpps
from bench.tasks.screening.phonation.flags import is_clipped, is_noisy

MIN_VOICED_FRAMES = 5  # noise alone can appear periodic for fewer


@dataclass(frozen=True)
class Measures:
    """The voice measures of one recording. The first five are NaN if no frame is voiced."""

    f0: float
    """The median, in Hz."""
    jitter: float
    """Local, in %."""
    shimmer: float
    """Local, in %."""
    hnr: float
    """In dB."""
    cpps: float
    """In dB."""
    voiced: float
    """In seconds."""
    clipped: bool
    noisy: bool


@dataclass(frozen=True)
class Contours:
    signal: FloatArray
    """[samples] at pitch.RATE, with a peak of about 1."""
    f0: FloatArray
    """[frames], NaN where unvoiced, as are `hnr` and `cpps`."""
    hnr: FloatArray
    cpps: FloatArray
    jitter: FloatArray
    """[pairs of cycles], as fractions, as is `shimmer`."""
    shimmer: FloatArray


def measure(samples: FloatArray, rate: int) -> Measures:
    """Return the voice measures of a mono recording [samples] at `rate` Hz. They do not depend on gain."""
    contours = compute_contours(samples, rate)
    voiced = contours.f0[np.isfinite(contours.f0)]
    return Measures(
        f0=float(np.median(voiced)) if len(voiced) else np.nan,
        jitter=100 * compute_finite_mean(contours.jitter),
        shimmer=100 * compute_finite_mean(contours.shimmer),
        hnr=compute_finite_mean(contours.hnr),
        cpps=compute_finite_mean(contours.cpps),
        voiced=min(len(voiced) * pitch.HOP_S, len(samples) / rate),
        clipped=is_clipped(samples),
        noisy=is_noisy(contours.signal, contours.f0),
    )


def compute_contours(samples: FloatArray, rate: int) -> Contours:
    """Return the contours of a mono recording [samples]. Raises ValueError for any other array."""
    if samples.ndim != 1 or len(samples) * pitch.RATE < rate or not np.isfinite(samples).all():
        raise ValueError(f"expected one channel of finite samples, got an array of shape {samples.shape}")
    normalised = (samples - samples.mean(dtype=float)).astype(np.float32)
    normalised /= np.abs(normalised).max() or 1
    signal, oversampled = (soxr.resample(normalised, rate, target_rate) for target_rate in (pitch.RATE, cycles.RATE))
    f0 = pitch.track_pitch(signal)
    if np.isfinite(f0).sum() < MIN_VOICED_FRAMES:
        f0[:] = np.nan
    cpps = np.where(np.isfinite(f0), compute_cpps(signal), np.nan)
    jitter, shimmer = cycles.compute_perturbations(oversampled, f0)
    return Contours(signal, f0, hnr=cycles.compute_hnr(oversampled, f0), cpps=cpps, jitter=jitter, shimmer=shimmer)


def compute_finite_mean(values: FloatArray) -> float:
    """Return the mean of the finite `values`, or NaN if there are none."""
    finite = values[np.isfinite(values)]
    return float(finite.mean()) if len(finite) else np.nan
