import socket
import threading
import time
from fractions import Fraction

import av
import numpy as np
import pytest

from devices.ultrasound.capture import Capture


class FakeCapture(Capture):
    def __init__(self, images, times=None, audio_track=None, block_size=7):
        self.images = images
        self.audio_track = audio_track
        self.block_size = block_size
        self.shape = images.shape[1:]
        self.times = np.arange(len(images)) / 60 if times is None else times

    def read_frames(self):
        return (self.images[start : start + self.block_size] for start in range(0, len(self.images), self.block_size))

    def read_audio(self):
        return self.audio_track


@pytest.fixture(scope="session")
def build_capture():
    return FakeCapture


@pytest.fixture
def data_directory(shared):
    return shared / "data" / "ultrasound"


@pytest.fixture
def encode_video():
    """Return a function that writes H.264 as other programs do: limited range, with B-frames."""

    def write_h264(path, images, crf=18, first_index=0, rotation=0, options=None):
        with av.open(f"file:{path}", "w", container_options=options or {}) as container:
            stream = container.add_stream("libx264", 60, {"crf": str(crf), "threads": "1", "preset": "faster"})
            stream.height, stream.width = images.shape[1:]
            if rotation:
                stream.set_display_rotation(rotation)
            for index, image in enumerate(images, first_index):
                frame = av.VideoFrame.from_ndarray(np.dstack([image] * 3), "rgb24")
                frame.pts = index
                container.mux(stream.encode(frame))
            container.mux(stream.encode(None))
        return path

    return write_h264


@pytest.fixture
def serve_stream():
    """Return a function that streams on loopback at 100 frames per second, and returns the stream's URL.

    Each image, and the audio that accompanies it, has the value of its frame index modulo 250.
    """
    done, threads = threading.Event(), []

    def send_stream(listener, skip, frames, stall_seconds):
        with listener, listener.accept()[0] as peer, peer.makefile("wb", 0) as file:
            try:
                with av.open(file, "w", "nut", container_options={"flush_packets": "1"}) as container:
                    video = container.add_stream("rawvideo", 100, width=32, height=24, pix_fmt="gray")
                    audio = container.add_stream("pcm_s16le", 8000, layout="mono")
                    for index in range(frames):
                        image = av.VideoFrame.from_ndarray(np.full((24, 32), index % 250, np.uint8), "gray")
                        audio_track = av.AudioFrame.from_ndarray(np.full((1, 80), index % 250, np.int16), "s16", "mono")
                        image.pts, audio_track.pts, audio_track.sample_rate = index, index * 80, 8000
                        audio_track.time_base = Fraction(1, 8000)
                        if not skip(index):
                            container.mux(video.encode(image))
                        container.mux(audio.encode(audio_track))
                        if done.is_set():
                            return
                        time.sleep(0.003)
                    done.wait(stall_seconds)
            except (OSError, av.FFmpegError):
                pass

    def start_server(skip=lambda index: False, frames=100_000, stall_seconds=0):
        listener = socket.create_server(("127.0.0.1", 0))
        listener.settimeout(30)
        threads.append(threading.Thread(target=send_stream, args=(listener, skip, frames, stall_seconds), daemon=True))
        threads[-1].start()
        return f"tcp://127.0.0.1:{listener.getsockname()[1]}"

    yield start_server
    done.set()
    for thread in threads:
        thread.join(5)
