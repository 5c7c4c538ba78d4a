"""A decoded capture in a scratch file: cropped, resized and without duplicate frames."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.dsp.arrays import FloatArray, IntArray
from devices.ultrasound.capture import Pixels, Times

FEATURE_RATE_HZ = 100
BLOCK_FRAMES = 64


@dataclass(frozen=True)
class Clip:
    subject: str
    session: str
    times: Times
    """The capture time of each frame, in seconds on the audio clock."""
    shape: tuple[int, int]
    file: Path

    @property
    def feature_times(self) -> Times:
        """The time of each feature frame at 100 Hz, in seconds."""
        first, last = float(self.times[0]), float(self.times[-1])
        return first + np.arange(int((last - first) * FEATURE_RATE_HZ + 1e-6) + 1, dtype=np.float64) / FEATURE_RATE_HZ

    def frames(self) -> Iterator[Pixels]:
        """Yield the captured frames in blocks [frames, rows, columns]."""
        with self.file.open("rb") as file:
            while len(block := np.fromfile(file, np.uint8, BLOCK_FRAMES * self.shape[0] * self.shape[1])):
                yield block.reshape(-1, *self.shape)

    def read_frames(self, indices: IntArray) -> Pixels:
        """Return the captured frames at `indices`, as [frames, rows, columns]."""
        frames = np.empty((len(indices), *self.shape), np.uint8)
        with self.file.open("rb", buffering=0) as file:
            for index, frame in zip(indices.tolist(), frames, strict=True):
                file.seek(index * frame.size)
                file.readinto(frame.data)
        return frames

    def features(self, extract: Callable[[Pixels], FloatArray]) -> FloatArray:
        """Apply `extract` to each block, and return its rows interpolated to [frames at 100 Hz, dims].

        For a linear `extract`, this equals interpolating the images first.
        """
        return interpolate_rows(
            np.concatenate([extract(block) for block in self.frames()]), self.times, self.feature_times
        )


def interpolate_rows(values: FloatArray, times: Times, target_times: Times) -> FloatArray:
    """Interpolate `values` [times, dims] linearly, and return float32 [target times, dims]."""
    positions = np.interp(target_times, times, np.arange(len(times)))
    lower = positions.astype(int)
    fraction = (positions - lower).astype(np.float32)[:, None]
    return np.asarray(
        values[lower] * (1 - fraction) + values[np.minimum(lower + 1, len(times) - 1)] * fraction, np.float32
    )
