"""DeviceKind, the base class of every kind of board, and the optional protocols that a kind may implement."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, Protocol, runtime_checkable

from devices.backends.emulator import run_emulator
from devices.backends.flashing import flash_board
from devices.backends.virtual_wire import Faults, VirtualFirmware, serve_board
from devices.errors import DeviceError, HandshakeTimeout
from devices.link.connection import Address, open_link, wait_for_port
from devices.link.ports import lock_port
from devices.link.transcript import Transcript


class DeviceKind:
    """How one kind of board is brought up and driven. Each `config` is a device's validated entry in `devices`."""

    name: str
    """The value of `kind` in a scenario, which a board that uses the link also reports in its handshake."""
    config_model: type[Any]
    """The subclass of `bench.BoardConfig` with the kind's keys. The scenario schema has those of the built-in kinds."""

    def uses_link(self, config: Any) -> bool:
        """Return whether the board implements docs/protocol.md, so that bring-up checks its handshake."""
        return True

    def boot_virtual_board(self, config: Any) -> VirtualFirmware:
        """Return the firmware for `port: virtual`. It is called at the start, and after each injected reset."""
        raise DeviceError(f"the kind '{self.name}' has no virtual board for an algorithm to drive; give a real 'port'")

    def open_driver(self, config: Any, address: Address, transcript: Transcript) -> AbstractContextManager[Any]:
        """Open what an algorithm is given for one trial: by default a Link, or without one the pyserial port."""
        return open_link(address, transcript) if self.uses_link(config) else closing(wait_for_port(address))

    @contextmanager
    def bring_up(self, config: Any, address: Address, faults: Faults | None = None) -> Iterator[Address]:
        """Start or lock the board, flash it, and check its kind. Raises DeviceError.

        Yields, for the whole run, the address with a port that can be opened and, over the link, the board's identity.
        """
        with ExitStack() as stack:
            port = address.port
            if port == "virtual":
                boot = partial(self.boot_virtual_board, config)
                port = stack.enter_context(serve_board(boot, faults or Faults(), address.baud))
            elif port == "qemu":
                address = flash_board(address)
                port = stack.enter_context(run_emulator(address.image))
            else:
                stack.enter_context(lock_port(port))
                address = flash_board(address)
            # A board that was just flashed may take time to reconnect; any other should be present now.
            initial_address = replace(address, port=port, reconnect=address.reconnect if address.flash_command else 0)
            if not self.uses_link(config):
                wait_for_port(initial_address).close()
                yield replace(address, port=port)
                return
            try:
                with open_link(initial_address, Transcript()) as link:
                    identity = link.identity
            except HandshakeTimeout:
                hint = f"check that it runs {self.name} firmware at {address.baud} baud, and if it needs 'dtr: true'"
                raise DeviceError(f"nothing on {address.port} answers the handshake; {hint}") from None
            if identity.kind != self.name:
                raise DeviceError(f"the board on {address.port} is a '{identity.kind}', not a '{self.name}'")
            yield replace(address, port=port, identity=identity)


@runtime_checkable
class StatefulKind(Protocol):
    """A kind whose real boards store a user's data, which a run erases only if the device has `erase: true`."""

    def find_user_data(self, address: Address) -> str | None:
        """Return a description of the board's data, or None if it has none.

        Before flashing, `address.identity` is None, the port is not locked, and the board may not answer.
        """

    def erase_run_data(self, address: Address) -> None:
        """Erase what an interrupted trial left on the board. Must not raise if the board is unreachable."""
