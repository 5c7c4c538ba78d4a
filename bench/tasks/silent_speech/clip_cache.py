"""Decode and resize each capture once a run, for all of its folds, algorithms, points and workers."""

import hashlib
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import ArrayLike, NDArray

from bench.tasks.silent_speech.clip import Clip
from bench.tasks.silent_speech.sources import ClipSource, convert_capture_errors
from devices.ultrasound.standard import standardise
from lab.errors import UserError

RESERVED_DISK_BYTES = 500e6  # left free for the notebook


def build_cache_path(scratch: Path, *identity: object) -> Path:
    """Create `scratch` and return a path in it. The name is a hash of `identity`, so it leaks no label."""
    scratch.mkdir(parents=True, exist_ok=True)
    return scratch / hashlib.sha256(ascii(identity).encode()).hexdigest()[:32]


def load_or_compute(file: Path, compute: Callable[[], ArrayLike]) -> NDArray[Any]:
    """Return the array cached in `file`. The first worker calls `compute`, and the others wait for its lock."""
    if not file.exists():
        with FileLock(f"{file}.lock"):
            if not file.exists():
                _save_atomically(file, compute())
    return np.asarray(np.load(file))


def _save_atomically(file: Path, array: ArrayLike) -> None:
    np.save(temporary := f"{file}.draft.npy", array)
    Path(temporary).replace(file)


def load_clips(sources: Sequence[ClipSource], scratch: Path) -> list[Clip]:
    """Return a clip for each source, decoding those that are not yet in `scratch`."""
    files = [build_cache_path(scratch, s.origin, s.phantom, s.audio, s.frame_rate, s.view) for s in sources]
    missing = [
        (source, file) for source, file in zip(sources, files, strict=True) if not _get_times_path(file).exists()
    ]
    required_bytes = sum(source.frame_count * source.view.size[0] * source.view.size[1] for source, _ in missing)
    if required_bytes and required_bytes + RESERVED_DISK_BYTES > (free_bytes := shutil.disk_usage(scratch).free):
        raise UserError(
            f"the resized frames need {required_bytes / 1e9:.1f} GB in {scratch}, and {free_bytes / 1e9:.1f} GB "
            "are free; free disk space, or reduce 'captures.size'"
        )
    # The first pass skips locked clips, so that workers divide the decoding. The second pass waits for those.
    for timeout in (0, -1):
        for source, file in missing:
            try:
                with FileLock(file.with_suffix(".lock"), timeout=timeout):
                    if not _get_times_path(file).exists():
                        _write_clip(source, file)
            except Timeout:
                continue
    return [
        Clip(
            subject=source.subject,
            session=source.session,
            times=np.load(_get_times_path(file)),
            shape=source.view.size,
            file=file,
        )
        for source, file in zip(sources, files, strict=True)
    ]


def _get_times_path(file: Path) -> Path:
    return file.with_suffix(".npy")


def _write_clip(source: ClipSource, file: Path) -> None:
    """Write the frames to `file`, and then the times file, whose existence marks the clip as complete."""
    times = []
    with convert_capture_errors(), file.open("wb") as pixels:
        for block_times, block in standardise(source.open(), source.view):
            pixels.write(np.ascontiguousarray(block).data)
            times.append(block_times)
    _save_atomically(_get_times_path(file), np.concatenate(times))
