"""Features that are known to change in parkinsonian phonation, as one vector per recording.

No feature depends on duration, level or the background in pauses, which describe the recording rather than the voice.
"""

import numpy as np
import soxr
from scipy.ndimage import minimum_filter1d

from bench.dsp import mel
from bench.dsp.arrays import FloatArray
from bench.tasks.screening.algorithms.cepstral_classifiers.endpoints import find_voiced_spans
from bench.tasks.screening.algorithms.voice_ensemble.formants import estimate_formants
from bench.tasks.screening.phonation.measures import Contours, compute_contours, compute_finite_mean
from bench.tasks.screening.phonation.pitch import HOP_SAMPLES, RATE

FRAME_SAMPLES = 320  # 40 ms, in which the level does not ripple with the pitch
BANK = mel.build_mel_bank(RATE, 512, band_count=24, min_hz=100, max_hz=3800)
CEPSTRUM_COUNT = 12
RELATIVE_FLOOR = 1e-6  # of a frame's strongest band: weaker bands hold only equipment noise
LAG_FRAMES = (2, 9, 18, 32)  # flutter, half a cycle and a whole one of a 5.5 Hz tremor, and drift
MARGIN_FRAMES = 4  # excluded on each side of a voice break
FAMILIES = {
    "perturbation": 8,
    "steadiness": 2 * len(LAG_FRAMES) + 4,
    "flux": 2 * CEPSTRUM_COUNT,
    "spread": CEPSTRUM_COUNT,
    "timbre": CEPSTRUM_COUNT + 1,
    "formants": 6,
}
FEATURE_COUNT = sum(FAMILIES.values())


def extract_features(samples: FloatArray, rate: int) -> FloatArray:
    """Return the features [FEATURE_COUNT] of [samples], in the order of FAMILIES. An unmeasurable feature is NaN.

    Only the band under 4 kHz is used, so a model applies to recordings of any sample rate.
    """
    contours = compute_contours(soxr.resample(np.asarray(samples, np.float32), rate, RATE), RATE)
    voiced = np.isfinite(contours.f0)
    if not voiced.any():
        return np.full(FEATURE_COUNT, np.nan)
    steady = minimum_filter1d(voiced, 2 * MARGIN_FRAMES + 1, mode="constant")
    steady = steady if steady.sum() > LAG_FRAMES[1] else voiced
    level, cepstra = _compute_level_and_cepstra(contours.signal)
    pitch, level = (np.where(steady, contour, np.nan) for contour in (np.log(contours.f0), level))
    resonances = np.log(estimate_formants(contours.signal))
    cepstra[~steady] = resonances[~steady] = np.nan
    return np.hstack(
        [
            _compute_perturbation_features(contours),
            _compute_stability_features(pitch),
            _compute_stability_features(level),
            _compute_log_step(cepstra, LAG_FRAMES[0]),
            _compute_log_step(cepstra, LAG_FRAMES[1]),
            _compute_log(np.nanstd(cepstra, axis=0)),
            np.nanmean(cepstra, axis=0),
            np.nanmedian(pitch),
            _compute_log_step(resonances, LAG_FRAMES[0]),
            _compute_log_step(resonances, LAG_FRAMES[1]),
            _compute_log_step(resonances, LAG_FRAMES[3]),
        ]
    )


def _compute_level_and_cepstra(signal: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the log power [frames], and the cepstra [frames, CEPSTRUM_COUNT] starting at c1."""
    padded = np.pad(signal, (FRAME_SAMPLES // 2, FRAME_SAMPLES // 2 - 1))
    powers = mel.compute_band_powers(padded, np.hanning(FRAME_SAMPLES), hop=HOP_SAMPLES, bank=BANK) + 1e-20
    normalised_powers = powers / powers.max(axis=1, keepdims=True)
    cepstra = mel.compute_cepstra(normalised_powers, CEPSTRUM_COUNT + 1, RELATIVE_FLOOR)
    return np.log(powers.sum(axis=1)), cepstra[:, 1:].astype(float)


def _compute_perturbation_features(contours: Contours) -> FloatArray:
    """Return the mean and median jitter and shimmer, HNR, the mean and SD of CPPS, and the voice break fraction."""
    spans = find_voiced_spans(contours.signal, RATE) // HOP_SAMPLES
    breaks = np.concatenate(
        [[], *(np.isnan(contours.f0[first + MARGIN_FRAMES : max(last - MARGIN_FRAMES, 0)]) for first, last in spans)]
    )
    magnitudes = [
        (steps.mean(), np.median(steps)) if len(steps) else (np.nan,) * 2
        for steps in (contours.jitter, contours.shimmer)
    ]
    others = [
        compute_finite_mean(contours.hnr),
        compute_finite_mean(contours.cpps),
        _compute_log(np.nanstd(contours.cpps)),
        np.sqrt(compute_finite_mean(breaks)),
    ]
    return np.append(_compute_log(np.array(magnitudes)), np.array(others))


def _compute_stability_features(contour: FloatArray) -> FloatArray:
    """Return the change of `contour` [frames] at each of LAG_FRAMES, its oscillating (tremor) part, and its slope."""
    changes = np.array([_compute_log_step(contour, lag) for lag in LAG_FRAMES])
    finite_indices = np.flatnonzero(np.isfinite(contour))
    half = len(finite_indices) // 2
    early, late = finite_indices[:half], finite_indices[len(finite_indices) - half :]
    slope = np.median((contour[late] - contour[early]) / (late - early)) if half else np.nan
    return np.append(changes, [changes[1] - changes[2], slope])


def _compute_log_step(tracks: FloatArray, lag: int) -> FloatArray:
    """Return [...]: the log of the median absolute step of [frames, ...] over `lag` frames.

    The median is robust to a few octave errors.
    """
    steps = np.abs(tracks[lag:] - tracks[:-lag])
    steps = steps[np.isfinite(steps).all(axis=tuple(range(1, steps.ndim)))]
    return _compute_log(np.median(steps, axis=0)) if len(steps) else np.full(tracks.shape[1:], np.nan)


def _compute_log(magnitudes: FloatArray | np.floating) -> FloatArray:
    return np.asarray(np.log(magnitudes + 1e-4))
