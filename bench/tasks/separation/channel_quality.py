"""Detection of silent, faint and clipping microphones."""

from dataclasses import dataclass

import numpy as np

from bench.dsp.arrays import FloatArray, IntArray

CHUNK_SECONDS = 0.5
MIN_POWER_RATIO = 1e-3  # relative to the median microphone
MAX_CLIPPED_FRACTION = 1e-3


@dataclass(frozen=True)
class ChannelQuality:
    live: IntArray
    """The indices of the microphones that have a signal throughout."""
    usable: IntArray
    """The live microphones that do not clip, or all live ones if too few would remain."""
    clipping: IntArray
    peak: float
    """The maximum magnitude over the live microphones."""


def assess_channels(audio: FloatArray, rate: int, talker_count: int) -> ChannelQuality:
    """Classify the channels of `audio` [mics, samples], one at a time so that no large array is copied."""
    chunk_count = max(1, int(audio.shape[1] / (CHUNK_SECONDS * rate)))
    chunk_starts = np.arange(chunk_count) * (audio.shape[1] // chunk_count)
    statistics = []
    for signal in audio:
        maxima, minima = np.maximum.reduceat(signal, chunk_starts), np.minimum.reduceat(signal, chunk_starts)
        high, low = float(maxima.max()), float(minima.min())
        margin = 1e-4 * (high - low)
        clipped_count = np.count_nonzero((signal >= high - margin) | (signal <= low + margin))
        statistics.append((np.count_nonzero(maxima > minima), signal.var(dtype=float), clipped_count, max(high, -low)))
    active_chunk_counts, powers, clipped_counts, peaks = np.array(statistics).T
    if not active_chunk_counts.any():
        return ChannelQuality(live=np.arange(0), usable=np.arange(0), clipping=np.arange(0), peak=0)
    # One silent chunk is tolerated, since a node may start late.
    is_live = active_chunk_counts >= max(1, active_chunk_counts.max() - 1)
    is_live &= powers >= MIN_POWER_RATIO * np.median(powers[is_live])
    is_clean = is_live & (clipped_counts <= 4 + MAX_CLIPPED_FRACTION * audio.shape[1])
    has_enough_clean = is_clean.sum() >= max(talker_count + 1, is_live.sum() / 3)
    return ChannelQuality(
        live=np.flatnonzero(is_live),
        usable=np.flatnonzero(is_clean if has_enough_clean else is_live),
        clipping=np.flatnonzero(is_live & ~is_clean),
        peak=float(peaks[is_live].max()),
    )
