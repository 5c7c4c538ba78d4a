"""The nodes' signals on one time base, read by segment so that a long recording is never copied."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import scipy.fft
import soxr

from bench.dsp.arrays import FloatArray, IntArray

MARGIN_SAMPLES = 256  # absorbs the edge effects of resampling
FADE_SECONDS = 0.1


@dataclass(frozen=True)
class Clock:
    """The node's sample `offset + n * (1 + drift)` is simultaneous with the reference's sample n."""

    offset: float = 0
    drift: float = 0


@dataclass(frozen=True)
class Recording:
    audio: FloatArray
    """[mics, samples]"""
    rate: int
    nodes: tuple[IntArray, ...]
    """Each node's rows of `audio` that are in use."""
    clocks: tuple[Clock, ...]
    gain: float
    patches: tuple[tuple[int, FloatArray], ...] = ()
    """Each patch's start sample, and the values [mics in use, samples] that replace `audio` there."""

    @property
    def sample_count(self) -> int:
        return int(self.audio.shape[1])

    def read(self, start: int, stop: int) -> FloatArray:
        """Return the aligned samples [mics in use, stop - start], with zeros beyond the recording's ends."""
        pairs = zip(self.nodes, self.clocks, strict=True)
        aligned = np.concatenate(
            [self._read_aligned(rows, clock, start=start, length=stop - start) for rows, clock in pairs]
        )
        for patch_start, patch in self.patches:
            first, last = max(start, patch_start), min(stop, patch_start + patch.shape[1])
            if first < last:
                aligned[:, first - start : last - start] = patch[:, first - patch_start : last - patch_start]
        # A node that recorded beyond the reference's ends is zeroed there too.
        aligned[:, : max(-start, 0)] = aligned[:, max(self.sample_count - start, 0) :] = 0
        return aligned

    def read_segments(self, starts: Iterable[int], length: int) -> FloatArray:
        """Return the segments of `length` samples at `starts`, concatenated, and faded to avoid discontinuities."""
        ramp = np.minimum(np.arange(length), np.arange(length)[::-1]) / (FADE_SECONDS * self.rate)
        fade = (np.sin(np.pi / 2 * np.minimum(ramp, 1)) ** 2).astype(np.float32)
        return np.hstack([self.read(start, start + length) * fade for start in starts])

    def _read_aligned(self, rows: IntArray, clock: Clock, *, start: int, length: int) -> FloatArray:
        if not clock.drift:
            return self._read_padded(rows, start + round(clock.offset), length)
        first, fraction = divmod(clock.offset + (start - MARGIN_SAMPLES) * (1 + clock.drift), 1)
        fft_size = scipy.fft.next_fast_len(int(length * (1 + clock.drift)) + 2 * MARGIN_SAMPLES, real=True)
        spectra = scipy.fft.rfft(self._read_padded(rows, int(first), fft_size))
        spectra *= np.exp(2j * np.pi * fraction * np.fft.rfftfreq(fft_size)).astype(np.complex64)
        resampled: FloatArray = soxr.resample(scipy.fft.irfft(spectra, fft_size).T, 1 + clock.drift, 1).T
        return resampled[:, MARGIN_SAMPLES : MARGIN_SAMPLES + length]

    def _read_padded(self, rows: IntArray, start: int, length: int) -> FloatArray:
        padded = np.zeros((len(rows), length), np.float32)
        first, last = max(start, 0), min(start + length, self.sample_count)
        if first < last:
            padded[:, first - start : last - start] = self.audio[rows, first:last] * self.gain
        return padded
