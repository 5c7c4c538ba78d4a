"""The interface of an ultrasound recording, independent of its file format."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Pixels: TypeAlias = NDArray[np.uint8]
Times: TypeAlias = NDArray[np.float64]


class CaptureError(Exception):
    """A capture or label file is missing, empty or corrupted. The message names the file and the cause."""


@dataclass(frozen=True)
class AudioTrack:
    samples: NDArray[np.float32]
    """[samples], mono, with a full scale of 1. The first is at time 0."""
    rate: int


# The class and field names enter stored fingerprints through `repr`.
@dataclass(frozen=True)
class Segment:
    """A labelled interval, in seconds on the audio clock."""

    start: float
    end: float
    label: str


class Capture(ABC):
    """An ultrasound recording. Constructing one reads its metadata; images are decoded by `read_frames`."""

    times: Times
    """[frames], strictly increasing, in seconds on the audio clock."""
    shape: tuple[int, int]
    """Rows and columns."""
    prompt: str | None = None
    clinical = False
    """Whether a patient's name may be burned into the images."""

    @abstractmethod
    def read_frames(self) -> Iterator[Pixels]:
        """Yield grey-level images [frames, rows, columns] in display geometry, a few megabytes at a time."""

    def read_audio(self) -> AudioTrack | None:
        """Return the recording's audio, or None if it has none."""
        return None
