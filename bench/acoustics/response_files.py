"""Files of measured responses: WAV or FLAC with one channel per microphone, directories of those, and SOFA."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from bench.corpus.audio import read_audio_info
from bench.corpus.multichannel_audio import count_channels, read_audio_into
from bench.corpus.subjects import get_natural_sort_key
from bench.dsp.arrays import FloatArray
from bench.scenario.errors import error_context
from bench.scenario.scene_schema import Measurement
from lab.errors import UserError

MAX_RESPONSE_SECONDS = 30
MAX_SOFA_SAMPLES = 200_000_000


@dataclass(frozen=True)
class MeasuredSource:
    """One loudspeaker position, and the file that holds its responses."""

    name: str
    path: Path
    row: int | None
    """The row of `Data.IR` in a SOFA file; None for an audio file."""
    channels: int
    at: tuple[float, ...] | None


def list_sources(measurements: Sequence[Measurement]) -> list[MeasuredSource]:
    """Return the sources of all `measurements`, reading only file headers.

    Raises ScenarioError if a file is invalid, channel counts differ or two sources share a position.
    """
    sources: list[MeasuredSource] = []
    for index, measurement in enumerate(measurements):
        with error_context(index):
            sources += list_path_sources(measurement.path, measurement.at)
            if mismatched := [source for source in sources if source.channels != sources[0].channels]:
                first = sources[0]
                raise UserError(
                    f"{mismatched[0].path} has {mismatched[0].channels} channels, but {first.path} has {first.channels}"
                )
            positions = [source.at for source in sources if source.at]
            if len(set(positions)) < len(positions):
                raise UserError(f"{measurement.path} has a source at the same position as another")
    return sources


def read_sources(sources: Sequence[MeasuredSource]) -> Iterator[tuple[FloatArray, int]]:
    """Yield each source's responses [channels, samples] and their sample rate."""
    for source in sources:
        if source.row is None:
            seconds, rate = read_audio_info(source.path)
            responses = read_audio_into(
                np.zeros((source.channels, round(seconds * rate)), np.float32), source.path, rate
            )
        else:
            responses, rate = _read_sofa(source.path, source.row)
        if not np.ptp(responses, axis=1).any():
            raise UserError(f"the responses of '{source.name}' in {source.path} are silent")
        yield responses, rate


@lru_cache(maxsize=256)
def _read_header(path: Path, mtime_ns: int) -> tuple[float, int]:
    """Return the duration in seconds and the channel count. `mtime_ns` only invalidates the cache."""
    return read_audio_info(path)[0], count_channels(path)


def list_path_sources(path: Path, at: tuple[float, ...] | None = None) -> list[MeasuredSource]:
    """Return the sources in a file or directory. `at` is the source position of a single audio file."""
    if at and (path.is_dir() or path.suffix.lower() == ".sofa"):
        raise UserError(f"'at' applies to a single audio file, but {path} may hold several sources; remove 'at'")
    if path.is_dir():
        files = [
            file
            for file in path.iterdir()
            if file.suffix.lower() in (".wav", ".flac") and not file.name.startswith(".")
        ]
        if not files:
            raise UserError(f"there are no WAV or FLAC files in {path}")
        return [
            source
            for file in sorted(files, key=lambda file: get_natural_sort_key(file.name))
            for source in list_path_sources(file)
        ]
    if not path.is_file():
        raise UserError(f"there is no file {path}")
    if path.suffix.lower() == ".sofa":
        return list(_list_sofa_sources(path, path.stat().st_mtime_ns))
    seconds, channels = _read_header(path, path.stat().st_mtime_ns)
    _validate_duration(path, seconds)
    return [MeasuredSource(path.stem, path, None, channels, at)]


def _validate_duration(path: Path, seconds: float) -> None:
    if seconds > MAX_RESPONSE_SECONDS:
        raise UserError(f"{path} lasts {seconds:.0f} s; the maximum for a response is {MAX_RESPONSE_SECONDS} s")


@contextmanager
def _open_sofa(path: Path) -> Iterator[Any]:
    """Open a SOFA file, and convert errors raised while it is read to UserError."""
    import h5py  # type: ignore[import-untyped, unused-ignore]

    try:
        with h5py.File(path) as file:
            yield file
    except (OSError, LookupError, ValueError, TypeError, AttributeError) as error:
        raise UserError(f"cannot read {path}: damaged, or not a SOFA file of impulse responses ({error})") from None


@lru_cache(maxsize=16)
def _list_sofa_sources(path: Path, mtime_ns: int) -> list[MeasuredSource]:
    """Validate a SOFA header and return one source per row. `mtime_ns` only invalidates the cache."""
    with _open_sofa(path) as file:
        shape = file["Data.IR"].shape
        if len(shape) != 3 or not 0 < np.prod(shape) <= MAX_SOFA_SAMPLES:
            expected = f"[sources, receivers, samples], with at most {MAX_SOFA_SAMPLES:,} values"
            raise UserError(f"{path}: Data.IR should be {expected}, not {list(shape)}")
        if not 1000 <= (rate := _read_sofa_rate(file)) <= 1_000_000:
            raise UserError(f"{path}: Data.SamplingRate is {rate}; expected 1,000 to 1,000,000 Hz")
        _validate_duration(path, shape[2] / rate)
        for key in ("ListenerPosition", "ListenerView"):
            if key in file and np.ptp(np.atleast_2d(file[key]), axis=0).max() > 1e-6:
                raise UserError(f"{path}: {key} changes between measurements; the microphones must be stationary")
        positions = np.broadcast_to(np.array(file["SourcePosition"], float), (shape[0], 3))
        if np.asarray(file["SourcePosition"].attrs["Type"], "S").item().lower() == b"spherical":
            azimuth, elevation = np.radians(positions.T[:2])
            radius = positions[:, 2:]
            horizontal = np.cos(elevation)
            positions = radius * np.column_stack(
                [horizontal * np.cos(azimuth), horizontal * np.sin(azimuth), np.sin(elevation)]
            )
    if not np.isfinite(positions).all():
        raise UserError(f"{path}: SourcePosition holds NaN or infinite values")
    rounded = positions.round(4).tolist()
    return [MeasuredSource(f"{path.stem}:{row + 1}", path, row, shape[1], tuple(at)) for row, at in enumerate(rounded)]


def _read_sofa_rate(file: Any) -> int:
    return round(float(np.ravel(file["Data.SamplingRate"])[0]))


def _read_sofa(path: Path, row: int) -> tuple[FloatArray, int]:
    """Return one source's responses [receivers, samples], with `Data.Delay` applied, and the sample rate."""
    with _open_sofa(path) as file:
        responses = np.array(file["Data.IR"][row], np.float32)
        rate = _read_sofa_rate(file)
        delays = np.broadcast_to(np.array(file.get("Data.Delay", 0), float), file["Data.IR"].shape[:2])[row]
    if not (np.isfinite(responses).all() and 0 <= delays.min() <= delays.max() <= rate):
        raise UserError(f"{path}: Data.IR holds NaN or infinite values, or Data.Delay is outside 0 to {rate} samples")
    lags = delays.round().astype(int)
    return np.array(
        [np.pad(response, (lag, lags.max() - lag)) for response, lag in zip(responses, lags, strict=True)]
    ), rate
