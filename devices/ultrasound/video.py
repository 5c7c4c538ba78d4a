"""Reads video files with their stored timestamps, and writes them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain, islice, tee
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from devices.ultrasound.capture import AudioTrack, Capture, CaptureError, Pixels
from devices.ultrasound.encoding import Encoder, convert_to_grey
from devices.ultrasound.limits import (
    MAX_FRAMES,
    MAX_SECONDS,
    check_file,
    check_size,
    compute_frames_per_block,
    translate_read_errors,
)

# FFmpeg also reads playlists and scripts, which can refer to other files and hosts.
_LOCAL_FILE_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,avi,matroska,mpegts,mpeg,asf,flv,nut,ogg,dv,mxf,yuv4mpegpipe",
}
_DURATION_TOLERANCE_S = 0.5  # a complete file may be this much shorter than its header declares


class VideoCapture(Capture):
    def __init__(self, path: Path) -> None:
        byte_count = check_file(path)
        self._path = path
        with self._open_container() as container:
            if not container.streams.video:
                raise CaptureError(f"{path} contains no video")
            stream = container.streams.video[0]
            if stream.codec_context is None:
                raise CaptureError(f"{path} is in a codec that FFmpeg cannot decode")
            check_size(path, 1, (stream.height, stream.width))
            packets = _iterate_packets(container)
            self._matrix = None
            if container.format.name.startswith(("mov", "matroska")):
                packets, first = tee(packets)
                self._matrix = _read_display_matrix(_decode_packets(container, first))
                del first  # otherwise tee() buffers every packet
            timestamps = (_get_timestamp(container, packet) for packet in packets if not packet.is_discard)
            sorted_timestamps = np.sort(np.fromiter(islice(timestamps, MAX_FRAMES + 1), np.int64))
            check_size(path, len(sorted_timestamps), (stream.height, stream.width))
            if self._is_truncated(container, int(sorted_timestamps[-1]), byte_count):
                raise CaptureError(f"{path} is truncated: its header declares more frames than it contains")
            is_transposed = self._matrix is not None and abs(self._matrix[1]) > abs(self._matrix[0])
            self._stored_shape = (stream.height, stream.width)
            self.shape = (stream.width, stream.height) if is_transposed else self._stored_shape
            self._origin_s = _get_time_origin(container)
            self.times = sorted_timestamps * float(stream.time_base or 0) - self._origin_s

    def read_frames(self) -> Iterator[Pixels]:
        frames_per_block = compute_frames_per_block(self.shape)
        decoded_count = 0
        with self._open_container() as container:
            frames = _decode_packets(container, _iterate_packets(container))
            reformatter = VideoReformatter()
            while decoded_count < len(self.times):
                block = np.empty(
                    (min(frames_per_block, len(self.times) - decoded_count), *self._stored_shape), np.uint8
                )
                for image in block:
                    if (frame := next(frames, None)) is None:
                        raise CaptureError(
                            f"{self._path} is corrupted: {decoded_count} of its {len(self.times)} frames decode"
                        )
                    if (frame.height, frame.width) != self._stored_shape:
                        raise CaptureError(f"{self._path} changes its image size at {self.times[decoded_count]:.2f} s")
                    image[:] = convert_to_grey(frame, reformatter)
                    decoded_count += 1
                yield block if self._matrix is None else _apply_display_matrix(block, self._matrix)

    def read_audio(self) -> AudioTrack | None:
        with self._open_container() as container:
            if not container.streams.audio:
                return None
            if container.streams.audio[0].codec_context is None:
                raise CaptureError(f"the audio of {self._path} is in a codec that FFmpeg cannot decode")
            rate = container.streams.audio[0].rate
            resampler = av.AudioResampler("fltp", rate=rate)
            chunks = []
            sample_count = 0
            for frame in container.decode(audio=0):
                # Timestamps are often rounded to 1 ms; a gap of over 10 ms is lost audio.
                gap = 0 if frame.time is None else round((frame.time - self._origin_s) * rate) - sample_count
                if sample_count + gap > MAX_SECONDS * rate:
                    raise CaptureError(f"{self._path} lasts more than {MAX_SECONDS // 3600} hours; split it")
                if gap > 0.01 * rate:
                    chunks.append(np.zeros(gap, np.float32))
                    sample_count += gap
                for chunk in resampler.resample(frame):
                    chunks.append(chunk.to_ndarray().mean(axis=0, dtype=np.float32))
                    sample_count += chunk.samples
        return AudioTrack(np.concatenate(chunks), rate) if sample_count else None

    def _is_truncated(self, container: InputContainer, last_timestamp: int, byte_count: int) -> bool:
        stream = container.streams.video[0]
        time_base = stream.time_base or 0
        if container.format.name == "avi":
            # Truncation removes AVI's trailing index. Its frame count includes dropped frames, hence the margin.
            return (stream.frames - 1 - last_timestamp) * time_base > _DURATION_TOLERANCE_S
        if container.format.name.startswith("matroska"):
            # Matroska's duration is that of its longest track.
            min_end_s = (container.duration or 0) / av.time_base - _DURATION_TOLERANCE_S
            if last_timestamp * time_base >= min_end_s:
                return False
            with self._open_container() as reopened:
                end_times = (((p.pts or 0) + (p.duration or 0)) * (p.time_base or 0) for p in reopened.demux())
                return all(end_time < min_end_s for end_time in end_times)
        entries = stream.index_entries
        return len(entries) > 0 and entries[-1].pos + entries[-1].size > byte_count

    @contextmanager
    def _open_container(self) -> Iterator[InputContainer]:
        with (
            translate_read_errors(self._path, "a video", av.FFmpegError, ValueError),
            av.open(f"file:{self._path}", container_options=_LOCAL_FILE_OPTIONS, metadata_errors="ignore") as container,
        ):
            yield container


def write_video(path: Path, capture: Capture, crf: int = 18) -> None:
    """Write `capture` as H.264 in MP4, with its times and audio. `crf` is x264's: 0 is lossless, 23 its default."""
    if capture.times[0] < 0:
        raise CaptureError(f"cannot write {path}: MP4 hides the frames before time 0")
    track = capture.read_audio()
    with Encoder(path, "mp4", shape=capture.shape, audio_rate=track.rate if track else None, crf=crf) as encoder:
        for time, image in zip(capture.times, chain.from_iterable(capture.read_frames()), strict=True):
            encoder.add_image(time, image)
        if track:
            encoder.add_audio(0, track.samples)


def _get_timestamp(container: InputContainer, packet: "av.Packet[av.VideoStream]") -> int | None:
    # AVI stores only the decoding order, and the presentation time that FFmpeg infers is one frame late.
    return packet.dts if container.format.name == "avi" or packet.pts is None else packet.pts


def _iterate_packets(container: InputContainer) -> "Iterator[av.Packet[av.VideoStream]]":
    """Yield the video packets from the first keyframe on. A recording that starts mid-stream has others before it."""
    first = None
    for packet in container.demux(container.streams.video[0]):
        if packet.size and (timestamp := _get_timestamp(container, packet)) is not None:
            if first is None and packet.is_keyframe:
                first = timestamp
            if first is not None and timestamp >= first:
                yield packet


def _read_display_matrix(frames: Iterator[av.VideoFrame]) -> tuple[int, int, int, int] | None:
    """Return (a, b, c, d), such that the stored pixel (x, y) is displayed at (ax + cy, bx + dy), or None.

    PyAV exposes the matrix only on a decoded frame.
    """
    frame = next(frames, None)
    if frame is None or (side_data := frame.side_data.get("DISPLAYMATRIX")) is None:
        return None
    a, b, _, c, d = np.frombuffer(bytes(side_data), np.int32)[:5].tolist()
    return a, b, c, d


def _get_time_origin(container: InputContainer) -> float:
    """Return the start of the audio in seconds, on the container's clock."""
    for stream in container.streams.audio[:1]:
        return float((stream.start_time or 0) * (stream.time_base or Fraction(0)))
    # An MPEG stream's clock has an arbitrary start.
    return (container.start_time or 0) / av.time_base if container.format.name in ("mpegts", "mpeg") else 0


def _decode_packets(
    container: InputContainer, packets: "Iterable[av.Packet[av.VideoStream]]"
) -> Iterator[av.VideoFrame]:
    decoder = container.streams.video[0].codec_context
    # Each trial is allotted one core.
    decoder.thread_count = 1
    for packet in chain(packets, [None]):
        yield from decoder.decode(packet)


def _apply_display_matrix(block: Pixels, matrix: tuple[int, int, int, int]) -> Pixels:
    a, b, c, d = matrix
    if abs(b) > abs(a):
        block, a, d = block.transpose(0, 2, 1), c, b
    return np.ascontiguousarray(block[:, :: -1 if d < 0 else 1, :: -1 if a < 0 else 1])
