"""The port of a virtual board: a pty, or a loopback socket on systems without ptys."""

import contextlib
import os
import select
import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

HAS_PTY = hasattr(os, "openpty")


class Transport(Protocol):
    port: str
    """The name that a host opens. It is the same after a reconnection."""

    def read(self, max_bytes: int, timeout: float) -> bytes:
        """Return up to `max_bytes`, or b"" after `timeout` seconds."""

    def write(self, data: bytes) -> int:
        """Return the number of bytes accepted."""

    def connect_port(self) -> None: ...
    def disconnect_port(self) -> None: ...


class PtyTransport:
    """Each connection creates a new pty, as a USB port is renumbered, and points the same symlink at it."""

    def __init__(self, directory: Path) -> None:
        self.port = str(directory / "tty")
        self._descriptors: tuple[int, ...] = ()

    def connect_port(self) -> None:
        import tty

        self._descriptors = os.openpty()  # the slave stays open here, or reads would fail while no host has it
        tty.setraw(self._descriptors[1])
        os.set_blocking(self._descriptors[0], False)
        Path(self.port).symlink_to(os.ttyname(self._descriptors[1]))

    def disconnect_port(self) -> None:
        Path(self.port).unlink(missing_ok=True)
        for descriptor in self._descriptors:
            os.close(descriptor)
        self._descriptors = ()

    def read(self, max_bytes: int, timeout: float) -> bytes:
        with contextlib.suppress(BlockingIOError):
            if select.select(self._descriptors[:1], [], [], timeout)[0]:
                return os.read(self._descriptors[0], max_bytes)
        return b""

    def write(self, data: bytes) -> int:
        with contextlib.suppress(BlockingIOError):  # no host is reading, and a UART has no flow control
            return os.write(self._descriptors[0], data)
        return 0


class SocketTransport:
    def __init__(self) -> None:
        self._server = socket.create_server(("127.0.0.1", 0))
        self._address = self._server.getsockname()
        self._connection: socket.socket | None = None
        self.port = f"socket://127.0.0.1:{self._address[1]}"

    def connect_port(self) -> None:
        if self._server.fileno() < 0:
            self._server = socket.create_server(self._address)

    def disconnect_port(self) -> None:
        self._close_connection()
        self._server.close()

    def _close_connection(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def read(self, max_bytes: int, timeout: float) -> bytes:
        if not select.select([self._connection or self._server], [], [], timeout)[0]:
            return b""
        if self._connection is None:
            self._connection = self._server.accept()[0]
            self._connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return b""
        with contextlib.suppress(OSError):
            if data := self._connection.recv(max_bytes):
                return data
        self._close_connection()
        return b""

    def write(self, data: bytes) -> int:
        with contextlib.suppress(OSError):
            if self._connection:
                self._connection.sendall(data)
        return len(data)


@contextlib.contextmanager
def open_transport(pty: bool = HAS_PTY) -> Iterator[Transport]:
    """Yield a connected pty, or a loopback socket if `pty` is false."""
    with tempfile.TemporaryDirectory(prefix="speechrig-") as directory:
        transport: Transport = PtyTransport(Path(directory)) if pty else SocketTransport()
        transport.connect_port()
        try:
            yield transport
        finally:
            transport.disconnect_port()
