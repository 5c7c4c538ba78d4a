"""Records takes from a frame grabber or a network stream."""

import contextlib
import queue
import re
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Self, TypeAlias

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from devices.errors import DeviceError
from devices.ultrasound.capture import Pixels, Times
from devices.ultrasound.encoding import Encoder, convert_to_grey
from devices.ultrasound.limits import MAX_SECONDS, MAX_SIDE

_MAX_QUEUE_BYTES = 512 << 20
# Audio can arrive this long after the corresponding images.
_MAX_AUDIO_LAG_S = 1.0
# Matroska timestamps have a resolution of 1 ms, and must differ between frames.
_MIN_FRAME_INTERVAL_S = 0.0011


@dataclass(frozen=True)
class _ImageItem:
    time: float
    pixels: Pixels


@dataclass(frozen=True)
class _AudioItem:
    time: float
    values: NDArray[np.float32]


_ItemQueue: TypeAlias = queue.Queue[_ImageItem | _AudioItem]


def count_dropped_frames(times: Times) -> int:
    """Return the number of frames missing from `times`, in units of the median interval.

    A late frame that is followed by an equally short interval is not counted.
    """
    intervals = np.diff(times)
    return max(0, int((np.rint(intervals / np.median(intervals)) - 1).sum())) if len(intervals) else 0


class FrameGrabber:
    """Reads the source continuously while open, so that a take starts with the current frame and not a buffered one."""

    suffix = ".mkv"
    columns = ("dropped_frames",)

    def __init__(
        self,
        source: str,
        input_format: str | None = None,
        options: Mapping[str, str] | None = None,
        timeout: float = 10,
    ) -> None:
        self._name = re.sub(r"(?<=://)[^/]*@", "", source)
        self._timeout = timeout
        self._timeout_message = f"sent no image for {timeout:g} s"
        self._thread = threading.Thread(
            target=self._read_source, args=(source, input_format, dict(options or {})), daemon=True
        )
        self._ready = threading.Event()
        self._closing = threading.Event()
        self._items: _ItemQueue | None = None
        self._failure: str | None = None
        self._shape = (0, 0)
        self._rate: int | None = None
        # The last image's timestamp on the source's clock, and its arrival time on the host's.
        self._last_timestamp = self._last_arrival = 0.0

    def __enter__(self) -> Self:
        self._thread.start()
        # FFmpeg's timeout does not interrupt a blocking driver.
        if not self._ready.wait(self._timeout + 1):
            self._failure = self._timeout_message
        if self._failure:
            self._closing.set()
            raise DeviceError(f"{self._name} {self._failure}")
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join(1)

    def record_take(self, path: Path, seconds: float | None, stop: threading.Event) -> dict[str, int]:
        """Record losslessly for `seconds` on the source's clock, or until `stop`. Return a value for each column.

        If the source fails, the file contains the frames received until then.
        """
        items: _ItemQueue = queue.Queue(_MAX_QUEUE_BYTES // (self._shape[0] * self._shape[1]))
        self._items = items
        try:
            first = self._get_next_item(items)
            while isinstance(first, _AudioItem):
                first = self._get_next_item(items)
            with Encoder(path, "matroska", shape=self._shape, audio_rate=self._rate, crf=0) as encoder:
                times = self._write_take(encoder, items, first=first, end=seconds or MAX_SECONDS, stop=stop)
        except av.FFmpegError as error:
            raise DeviceError(f"cannot write {path}: {error.strerror}") from None
        finally:
            self._items = None
        return {"dropped_frames": count_dropped_frames(np.array(times))}

    def _write_take(
        self, encoder: Encoder, items: _ItemQueue, first: _ImageItem, end: float, stop: threading.Event
    ) -> list[float]:
        """Encode the queued items until `end` seconds after `first`, and return the times of the encoded images."""
        encoder.add_image(0, first.pixels)
        times = [0.0]
        video_time = audio_time = 0.0
        stopped = False
        while video_time < end or (self._rate and audio_time < end and video_time < end + _MAX_AUDIO_LAG_S):
            if stop.is_set() and not stopped:
                # The items that are already queued precede the stop, so they are still written.
                end = min(end, self._last_timestamp - first.time)
                stopped = True
                continue
            item = self._get_next_item(items)
            time = item.time - first.time
            if isinstance(item, _ImageItem):
                if time < video_time - 1:
                    raise DeviceError(f"the clock of {self._name} went back by {video_time - time:.1f} s")
                video_time = time
                if times[-1] + _MIN_FRAME_INTERVAL_S <= time < end:
                    encoder.add_image(time, item.pixels)
                    times.append(time)
            elif self._rate and time < end:
                skip_count = max(0, round(-time * self._rate))
                encoder.add_audio(time + skip_count / self._rate, item.values[skip_count:])
                audio_time = time + len(item.values) / self._rate
            else:
                audio_time = time
        return times

    def _get_next_item(self, items: _ItemQueue) -> _ImageItem | _AudioItem:
        while True:
            # Only images reset the timeout: a grabber with its video cable unplugged still sends audio.
            if monotonic() - self._last_arrival > self._timeout and items.empty():
                raise DeviceError(f"{self._name} {self._failure or self._timeout_message}")
            try:
                return items.get(timeout=0.05)
            except queue.Empty:
                if self._failure and items.empty():
                    raise DeviceError(f"{self._name} {self._failure}") from None

    def _read_source(self, source: str, input_format: str | None, options: dict[str, str]) -> None:
        try:
            options = {"analyzeduration": "1000000", **options}
            with av.open(
                source, format=input_format, container_options=options, timeout=self._timeout, metadata_errors="ignore"
            ) as container:
                self._failure = self._forward_frames(container)
        except av.error.ExitError:
            self._failure = self._timeout_message
        except (av.FFmpegError, OSError, ValueError) as error:
            self._failure = f"cannot be read: {getattr(error, 'strerror', error)}"
        finally:
            self._failure = self._failure or "cannot be decoded"
            self._ready.set()

    def _forward_frames(self, container: InputContainer) -> str:
        """Decode `container` into the current take's queue, and return the reason why decoding ended."""
        if not container.streams.video:
            return "has no video"
        audio_streams = container.streams.audio[:1]
        self._rate = (audio_streams[0].rate or None) if audio_streams else None
        reformatter, resampler = VideoReformatter(), av.AudioResampler("fltp", rate=self._rate)
        for packet in container.demux([container.streams.video[0], *audio_streams]):
            if self._closing.is_set():
                break
            # An undecodable packet or a full queue leaves a gap, which counts as dropped frames.
            with contextlib.suppress(av.InvalidDataError, queue.Full):
                for frame in packet.decode():
                    items = self._items
                    if isinstance(frame, av.VideoFrame):
                        if problem := self._register_frame(frame):
                            return problem
                        if items:
                            items.put_nowait(_ImageItem(frame.time, convert_to_grey(frame, reformatter).copy()))
                    elif items and isinstance(frame, av.AudioFrame) and frame.time is not None:
                        for chunk in resampler.resample(frame):
                            items.put_nowait(_AudioItem(frame.time, chunk.to_ndarray().mean(axis=0, dtype=np.float32)))
        return "has ended"

    def _register_frame(self, frame: av.VideoFrame) -> str | None:
        """Record the shape and time of a valid frame and return None, or return why the frame is invalid."""
        shape = (frame.height, frame.width)
        if frame.pts is None:
            return "sends images without timestamps"
        if max(shape) > MAX_SIDE:
            return f"sends images of {frame.width} x {frame.height}; the maximum is {MAX_SIDE} pixels a side"
        if self._ready.is_set() and shape != self._shape:
            return "changed its image size"
        self._shape = shape
        self._last_timestamp = frame.time
        self._last_arrival = monotonic()
        self._ready.set()
        return None
