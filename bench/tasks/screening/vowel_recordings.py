"""One recording of a vowel, on disk or synthetic, and its recording conditions."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import soxr

from bench.corpus.audio import read_mono
from bench.dsp.arrays import FloatArray
from bench.tasks.screening.io_types import Voice
from bench.tasks.screening.synthetic import VowelSpec
from lab.errors import UserError

MIN_DURATION_S = 0.25
MAX_DURATION_S = 120
MIN_LEVEL_DBFS = -80  # three quantisation steps at 16 bits


@dataclass(frozen=True)
class VowelRecording:
    name: str
    origin: Path | VowelSpec
    rate: int
    """The native sample rate, in Hz."""
    vowel: str = ""

    @property
    def file_type(self) -> str:
        return f"{self.rate} Hz {self.origin.suffix.lower() if isinstance(self.origin, Path) else 'synthetic'}"

    def read(self, rate: int) -> FloatArray:
        """Return [samples] at `rate`. Raises UserError if the recording is too short, too long or silent."""
        if isinstance(self.origin, VowelSpec):
            samples = np.asarray(soxr.resample(self.origin.synthesise_samples(), self.rate, rate))
        else:
            samples = read_mono(self.origin, rate, seconds=MAX_DURATION_S + 1)
        if not MIN_DURATION_S * rate <= len(samples) <= MAX_DURATION_S * rate:
            problem = "short" if len(samples) < rate else "long"
            expected = f"a vowel must last from {MIN_DURATION_S} to {MAX_DURATION_S} seconds"
            raise UserError(f"{self.name} is too {problem}: {expected}")
        if samples.std() < 10 ** (MIN_LEVEL_DBFS / 20):
            raise UserError(f"{self.name} is silent: the mean of its channels is under {MIN_LEVEL_DBFS} dBFS")
        return samples


@lru_cache(maxsize=1)
def load_voices(people: tuple[tuple[VowelRecording, ...], ...], rate: int) -> list[list[Voice]]:
    """Return each person's recordings at `rate`.

    Each worker caches one corpus, whatever its size. A worker lives for one run, so the cache is never stale.
    """
    return [[build_voice(take.read(rate), rate, take.vowel) for take in takes] for takes in people]


def build_voice(samples: FloatArray, rate: int, vowel: str = "") -> Voice:
    samples = np.ascontiguousarray(samples, np.float32)
    samples.flags.writeable = False
    return Voice(samples, rate, vowel)


def measure_conditions(samples: FloatArray, rate: int) -> dict[str, float]:
    """Return the duration in seconds, and the level and noise floor (5th percentile of 20 ms frames) in dBFS."""
    frame_samples = rate // 50
    powers = (
        samples[: len(samples) // frame_samples * frame_samples].reshape(-1, frame_samples).var(axis=1, dtype=float)
    )
    level, floor = 10 * np.log10(np.array([powers.mean(), np.quantile(powers, 0.05)]) + 1e-12)
    return {"duration": len(samples) / rate, "level": level, "noise floor": floor}
