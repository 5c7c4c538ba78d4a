"""A node's impairments: band limits, clock error and dead microphones."""

import numpy as np
from scipy.signal import butter, sosfilt

from bench.acoustics.clock_resampling import resample_to_clock
from bench.dsp.arrays import FloatArray
from bench.scenario.scene_schema import Node

BAND_FILTER_ORDER = 4


def apply_band_and_clock(node: Node, audio: FloatArray, rate: int, samples: int, looped: bool = False) -> FloatArray:
    """Return `audio` [mics, at least `samples`] as [mics, samples], after the node's `band` and `clock`.

    This is linear, so it can be applied to each component of a mixture separately.
    """
    if node.band:
        low, high = node.band
        for edge, kind in ((low, "highpass"), (high, "lowpass")):
            if 0 < edge < rate / 2:
                audio = sosfilt(butter(BAND_FILTER_ORDER, edge, kind, fs=rate, output="sos"), audio).astype(np.float32)
    if node.clock and (node.clock.ppm or node.clock.offset):
        return resample_to_clock(audio, node.clock.ppm, node.clock.offset * rate, samples, looped)
    return audio[:, :samples]


def build_live_mic_mask(node: Node, mics: range) -> FloatArray:
    """Return a mask [mics, 1] for the node's microphone indices `mics`: 0 if dead or lost, otherwise 1."""
    return np.array([[not node.lost and mic not in node.dead] for mic in mics], np.float32)
