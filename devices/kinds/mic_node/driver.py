"""The driver of a board that streams its microphones."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from devices.errors import DeviceError
from devices.kinds.mic_node.protocol import COUNTER_BYTES, FORMAT, FORMAT_REPLY, START, STOP
from devices.link.connection import Address, open_link, wait_for_port
from devices.link.port_reader import PortReader
from devices.link.ports import write_port
from devices.link.transcript import Transcript

Pcm = NDArray[np.int16]

MAX_GAP_SAMPLES = 1 << 22  # a counter that jumps further, or goes backwards, means that the board has reset
READ_CHUNK_BYTES = 1 << 16


@dataclass(frozen=True)
class StreamFormat:
    channels: int
    rate: int
    framed: bool = True
    """True: over the link, with sample counters. False: raw PCM, controlled by sending `start` and `stop`."""
    start: str = ""
    stop: str = ""


def assemble_frames(payloads: Sequence[bytes], channels: int) -> tuple[Pcm, int]:
    """Return [channels, samples] with zeros for missing frames, and the number of samples lost from each channel."""
    chunks = []
    expected_counter = lost_count = 0
    for payload in payloads:
        sample_count, extra_bytes = divmod(len(payload) - COUNTER_BYTES, 2 * channels)
        if extra_bytes or sample_count < 0:
            raise DeviceError(f"a frame of {len(payload)} bytes holds no whole samples of {channels} channels")
        gap = (int.from_bytes(payload[:COUNTER_BYTES], "little") - expected_counter) % 2**32
        if gap > MAX_GAP_SAMPLES:
            raise DeviceError(f"the sample counter jumped after {expected_counter} samples, as after a reset")
        chunks += [bytes(2 * channels * gap), payload[COUNTER_BYTES:]]
        expected_counter += gap + sample_count
        lost_count += gap
    return _deinterleave_pcm(b"".join(chunks), channels), lost_count


def _deinterleave_pcm(data: bytes, channels: int) -> Pcm:
    return np.frombuffer(data, "<i2", len(data) // (2 * channels) * channels).reshape(-1, channels).T


class MicNodeDriver:
    """Keeps the port open until `exit_stack` is closed. Bytes are buffered while recording, and decoded afterwards."""

    def __init__(self, address: Address, stream: StreamFormat, exit_stack: ExitStack) -> None:
        self.stream = stream
        self._timeout = address.timeout
        self._reader: PortReader | None = None
        self._chunks: list[bytes] = []
        self._start_byte_count = 0
        self.link = exit_stack.enter_context(open_link(address, Transcript())) if stream.framed else None
        self._port = self.link.port if self.link else exit_stack.enter_context(closing(wait_for_port(address)))
        exit_stack.callback(self._stop_reader)
        if self.link and (reply := self.link.send_request(FORMAT)) != FORMAT_REPLY.pack(stream.rate, stream.channels):
            rate, channels = FORMAT_REPLY.unpack(reply) if len(reply) == FORMAT_REPLY.size else (0, 0)
            expected = f"{stream.channels} at {stream.rate} Hz"
            raise DeviceError(f"it streams {channels} channels at {rate} Hz, not {expected}; set 'channels' and 'rate'")
        if not (self.link or stream.start):
            # The board streams continuously, and the host keeps channel alignment only by reading every byte.
            self._start_reader()

    def _start_reader(self) -> None:
        self._reader = PortReader(self._port, self._chunks.append, READ_CHUNK_BYTES)

    def _stop_reader(self) -> None:
        if self._reader:
            self._reader.close()

    def start_recording(self) -> None:
        """Discard earlier audio, and start the stream unless it is continuous."""
        if self.link:
            self._chunks.clear()
            self.link.stream_payloads.clear()
            previous_count = self.link.received_byte_count
            self.link.send_request(START)
            self._start_byte_count = self.link.received_byte_count - previous_count
            self._start_reader()
        elif self.stream.start:
            self._chunks.clear()
            self._port.reset_input_buffer()
            self._start_reader()
            write_port(self._port, self.stream.start.encode())
        else:
            earlier_chunks = self._chunks[:]
            partial_sample_bytes = sum(map(len, earlier_chunks)) % (2 * self.stream.channels)
            self._chunks[: len(earlier_chunks)] = [bytes(partial_sample_bytes)]

    def has_received(self, byte_count: int) -> bool:
        """Return whether `byte_count` bytes have arrived since `start_recording`, including the reply to START."""
        assert self._reader
        self._reader.raise_if_failed()
        if time.monotonic() - self._reader.last_data_time > self._timeout:
            raise DeviceError(f"the board has sent nothing for {self._timeout:g} s")
        return self._start_byte_count + sum(map(len, self._chunks)) >= byte_count

    def stop_recording(self) -> tuple[Pcm, int]:
        """Return the recording [channels, samples], and the number of samples known to be lost."""
        if self.link or self.stream.start:
            self._stop_reader()
        assert self._reader
        self._reader.raise_if_failed()
        data = b"".join(self._chunks)
        if not self.link:
            write_port(self._port, self.stream.stop.encode())
            return _deinterleave_pcm(data, self.stream.channels), 0
        self.link.receive_bytes(data)
        self.link.send_request(STOP)
        return assemble_frames(self.link.stream_payloads, self.stream.channels)
