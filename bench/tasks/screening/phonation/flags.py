"""Detecting clipping and background noise, which would otherwise be measured as voice disorders."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from bench.dsp.arrays import FloatArray
from bench.dsp.mel import compute_band_powers
from bench.tasks.screening.phonation.pitch import HOP_SAMPLES

FLAT_TOP_LEVEL = 0.9999  # of the peak
SHOULDER_LEVEL = 0.95
MIN_CLIPPED_FRACTION = 5e-4  # of the samples
MIN_FRACTION_AT_PEAK = 2e-3
"""Light clipping cuts mostly single samples. Peak-normalised telephone recordings have up to 4e-4 at the peak."""
MIN_PLATEAU_FRACTION = 4e-3
MIN_PLATEAU_RATIO = 1.5
"""The ratio of the samples within 5 % of a level to those in the 20 % below. A sine wave's peak gives 1.2."""
MAX_PAUSE_POWER_RATIO = 10 ** (-30 / 10)  # of the voice's power
MAX_FLOOR_POWER_RATIO = 10 ** (-25 / 10)  # more lenient, since the voice contributes to the floor
FRAME_SAMPLES = 512
MARGIN_FRAMES = 10
MIN_PAUSE_FRAMES = 10
TELEPHONE_BINS = slice(19, 215)  # bins from 300 to 3350 Hz
BAND_COUNT = 7


def is_clipped(samples: FloatArray) -> bool:
    """Return whether [samples] is clipped at any level: more samples lie at an extreme than just under it."""
    for signed in (samples, -samples):
        peak = signed.max()
        top = signed > FLAT_TOP_LEVEL * peak
        flat_count = np.count_nonzero(top[1:] & top[:-1])
        top_count = np.count_nonzero(top)
        shoulder_count = np.count_nonzero(signed > SHOULDER_LEVEL * peak) - top_count
        if peak > 0 and flat_count > max(2, MIN_CLIPPED_FRACTION * len(signed), shoulder_count / 2):
            return True
        if (
            peak > 0
            and flat_count > 2
            and top_count > shoulder_count
            and top_count > MIN_FRACTION_AT_PEAK * len(signed)
        ):
            return True
    return False


def has_plateaus(samples: FloatArray) -> bool:
    """Return whether the peaks of [samples] are nearly flat, as clipping is after resampling or lossy coding."""
    centred = samples - samples.mean()
    for signed in (centred, -centred):
        ordered = np.sort(signed)
        levels = ordered[-1] * np.linspace(0.6, 1, 41)
        below, lower, upper = (np.searchsorted(ordered, levels * factor) for factor in (0.75, 0.95, 1.05))
        plateau = upper - lower
        is_top = (plateau > MIN_PLATEAU_FRACTION * len(signed)) & (len(signed) - upper < plateau / 2)
        if np.any(is_top & (plateau > MIN_PLATEAU_RATIO * (lower - below + 10))):
            return True
    return False


def is_noisy(signal: FloatArray, f0: FloatArray) -> bool:
    """Return whether the background of [samples] at pitch.RATE, with pitch `f0` [frames], is near the voice's level.

    The background is measured directly in a pause. Without one, only the floor under the spectral valleys distinguishes
    it from breathiness.
    """
    padded = np.pad(signal, (FRAME_SAMPLES // 2, FRAME_SAMPLES // 2 - 1))
    spectra = compute_band_powers(
        padded, np.hanning(FRAME_SAMPLES), hop=HOP_SAMPLES, bank=np.eye(FRAME_SAMPLES // 2 + 1)
    )
    powers = spectra.sum(axis=1)
    voiced = np.isfinite(f0)
    if not voiced.any():
        return bool(powers.any())
    voice_power = powers[voiced].mean()
    pauses = powers[~maximum_filter1d(voiced, 2 * MARGIN_FRAMES + 1)]
    if len(pauses) >= MIN_PAUSE_FRAMES and np.percentile(pauses, 25) > MAX_PAUSE_POWER_RATIO * voice_power:
        return True
    bands = spectra[voiced, TELEPHONE_BINS].reshape(voiced.sum(), BAND_COUNT, -1)
    # Noise's power in a bin is exponentially distributed, so its lower quartile gives its mean.
    floor = np.percentile(bands, 25, axis=(0, 2)).min() / np.log(4 / 3)
    return bool(floor * spectra.shape[1] > MAX_FLOOR_POWER_RATIO * voice_power)
