"""Serving a virtual board's firmware on a thread, behind a serial wire with injected faults."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from devices.backends.transports import HAS_PTY, Transport, open_transport

BOOT_LOG = b"\xff\xfe\x00\x80rst:0x1 (POWERON)\r\nboot: \xc3\x28 ok\r\n"
PACED_CHUNK_BYTES = 64
POLL_INTERVAL_S = 0.05


class VirtualFirmware(Protocol):
    def receive_bytes(self, data: bytes) -> bytes:
        """Process bytes from the host, and return the bytes to send back."""


@dataclass(frozen=True)
class Faults:
    """Probabilities are for each byte, in both directions. `reset_after` and `unplug_after` count bytes received."""

    corrupt: float = 0
    drop: float = 0
    late: float = 0
    late_by: float = 0.3
    boot_noise: bool = False
    paced: bool = False
    reset_after: int | None = None
    unplug_after: int | None = None
    unplugged_for: float | None = None
    """Seconds; None is permanently."""

    def corrupt_bytes(self, data: bytes, rng: np.random.Generator) -> bytes:
        """Return `data` with bytes altered and dropped at the `corrupt` and `drop` probabilities."""
        if not (self.corrupt or self.drop):
            return data
        flips = rng.integers(1, 256, len(data), np.uint8) * (rng.random(len(data)) < self.corrupt)
        return bytes((np.frombuffer(data, np.uint8) ^ flips)[rng.random(len(data)) >= self.drop].tobytes())


class _VirtualWire:
    def __init__(self, boot: Callable[[], VirtualFirmware], transport: Transport, *, faults: Faults, baud: int) -> None:
        self._boot = boot
        self._transport = transport
        self._faults = faults
        self._byte_seconds = 10 / baud if faults.paced else 0
        self._rng = np.random.default_rng(0)
        self._reset_board()

    def _reset_board(self) -> None:
        self._firmware = self._boot()
        self._outgoing: deque[tuple[float, bytes]] = deque()
        # Opening a port resets many boards, so the log is sent only once a host is connected.
        self._boot_log = BOOT_LOG if self._faults.boot_noise else b""

    def serve_until(self, stop: threading.Event) -> None:
        faults = self._faults
        received_count = 0
        line_idle_time = 0.0
        while not stop.is_set():
            while self._outgoing and self._outgoing[0][0] <= time.perf_counter():
                self._transport.write(self._outgoing.popleft()[1])
            timeout = POLL_INTERVAL_S
            if self._outgoing:
                timeout = min(timeout, max(0, self._outgoing[0][0] - time.perf_counter()))
            read_time = time.perf_counter()
            if not (data := self._transport.read(PACED_CHUNK_BYTES if faults.paced else 4096, timeout)):
                continue
            # Bytes that were already buffered follow the previous ones without a gap, even if a sleep overshot.
            now = time.perf_counter()
            arrival_time = now - 0.002 if now - read_time < 1e-4 else now
            line_idle_time = max(line_idle_time, arrival_time) + len(data) * self._byte_seconds
            if (delay := line_idle_time + self._draw_delay(data) - now) > 0:
                stop.wait(delay)
            previous_count = received_count
            received_count += len(data)
            if previous_count < (faults.unplug_after or 0) <= received_count:
                self._transport.disconnect_port()
                if stop.wait(faults.unplugged_for):
                    return
                self._transport.connect_port()
                self._reset_board()
            elif previous_count < (faults.reset_after or 0) <= received_count:
                self._reset_board()
            elif reply := self._boot_log + self._firmware.receive_bytes(faults.corrupt_bytes(data, self._rng)):
                start_time = max(time.perf_counter(), self._outgoing[-1][0] if self._outgoing else 0)
                due_time = start_time + len(reply) * self._byte_seconds + self._draw_delay(reply)
                self._outgoing.append((due_time, faults.corrupt_bytes(reply, self._rng)))
                self._boot_log = b""

    def _draw_delay(self, data: bytes) -> float:
        return self._faults.late_by if self._faults.late and self._rng.binomial(len(data), self._faults.late) else 0


@contextmanager
def run_in_thread(loop: Callable[[threading.Event], None]) -> Iterator[None]:
    """Run `loop(stop)` on a thread. On exit, set `stop` and join the thread."""
    stop = threading.Event()
    thread = threading.Thread(target=loop, args=(stop,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@contextmanager
def serve_board(boot: Callable[[], VirtualFirmware], faults: Faults, baud: int, pty: bool = HAS_PTY) -> Iterator[str]:
    """Yield the port of a running virtual board. `boot` creates its firmware, at the start and after each reset."""
    with open_transport(pty) as transport:
        wire = _VirtualWire(boot, transport, faults=faults, baud=baud)
        with run_in_thread(wire.serve_until):
            yield transport.port
