"""The driver of a board that prints lines of text. The device's configuration says how to parse them."""

import contextlib
import re
import time
from collections.abc import Callable
from contextlib import ExitStack, closing

from devices.link.connection import Address, wait_for_port
from devices.link.port_reader import PortReader
from devices.link.ports import PORT_ERRORS, write_port
from devices.link.transcript import Transcript

Line = tuple[float, str]
"""The `time.perf_counter` at which it ended, and its text."""

ANSI_ESCAPE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
MAX_LINE_BYTES = 4096  # the rest of a line is only in the transcript
RESET_PULSE_S = 0.1


class ConsoleDriver:
    """Collects the board's output in `lines`, and keeps the port open until `exit_stack` is closed."""

    def __init__(self, address: Address, transcript: Transcript, exit_stack: ExitStack) -> None:
        self.lines: list[Line] = []
        self._address = address
        self._transcript = transcript
        self._partial = b""
        self._port_stack = exit_stack.enter_context(ExitStack())
        self._open_port()

    def _open_port(self) -> None:
        self._port_stack.close()
        self._port = self._port_stack.enter_context(closing(wait_for_port(self._address)))
        self.reader = self._port_stack.enter_context(closing(PortReader(self._port, self._receive_bytes)))

    def _reopen_if_failed(self) -> None:
        """Reopen a failed port. A board with native USB disconnects whenever it restarts."""
        if self.reader.failure:
            self._open_port()

    def _receive_bytes(self, data: bytes) -> None:
        now = time.perf_counter()
        self._transcript.record_received(data)
        *complete_lines, remainder = re.split(rb"[\r\n]", self._partial + data)
        self._partial = remainder[:MAX_LINE_BYTES]
        for line in complete_lines:
            if text := ANSI_ESCAPE.sub("", line[:MAX_LINE_BYTES].decode(errors="replace")).rstrip():
                self._transcript.add_note(ascii(text) if not text.isprintable() else text)
                self.lines.append((now, text))

    def send_text(self, text: str) -> None:
        if text:
            self._reopen_if_failed()
            self._transcript.record_sent(text.encode())
            write_port(self._port, text.encode())

    def reset(self, text: str | None) -> bool:
        """Reset the board by sending `text`, or if it is None by pulsing RTS and DTR. Return whether that was done."""
        self._transcript.add_note("resetting the board")
        if text is not None:
            self.send_text(text)
            return bool(text)
        with contextlib.suppress(*PORT_ERRORS):
            # RTS alone resets an ESP32, and a rising DTR an Arduino.
            for rts, dtr in ((True, False), (False, False), (False, True), (False, self._address.dtr)):
                self._port.rts = rts
                self._port.dtr = dtr
                time.sleep(RESET_PULSE_S)
            return True
        return False

    def wait_for_line(self, predicate: Callable[[str], bool], since: float) -> bool:
        """Return whether a line received at or after `since` satisfies `predicate` within the board's timeout."""
        deadline = time.perf_counter() + self._address.timeout
        while not any(predicate(text) for end_time, text in self.lines[:] if end_time >= since):
            self._reopen_if_failed()
            if time.perf_counter() > deadline:
                self._transcript.add_note(f"no line matched 'ready' within {self._address.timeout:g} s")
                return False
            time.sleep(0.02)
        return True
