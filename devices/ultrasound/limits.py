"""Size limits for captures, and the checks that enforce them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from devices.ultrasound.capture import CaptureError, Times

MAX_SIDE = 4096
MAX_FRAMES = 2_000_000
MAX_SECONDS = 4 * 3600
MAX_TEXT_BYTES = 256 << 20
BLOCK_BYTES = 4 << 20


def compute_frames_per_block(shape: tuple[int, int]) -> int:
    """Return the number of frames of `shape` that fit in BLOCK_BYTES, and at least 1."""
    return max(1, BLOCK_BYTES // (shape[0] * shape[1]))


def check_size(path: Path, frame_count: int, shape: tuple[int, int]) -> None:
    if not 0 < min(shape) <= max(shape) <= MAX_SIDE:
        raise CaptureError(f"{path} has images of {shape[1]} x {shape[0]}; expected 1 to {MAX_SIDE} pixels a side")
    if frame_count < 1:
        raise CaptureError(f"{path} has no frames")
    if frame_count > MAX_FRAMES:
        raise CaptureError(f"{path} has more than {MAX_FRAMES:,} frames; split it")


def check_times(path: Path, times: Times) -> None:
    if not (np.abs(times) <= MAX_SECONDS).all():
        raise CaptureError(f"{path} has frames more than {MAX_SECONDS // 3600} hours from its start; split it")
    if not (np.diff(times) > 0).all():
        raise CaptureError(f"the frame times in {path} are not strictly increasing")


def build_uniform_times(path: Path, frame_count: int, frame_rate: float | None) -> Times:
    """Return times [frames] in seconds at `frame_rate`, for a capture without timestamps."""
    if frame_rate is None:
        raise CaptureError(f"{path} has no frame timestamps; set 'frame_rate'")
    if not 0 < frame_rate < np.inf:
        raise CaptureError(f"the 'frame_rate' for {path} must be above 0, not {frame_rate}")
    return np.arange(frame_count) / frame_rate


def check_file(path: Path) -> int:
    """Return the size in bytes of a non-empty regular file. A pipe or a device is rejected: reading it may block."""
    with translate_read_errors(path, "a file"):
        size = path.stat().st_size
    if not path.is_file():
        raise CaptureError(f"{path} is not a file")
    if not size:
        raise CaptureError(f"{path} is empty")
    return size


@contextmanager
def translate_read_errors(path: Path, expected_kind: str, *library_errors: type[Exception]) -> Iterator[None]:
    """Convert OSError and `library_errors` to CaptureError. `expected_kind` completes "... is not", as in "a video"."""
    caught: tuple[type[Exception], ...] = (OSError, *library_errors)
    try:
        yield
    except caught as error:
        if isinstance(error, FileNotFoundError | PermissionError):
            raise CaptureError(f"cannot read {path}: {error.strerror}") from None
        reason = getattr(error, "strerror", "") or error
        raise CaptureError(f"{path} is corrupted, or is not {expected_kind}: {reason}") from None
