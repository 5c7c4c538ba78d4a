"""A timestamped log of the bytes sent to and received from a board."""

import time
from datetime import UTC, datetime


class Transcript:
    def __init__(self) -> None:
        self._start_time = time.perf_counter()
        self._entries: list[tuple[float, str, bytes | str]] = []
        self.add_note(f"began {datetime.now(UTC).isoformat()}")

    def record_sent(self, data: bytes) -> None:
        self._entries.append((time.perf_counter(), ">", data))

    def record_received(self, data: bytes) -> None:
        self._entries.append((time.perf_counter(), "<", data))

    def add_note(self, text: str) -> None:
        self._entries.append((time.perf_counter(), "#", text))

    def format_text(self, with_bytes: bool = True) -> str:
        """Return one line for each entry: seconds, then > and the bytes sent, < and those received, or # and a note.

        Bytes in either direction may be audio, so without `with_bytes` only their count is given.
        """
        lines = []
        for timestamp, direction, data in self._entries:
            if isinstance(data, bytes):
                data = data.hex() if with_bytes else f"({len(data)} bytes)"
            lines.append(f"{timestamp - self._start_time:10.6f} {direction} {data}\n")
        return "".join(lines)
