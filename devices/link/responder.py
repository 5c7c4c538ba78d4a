"""A board's end of the link: the Python equivalent of `firmware/link.c`."""

from collections.abc import Callable

from devices.link.frames import DONE, HELLO, MAX_PAYLOAD_BYTES, NO_SESSION, REFUSED, VERSION, Decoder, Frame
from devices.link.host import Identity

WINDOW_FRAMES = 4


class Responder:
    """`execute_command(command, payload)` returns the reply, or None to refuse. It is called for HELLO too."""

    def __init__(self, identity: Identity, execute_command: Callable[[int, bytes], bytes | None]) -> None:
        names = f"{identity.kind}\n{identity.firmware}\n{identity.serial}"
        self._hello_reply = bytes([VERSION, WINDOW_FRAMES, MAX_PAYLOAD_BYTES]) + names.encode()
        self._execute_command = execute_command
        self._decoder = Decoder()
        self._status = NO_SESSION
        self._sequence = 0
        self._reply = b""

    def receive_bytes(self, data: bytes) -> bytes:
        """Execute each command that is next in sequence. Return, for every command frame, the latest reply."""
        output = b""
        for frame in self._decoder.decode(data):
            if frame.kind >= 0x80:
                continue
            if frame.kind == HELLO or (self._status != NO_SESSION and frame.sequence == (self._sequence + 1) % 256):
                reply = self._execute_command(frame.kind, frame.payload)
                if frame.kind == HELLO:
                    reply = self._hello_reply
                self._status = REFUSED if reply is None else DONE
                self._sequence = frame.sequence
                self._reply = reply or b""
            output += Frame(self._status, frame.tag, self._sequence, payload=self._reply).encode()
        return output
