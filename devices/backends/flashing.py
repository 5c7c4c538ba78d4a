"""Flashing a board, and tracking which firmware each port has."""

import hashlib
import json
import re
import subprocess
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from devices.errors import DeviceError
from devices.link import ports
from devices.link.connection import Address

FLASH_TIMEOUT_S = 600


def flash_board(address: Address) -> Address:
    """Run `address.flash_command`, if any, and return the address with the hash of its image.

    The image is hashed afterwards, since the command may build it.
    """
    if address.flash_command:
        port = ports.resolve_port(address.port)
        command = [
            argument.replace("{port}", port).replace("{image}", str(address.image))
            for argument in address.flash_command
        ]
        try:
            process = subprocess.run(
                command,
                cwd=address.flash_directory,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=FLASH_TIMEOUT_S,
            )
        # The text of these exceptions quotes the command, any argument of which may be a password.
        except subprocess.TimeoutExpired:
            raise DeviceError(f"the flash command did not finish in {FLASH_TIMEOUT_S} s") from None
        except OSError as error:
            problem = f"the flash command could not be started ({error.strerror})"
            raise DeviceError(f"{problem}; it must begin with a program, as it runs without a shell") from None
        if process.returncode:
            output = _mask_arguments(
                (process.stdout + process.stderr).decode(errors="replace"), address.flash_command[1:]
            )
            raise DeviceError(f"the flash command exited with {process.returncode}: {output.strip()[-1000:]}")
    try:
        digest = hashlib.sha256(address.image.read_bytes()).hexdigest() if address.image else None
    except OSError as error:
        raise DeviceError(f"cannot read the image {address.image}: {error.strerror}") from None
    return replace(address, image_hash=digest, is_initial_firmware=True)


def _mask_arguments(output: str, arguments: Sequence[str]) -> str:
    """Return a tool's `output` without any of its `arguments`, or their parts as in `--auth=user:password`."""
    parts = {part for argument in arguments for part in (argument, *re.split(r"[\s=:,@]|{port}|{image}", argument))}
    parts |= {argument[2:] for argument in arguments if re.match(r"-\w", argument)}  # as in -pPASSWORD
    patterns = [rf"(?<!\w){re.escape(part)}(?!\w)" for part in sorted(parts, key=len, reverse=True) if len(part) > 1]
    return re.sub("|".join(patterns), "(argument)", output) if patterns else output


def flash_if_changed(address: Address, state_directory: Path) -> Address:
    """Flash the board unless it already has this address's firmware, and return the address with its image's hash.

    The processes of a run record each port's current firmware in `state_directory`.
    """
    state_file = state_directory / f"flashed-{hashlib.sha256(address.port.encode()).hexdigest()[:16]}"
    if not address.flash_command or (address.is_initial_firmware and not state_file.exists()):
        return address
    requested = [list(address.flash_command), str(address.flash_directory), str(address.image)]
    if state_file.exists() and (current := json.loads(state_file.read_text()))[:-1] == requested:
        return replace(address, image_hash=current[-1])
    state_directory.mkdir(parents=True, exist_ok=True)
    state_file.write_text("[]")  # after a failed flash the firmware is unknown
    address = flash_board(address)
    state_file.write_text(json.dumps([*requested, address.image_hash]))
    return address
