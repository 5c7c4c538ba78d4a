"""Noise generation, and scaling to a target SNR."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np
import scipy.fft

from bench.acoustics.diffuse import make_diffuse
from bench.corpus.audio import read_mono
from bench.dsp.arrays import FloatArray
from bench.scenario.scene_schema import Noise
from lab.errors import UserError

PINK_CORNER_HZ = 50.0  # flat below this, or inaudible low frequencies would hold most of the noise power


@lru_cache(maxsize=4)
def _read_recording(path: Path, rate: int, mtime_ns: int) -> FloatArray:
    """Return the file as mono [samples]. `mtime_ns` only invalidates the cache."""
    return read_mono(path, rate)


def compute_rms(signal: FloatArray) -> float:
    """Return the root mean square of all of `signal`, accumulated in double precision."""
    return float(np.sqrt(np.mean(np.square(signal, dtype=np.float64))))


def compute_snr_gain(noise: Noise, signal: FloatArray, speech: FloatArray) -> float:
    """Return the gain that puts `signal` [samples] `noise.snr` dB below `speech` [samples]."""
    if not signal.any():
        raise UserError(f"the noise from {noise.path} is silent in this segment, so it cannot be scaled to 'snr'")
    return float(compute_rms(speech) / compute_rms(signal) / 10 ** (noise.snr / 20))


def scale_to_snr(noise: Noise, signal: FloatArray, speech: FloatArray) -> FloatArray:
    """Return `signal` [mics, samples], scaled so that its first row is `noise.snr` dB below `speech` [samples]."""
    return signal * compute_snr_gain(noise, signal[0], speech)


def draw_noise(noise: Noise, positions: FloatArray, samples: int, rate: int, rng: np.random.Generator) -> FloatArray:
    """Return unscaled noise [n, samples] at `positions` [n, 3]. Rows are independent unless the noise is diffuse."""
    return np.array(list(generate_noise_rows(noise, positions, samples=samples, rate=rate, rng=rng)))


def generate_noise_rows(
    noise: Noise, positions: FloatArray, samples: int, rate: int, rng: np.random.Generator
) -> Iterator[FloatArray]:
    """Yield the rows [samples] of `draw_noise`. They are generated lazily unless the noise is diffuse."""
    if noise.path:
        recording = _read_recording(noise.path, rate, noise.path.stat().st_mtime_ns)
        # Each position gets a different segment of the looped recording.
        for start in rng.integers(len(recording)) + np.arange(len(positions)) * len(recording) // len(positions):
            yield recording[(start + np.arange(samples)) % len(recording)]
    elif noise.kind == "diffuse":
        yield from make_diffuse(rng.standard_normal((len(positions), samples), np.float32), positions, rate)
    elif noise.kind == "pink":
        slope = np.maximum(np.fft.rfftfreq(samples, 1 / rate), PINK_CORNER_HZ).astype(np.float32) ** -0.5
        for _ in positions:
            yield scipy.fft.irfft(scipy.fft.rfft(rng.standard_normal(samples, np.float32)) * slope, samples)
    else:
        yield from (rng.standard_normal(samples, np.float32) for _ in positions)
