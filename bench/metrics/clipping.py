"""Detection of samples that have been clipped, or that a converter would clip."""

import numpy as np

from bench.dsp.arrays import FloatArray

PLATEAU_RATIO = 0.99
"""Samples above this fraction of the peak are at the ceiling. The margin covers dither and rounding."""
SHOULDER_RATIO = 0.9
MIN_PLATEAU_SAMPLES = 8
FULL_SCALE = 1.001
"""With a margin for dither and rounding."""


def measure_clipping(signal: FloatArray, input_peak: float) -> float:
    """Return the fraction of `signal` [samples] that lies on a flat ceiling at any level, or beyond full scale.

    Full scale is 1. If `input_peak`, the largest magnitude in the processor's input, is beyond that, it is twice that.
    """
    full_scale = FULL_SCALE if input_peak <= FULL_SCALE else 2 * input_peak
    clipped_count = _count_clipped(signal, full_scale) + _count_clipped(-signal, full_scale)
    return clipped_count / len(signal)


def _count_clipped(signal: FloatArray, full_scale: float) -> int:
    """Return the number of clipped samples on the positive side."""
    peak = float(signal.max())
    if peak <= 0:
        return 0
    overflow_count = int(np.count_nonzero(signal > full_scale))
    plateau_count = int(np.count_nonzero(signal >= PLATEAU_RATIO * peak))
    shoulder_count = int(np.count_nonzero(signal >= SHOULDER_RATIO * peak)) - plateau_count
    # Unclipped speech has far fewer samples on the plateau than on the shoulder, and a sine has 0.46 times as many.
    excess_count = plateau_count - max(MIN_PLATEAU_SAMPLES, round(0.6 * shoulder_count))
    # The count rises gradually from that threshold, so that dither cannot switch a whole plateau on or off.
    return max(min(plateau_count, 2 * excess_count), overflow_count)
