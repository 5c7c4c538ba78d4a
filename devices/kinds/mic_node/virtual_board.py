"""A virtual mic-node, which streams the PCM that is loaded into it."""

import threading
import time
from contextlib import ExitStack

import numpy as np

from devices.backends.transports import open_transport
from devices.backends.virtual_wire import BOOT_LOG, Faults, run_in_thread
from devices.kinds.mic_node import protocol
from devices.kinds.mic_node.driver import Pcm, StreamFormat
from devices.link.frames import STREAM, Frame
from devices.link.host import Identity
from devices.link.responder import Responder

CHUNK_BYTES = 4096


class VirtualMicNode:
    """Runs until `exit_stack` is closed. It sends as fast as the host reads, or with `faults.paced` in real time.

    Any byte from the host starts a raw stream.
    """

    def __init__(self, stream: StreamFormat, faults: Faults, exit_stack: ExitStack) -> None:
        self._stream = stream
        self._faults = faults
        self._responder = Responder(Identity(protocol.KIND, "python-1", "virtual"), self._execute_command)
        self._boot_log = BOOT_LOG if faults.boot_noise and stream.framed else b""
        self._encoded_audio = self._replies = b""
        self._sent_count = 0
        self._start_time = self._audio_seconds = 0.0
        self._is_streaming = False
        self._transport = exit_stack.enter_context(open_transport())
        self.port = self._transport.port
        exit_stack.enter_context(run_in_thread(self._serve_until))

    def load_audio(self, audio: Pcm, rng: np.random.Generator) -> int:
        """Set the [channels, samples] to send at the next start, and return its size on the wire in bytes."""
        channels, sample_count = audio.shape
        data = audio.T.astype("<i2").tobytes()
        if self._stream.framed:
            step = protocol.get_samples_per_frame(channels)
            stride = 2 * channels
            payloads = (
                start.to_bytes(protocol.COUNTER_BYTES, "little") + data[start * stride : (start + step) * stride]
                for start in range(0, sample_count, step)
            )
            data = b"".join(Frame(STREAM, tag=0, sequence=0, payload=payload).encode() for payload in payloads)
        self._encoded_audio = self._faults.corrupt_bytes(data, rng)
        self._sent_count = 0
        self._audio_seconds = sample_count / self._stream.rate
        return len(self._encoded_audio)

    def _execute_command(self, command: int, payload: bytes) -> bytes | None:
        if command == protocol.FORMAT:
            return protocol.FORMAT_REPLY.pack(self._stream.rate, self._stream.channels)
        self._is_streaming = command == protocol.START
        self._start_time = time.monotonic()
        return b"" if command in (protocol.START, protocol.STOP) else None

    def _serve_until(self, stop: threading.Event) -> None:
        while not stop.is_set():
            if data := self._transport.read(CHUNK_BYTES, 0.001 if self._is_streaming or self._replies else 0.05):
                if self._stream.framed:
                    self._replies += self._boot_log + self._responder.receive_bytes(data)
                    self._boot_log = b""
                else:
                    self._execute_command(protocol.START, b"")
            self._replies = self._replies[self._transport.write(self._replies) :]
            if self._is_streaming and not self._replies:
                self._send_audio()

    def _send_audio(self) -> None:
        fraction = (time.monotonic() - self._start_time) / self._audio_seconds if self._faults.paced else 1
        due_count = min(len(self._encoded_audio), int(fraction * len(self._encoded_audio)))
        while self._sent_count < due_count:
            chunk = self._encoded_audio[self._sent_count : min(due_count, self._sent_count + CHUNK_BYTES)]
            written_count = self._transport.write(chunk)
            self._sent_count += written_count
            if written_count < len(chunk):
                return
        if self._sent_count == len(self._encoded_audio):
            self._is_streaming = False
