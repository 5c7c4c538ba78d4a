"""The host's end of the link: a board executes each command exactly once and in order, or an error is raised."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from devices.errors import CommandRejected, DeviceError, ResponseTimeout
from devices.link import frames
from devices.link.frames import MAX_ENCODED_BYTES, MAX_PAYLOAD_BYTES, Decoder, Frame
from devices.link.ports import PORT_ERRORS, build_disconnect_error, write_port
from devices.link.transcript import Transcript

RETRANSMIT_TIMEOUT_S = 0.15  # of silence, in addition to the frames' transmission time
MAX_WINDOW_FRAMES = 64


@dataclass(frozen=True)
class Identity:
    """What a board reports in the handshake."""

    kind: str
    firmware: str
    serial: str


class Link:
    """A session over an open port. `timeout` is the seconds that the board may go without executing a command."""

    def __init__(self, port: Any, timeout: float, transcript: Transcript) -> None:
        self.port = port
        self.transcript = transcript
        self.received_byte_count = 0
        self.last_sent = b""
        self.stream_payloads: list[bytes] = []
        """Of the unsolicited frames received."""
        self.max_payload_bytes = MAX_PAYLOAD_BYTES
        self._timeout = timeout
        self._decoder = Decoder()
        self._retry_count = 0
        self._window = 1
        # A random start, so that a late reply to an earlier session does not match this one.
        self._tag, self._sequence = secrets.token_bytes(2)
        self.identity = self._perform_handshake()
        self._retry_count = self._decoder.corrupted_count = 0  # a boot log, and retries during it, are not errors

    @property
    def error_count(self) -> int:
        """Retransmissions, plus corrupted frames received."""
        return self._retry_count + self._decoder.corrupted_count

    def _perform_handshake(self) -> Identity:
        reply = self.send_request(frames.HELLO)
        version = reply[0] if reply else 0
        if version != frames.VERSION:
            raise DeviceError(f"the board uses version {version} of the protocol, expected {frames.VERSION}")
        names = reply[3:].decode(errors="replace").split("\n")
        if len(names) != 3 or reply[1] < 1 or reply[2] < 4:
            raise DeviceError(f"the board's reply to HELLO is malformed: {reply.hex()}")
        self._window = min(reply[1], MAX_WINDOW_FRAMES)
        self.max_payload_bytes = min(reply[2], MAX_PAYLOAD_BYTES)
        return Identity(*names)

    def send_request(self, command: int, payload: bytes = b"") -> bytes:
        """Send one command, and return the payload of its reply. Raises DeviceError."""
        return self.send_requests(command, [payload])

    def send_requests(self, command: int, payloads: Sequence[bytes]) -> bytes:
        """Send `command` once with each payload, up to the board's window at a time, and return the last reply."""
        first_sequence = self._sequence + 1
        executed_count = sent_count = 0
        index_by_tag: dict[int, int] = {}
        pending_tags: list[int] = []
        activity_time = progress_time = time.monotonic()
        transmission_seconds = 10 * MAX_ENCODED_BYTES * min(self._window, len(payloads)) / self.port.baudrate
        last_reply = b""
        is_draining = False
        while executed_count < len(payloads):
            if sent_count > executed_count and not pending_tags:
                self._retry_count += 1
                sent_count = executed_count
                is_draining = False
            while not is_draining and sent_count < len(payloads) and len(pending_tags) < self._window:
                self._tag = (self._tag + 1) % 256
                sequence = (first_sequence + sent_count) % 256
                self.last_sent = Frame(command, self._tag, sequence, payload=payloads[sent_count]).encode()
                self.write(self.last_sent)
                pending_tags.append(self._tag)
                index_by_tag[self._tag] = sent_count
                sent_count += 1
                activity_time = time.monotonic()
            for reply in self._read_replies():
                if reply.kind < 0x80 or reply.tag not in index_by_tag:
                    continue
                activity_time = time.monotonic()
                if reply.kind == frames.NO_SESSION:
                    raise DeviceError("the board has reset")
                acknowledged_count = (reply.sequence + 1 - first_sequence - executed_count) % 256
                if 0 < acknowledged_count <= self._window:
                    if reply.kind == frames.REFUSED:
                        self._sequence = reply.sequence
                        raise CommandRejected(f"the board refused command {command:#04x}")
                    executed_count += acknowledged_count
                    sent_count = max(sent_count, executed_count)
                    last_reply = reply.payload
                    progress_time = activity_time
                if reply.tag in pending_tags:  # otherwise it is late, and the command has been retransmitted
                    # Replies arrive in order, so earlier transmissions will get none.
                    del pending_tags[: pending_tags.index(reply.tag) + 1]
                    # After a loss the board skips the later frames, which must drain before they are retransmitted.
                    is_draining = is_draining or executed_count <= index_by_tag[reply.tag]
                is_draining = is_draining and executed_count < sent_count
            if time.monotonic() - progress_time > self._timeout + transmission_seconds:
                raise ResponseTimeout(f"the board has not answered for {self._timeout:g} s")
            if time.monotonic() - activity_time > RETRANSMIT_TIMEOUT_S + transmission_seconds:
                pending_tags.clear()
        self._sequence = (first_sequence + executed_count - 1) % 256
        return last_reply

    def write(self, data: bytes) -> None:
        """Write raw bytes to the port and to the transcript."""
        self.transcript.record_sent(data)
        write_port(self.port, data)

    def _read_replies(self) -> list[Frame]:
        try:
            data = self.port.read(1)
            # A socket's `in_waiting` is at most 1, however many bytes are buffered, hence the loop.
            while data and len(data) < 4096 and (waiting_count := self.port.in_waiting):
                data += self.port.read(waiting_count)
        except PORT_ERRORS as error:
            raise build_disconnect_error(error) from None
        if data:
            self.transcript.record_received(data)
        return self.receive_bytes(data)

    def receive_bytes(self, data: bytes) -> list[Frame]:
        """Decode bytes read from the port. Return the replies, and add stream frames to `stream_payloads`."""
        self.received_byte_count += len(data)
        decoded = self._decoder.decode(data)
        self.stream_payloads += [frame.payload for frame in decoded if frame.kind == frames.STREAM]
        return [frame for frame in decoded if frame.kind != frames.STREAM]
