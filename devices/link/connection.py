"""Opening a board's port or link, with retries while the board is disconnected."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from devices.errors import DeviceError, DeviceGone, HandshakeTimeout, ResponseTimeout
from devices.link.host import Identity, Link
from devices.link.ports import open_port
from devices.link.transcript import Transcript

RETRY_INTERVAL_S = 0.2


@dataclass(frozen=True)
class Address:
    """How to reach a board, and which firmware it should run."""

    port: str
    """A path, a pyserial URL or a USB identity; before bring-up, also `virtual` or `qemu`."""
    baud: int = 921600
    dtr: bool = False
    timeout: float = 5
    """Seconds that the board may take to answer."""
    reconnect: float = 0
    """Seconds for which a failed connection is retried."""
    identity: Identity | None = None
    """The identity that the handshake must return, once it is known."""
    image: Path | None = None
    flash_command: tuple[str, ...] = ()
    flash_directory: Path | None = None
    """The working directory of `flash_command`."""
    image_hash: str | None = None
    is_initial_firmware: bool = False
    """Whether the run began with this firmware on the board."""

    def describe_firmware(self, version: str | None = None) -> str | None:
        """Return the notebook's name for the firmware: the `version` that the board reports, and the image's hash."""
        return " ".join(filter(None, [version, self.image_hash and f"sha256:{self.image_hash}"])) or None


def wait_for_port(address: Address) -> Any:
    """Return the open pyserial port, with no handshake. Raises DeviceGone after `address.reconnect` seconds."""
    deadline = time.monotonic() + address.reconnect
    while True:
        try:
            return open_port(address.port, address.baud, address.dtr)
        except DeviceError as error:
            if time.monotonic() >= deadline:
                raise DeviceGone(str(error)) from None
            time.sleep(RETRY_INTERVAL_S)


@contextmanager
def open_link(address: Address, transcript: Transcript) -> Iterator[Link]:
    """Yield a link that has completed its handshake, and close the port on any exit.

    Raises DeviceGone after `address.reconnect` seconds: its subclass HandshakeTimeout if the port was silent.
    """
    deadline = time.monotonic() + address.reconnect
    with ExitStack() as stack:
        while True:
            try:
                port = stack.enter_context(closing(open_port(address.port, address.baud, address.dtr)))
                link = Link(port, address.timeout, transcript)
                break
            except DeviceError as error:
                stack.close()
                transcript.add_note(str(error))
                if time.monotonic() >= deadline:
                    error_type = HandshakeTimeout if isinstance(error, ResponseTimeout) else DeviceGone
                    raise error_type(str(error)) from None
                time.sleep(RETRY_INTERVAL_S)
        if address.identity not in (None, link.identity):
            problem = "another board, or other firmware, is on the port now"
            raise DeviceGone(f"{problem}: expected {address.identity}, got {link.identity}")
        yield link
