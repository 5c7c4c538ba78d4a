"""Finding, locking and opening serial ports."""

import errno
import hashlib
import os
import re
import socket
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import serial
from filelock import lock_descriptor, unlock_descriptor
from serial.tools import list_ports

from devices.errors import DeviceError

READ_TIMEOUT_S = 0.02  # set once, since changing it costs 100 ms over RFC 2217
RECEIVE_BUFFER_BYTES = 1 << 20  # the 4096 that pyserial requests on Windows last 14 ms at 3 Mbaud
USB_IDENTITY = re.compile(r"usb:([0-9a-fA-F]{4}):([0-9a-fA-F]{4})(?::([^@]+))?(?:@(.+))?")
OPEN_FAILURES = {
    errno.ENOENT: "is missing; 'speechrig devices list' shows what is plugged in",
    errno.EACCES: "cannot be opened: it is busy, or you are not in its group",
    **dict.fromkeys([errno.EAGAIN, errno.EBUSY], "is busy: another program has it open"),
}

# What a disconnected port raises depends on the call that detects it. SerialException is an OSError.
if sys.platform == "win32":
    PORT_ERRORS: tuple[type[Exception], ...] = (OSError,)
else:
    import termios

    PORT_ERRORS = (OSError, termios.error)


def format_usb_identity(port: Any) -> str:
    """Return `usb:VID:PID[:SERIAL][@LOCATION]` for an entry in pyserial's list of ports."""
    serial_number = f":{port.serial_number}" if port.serial_number else ""
    location = f"@{port.location}" if port.location else ""
    return f"usb:{port.vid:04x}:{port.pid:04x}{serial_number}{location}"


def resolve_port(name: str, available_ports: Sequence[Any] | None = None) -> str:
    """Return a path or URL for pyserial. A USB identity is looked up each time, since replugging renumbers ports."""
    if not (identity := USB_IDENTITY.fullmatch(name)):
        return name
    vendor, product, serial_number, location = identity.groups()
    matches = [
        port
        for port in (list_ports.comports() if available_ports is None else available_ports)
        if (port.vid, port.pid) == (int(vendor, 16), int(product, 16))
        # Windows reports serial numbers in upper case.
        and (serial_number is None or serial_number.upper() == (port.serial_number or "").upper())
        and location in (None, port.location)
    ]
    if not matches:
        raise DeviceError(f"no port matches {name}; 'speechrig devices list' shows what is plugged in")
    if len(matches) > 1:
        raise DeviceError(f"{name} matches several ports; use one of {', '.join(map(format_usb_identity, matches))}")
    return str(matches[0].device)


def lock_port(name: str) -> AbstractContextManager[None]:
    """Lock the port against other runs under any of its names, including while it is closed between trials."""
    path = resolve_port(name)
    if "://" not in path:
        path = path.upper().removeprefix("\\\\.\\") if os.name == "nt" else os.path.realpath(path)
    return lock_resource("port", path, name)


@contextmanager
def lock_resource(resource_type: str, identifier: str, display_name: str) -> Iterator[None]:
    """Lock a port or a room against other runs on this computer. Raises DeviceError if one holds it."""
    key = hashlib.sha256(identifier.encode()).hexdigest()[:16]
    # Not TMPDIR: macOS and job schedulers give each user, or each job, a separate directory.
    directory = "/tmp" if os.name == "posix" and os.access("/tmp", os.W_OK) else tempfile.gettempdir()
    path = Path(directory, f"speechrig-{resource_type}-{key}.lock")
    with suppress(FileExistsError):
        path.touch(exist_ok=False)
        path.chmod(0o644)
    # FileLock rejects a file that another user has left in /tmp. This one is never written, so sharing it is safe.
    with path.open("rb") as file:
        if not lock_descriptor(file.fileno(), blocking=False):
            raise DeviceError(f"{display_name} is busy: another speechrig is using it")
        try:
            yield
        finally:
            unlock_descriptor(file.fileno())


def open_port(name: str, baud: int, dtr: bool) -> Any:
    """Return the pyserial port, opened exclusively with RTS low. Raises DeviceError."""
    try:
        port = serial.serial_for_url(resolve_port(name), baud, timeout=READ_TIMEOUT_S, exclusive=True, do_not_open=True)
        # A POSIX system raises both lines on opening. pyserial would then lower DTR first, and RTS alone
        # resets an ESP32. Elsewhere the lines can be kept low throughout.
        system_raises_lines = os.name == "posix" and isinstance(port, serial.Serial)
        port.dtr = dtr or system_raises_lines
        port.rts = False
        if not name.startswith("rfc2217:"):
            port.write_timeout = 10
        port.open()
    except (*PORT_ERRORS, ValueError) as error:
        reason = OPEN_FAILURES.get(getattr(error, "errno", 0), f"cannot be opened: {error}")
        raise DeviceError(f"{name} {reason}") from None
    if port.dtr != dtr:
        with suppress(*PORT_ERRORS):  # a pty has no such line
            port.dtr = dtr
    if hasattr(port, "set_buffer_size"):
        port.set_buffer_size(RECEIVE_BUFFER_BYTES, 4096)
    if connection := getattr(port, "_socket", None):  # small frames would otherwise wait 40 ms each
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return port


def write_port(port: Any, data: bytes) -> None:
    """Write `data`. Raises DeviceError if the port was disconnected."""
    try:
        port.write(data)
    except PORT_ERRORS as error:
        raise build_disconnect_error(error) from None


def build_disconnect_error(cause: Exception) -> DeviceError:
    return DeviceError(f"the port was disconnected ({cause})")
