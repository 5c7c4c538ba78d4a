"""Reading a port continuously, since a board that streams or prints has no flow control."""

import threading
import time
from collections.abc import Callable
from typing import Any

from devices.link.ports import PORT_ERRORS, build_disconnect_error


class PortReader:
    """Calls `on_data` from a thread with the bytes received. A read waits for `min_bytes`, up to the port's timeout."""

    def __init__(self, port: Any, on_data: Callable[[bytes], None], min_bytes: int = 1) -> None:
        self.last_data_time = time.monotonic()
        self.failure: Exception | None = None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._read_port, args=(port, on_data, min_bytes), daemon=True)
        self._thread.start()

    def _read_port(self, port: Any, on_data: Callable[[bytes], None], min_bytes: int) -> None:
        try:
            while not self._stop.is_set():
                if data := port.read(max(min_bytes, port.in_waiting)):
                    self.last_data_time = time.monotonic()
                    on_data(data)
        except PORT_ERRORS as error:
            self.failure = error

    def raise_if_failed(self) -> None:
        """Raise DeviceError if the port was disconnected."""
        if self.failure:
            raise build_disconnect_error(self.failure)

    def close(self) -> None:
        self._stop.set()
        self._thread.join()
