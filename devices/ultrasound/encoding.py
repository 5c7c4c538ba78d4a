"""Conversion between grey-level images and coded video, for files and live sources."""

from fractions import Fraction
from pathlib import Path
from typing import Literal, Self

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter
from numpy.typing import NDArray

from devices.ultrasound.capture import Pixels

_TIME_BASE = Fraction(1, 90000)
# The pixel formats whose range is 16 to 235 unless the stream declares otherwise.
_LIMITED_RANGE_FORMATS = ("yuv4", "yuva", "yuyv", "yvyu", "uyvy", "nv", "p0")


def convert_to_grey(frame: av.VideoFrame, reformatter: VideoReformatter) -> Pixels:
    """Return `frame` as grey levels [rows, columns], with black at 0 and white at 255 for any source range."""
    is_full_range = frame.color_range == ColorRange.JPEG or not frame.format.name.startswith(_LIMITED_RANGE_FORMATS)
    grey = reformatter.reformat(
        frame,
        format="gray",
        src_color_range=ColorRange.JPEG if is_full_range else ColorRange.MPEG,
        dst_color_range=ColorRange.JPEG,
        threads=1,
    )
    return np.asarray(grey.to_ndarray(), np.uint8)


class Encoder:
    """Writes full-range H.264 and lossless mono audio, each at the times given, in seconds."""

    def __init__(
        self,
        path: Path,
        container_format: Literal["mp4", "matroska"],
        *,
        shape: tuple[int, int],
        audio_rate: int | None,
        crf: int,
    ) -> None:
        # MP4 rounds the delay of the first frame to the movie's timescale, which is a millisecond unless set.
        options = (
            {"movie_timescale": "90000"}
            if container_format == "mp4"
            else {"cluster_time_limit": "500", "flush_packets": "1"}
        )
        self._container = av.open(f"file:{path}", "w", container_format, container_options=options)
        # The frame rate affects only the encoder's rate control.
        self._video = self._container.add_stream(
            "libx264", 60, {"crf": str(crf), "preset": "veryfast" if crf else "ultrafast", "bf": "0"}
        )
        self._video.height, self._video.width = shape
        # Few players support monochrome H.264, but 4:2:0 requires even dimensions.
        self._video.pix_fmt = "gray" if shape[0] % 2 or shape[1] % 2 else "yuv420p"
        self._video.time_base = self._video.codec_context.time_base = _TIME_BASE
        self._video.codec_context.color_range = ColorRange.JPEG
        self._video.codec_context.thread_count = 1
        self._audio = self._container.add_stream("flac", audio_rate, layout="mono") if audio_rate else None

    def add_image(self, time: float, image: Pixels) -> None:
        """Encode `image` [rows, columns] at `time` seconds."""
        if self._video.pix_fmt == "yuv420p":
            image = np.vstack([image, np.full_like(image[: len(image) // 2], 128)])
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), str(self._video.pix_fmt))
        frame.pts, frame.time_base, frame.color_range = round(time / _TIME_BASE), _TIME_BASE, ColorRange.JPEG
        for packet in self._video.encode(frame):
            self._container.mux(packet)

    def add_audio(self, time: float, samples: NDArray[np.float32]) -> None:
        """Encode `samples` [samples], with a full scale of 1, starting at `time` seconds."""
        assert self._audio is not None
        if len(samples):
            pcm = np.rint(samples * 32768).clip(-32768, 32767).astype(np.int16)
            frame = av.AudioFrame.from_ndarray(pcm[None], "s16", "mono")
            frame.sample_rate = rate = self._audio.rate
            frame.pts, frame.time_base = round(time * rate), Fraction(1, rate)
            self._container.mux(self._audio.encode(frame))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._container:
            self._container.mux(self._video.encode(None))
            if self._audio is not None:
                self._container.mux(self._audio.encode(None))
