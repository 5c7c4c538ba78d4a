"""The audio stream of a mic-node, framed or raw. docs/protocol.md specifies it."""

import math
import struct

from devices.link.frames import MAX_PAYLOAD_BYTES

KIND = "mic-node"
FORMAT, START, STOP = 0x20, 0x21, 0x22
FORMAT_REPLY = struct.Struct("<IB")
"""The sample rate, and the number of channels."""
COUNTER_BYTES = 4
FRAME_OVERHEAD_BYTES = COUNTER_BYTES + 10  # with the header, CRC, COBS code and two zeros


def get_samples_per_frame(channels: int) -> int:
    """Return the number of samples of each channel in a full frame."""
    return (MAX_PAYLOAD_BYTES - COUNTER_BYTES) // (2 * channels)


def check_bandwidth(channels: int, rate: int, baud: int, framed: bool) -> str | None:
    """Return an error message if the stream needs more than `baud`, or None if it fits."""
    raw_baud = channels * rate * 2 * 10
    required_baud = raw_baud
    calculation = f"{channels} channels x {rate:,} Hz x 2 bytes x 10 bits on the wire = {raw_baud:,} baud"
    if framed:
        required_baud = math.ceil(raw_baud + 10 * FRAME_OVERHEAD_BYTES * rate / get_samples_per_frame(channels))
        calculation += f", or {required_baud:,} with framing"
    if required_baud <= baud:
        return None
    return f"{calculation}, and the port has {baud:,}; raise 'baud', or lower the rate or the channels"
