"""Frames: a header, a payload and a CRC-32, COBS-encoded between zero bytes."""

import zlib
from dataclasses import dataclass

from cobs import cobs

VERSION = 1
MAX_PAYLOAD_BYTES = 240
MAX_ENCODED_BYTES = MAX_PAYLOAD_BYTES + 8

HELLO = 0x01
DONE, NO_SESSION, REFUSED = 0x80, 0x81, 0x82
STREAM = 0x83
"""The status of an unsolicited frame from a board."""


@dataclass(frozen=True)
class Frame:
    kind: int
    """A command from the host, under 0x80; or a board's status."""
    tag: int
    """Counts the host's transmissions, retransmissions included. A reply echoes it."""
    sequence: int
    """Counts the host's commands. A reply has that of the last command executed."""
    payload: bytes = b""

    def encode(self) -> bytes:
        body = bytes([self.kind, self.tag, self.sequence]) + self.payload
        return b"\0" + bytes(cobs.encode(body + zlib.crc32(body).to_bytes(4, "little"))) + b"\0"


class Decoder:
    """Decodes a byte stream in chunks of any size. Invalid data is counted, and skipped up to the next zero byte."""

    def __init__(self) -> None:
        self.corrupted_count = 0
        self._partial = b""

    def decode(self, data: bytes) -> list[Frame]:
        """Return the frames that `data` completes."""
        *chunks, remainder = (self._partial + data).split(b"\0")
        self._partial = remainder[: MAX_ENCODED_BYTES + 1]
        frames = [_decode_frame(chunk) for chunk in chunks if chunk]
        self.corrupted_count += frames.count(None)
        return [frame for frame in frames if frame]


def _decode_frame(encoded: bytes) -> Frame | None:
    try:
        body = bytes(cobs.decode(encoded))
    except cobs.DecodeError:
        return None
    has_valid_size = len(encoded) <= MAX_ENCODED_BYTES and len(body) >= 7
    if not has_valid_size or zlib.crc32(body[:-4]) != int.from_bytes(body[-4:], "little"):
        return None
    return Frame(kind=body[0], tag=body[1], sequence=body[2], payload=body[3:-4])
