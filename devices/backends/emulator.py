"""Firmware for the STM32F405: building the reference, and running an image under QEMU."""

import ctypes
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from devices.errors import DeviceError

SOURCE = Path(__file__).parents[1] / "firmware"
COMPILER, QEMU = "arm-none-eabi-gcc", "qemu-system-arm"
PR_SET_PDEATHSIG = 1


def _require_program(program: str, package: str) -> None:
    if not shutil.which(program):
        raise DeviceError(f"{program} is not installed; on Debian, it is in the package {package}")


def build_firmware(output_directory: Path) -> Path:
    """Build the reference firmware, and return the path of its ELF file in `output_directory`."""
    _require_program(COMPILER, "gcc-arm-none-eabi")
    _require_program("make", "make")
    with tempfile.TemporaryDirectory() as build_directory:
        shutil.copytree(SOURCE, build_directory, dirs_exist_ok=True, copy_function=shutil.copyfile)
        make_process = subprocess.run(["make", "--always-make"], cwd=build_directory, capture_output=True, text=True)
        if make_process.returncode:
            raise DeviceError(f"the firmware did not build:\n{make_process.stderr}")
        return Path(shutil.copy(Path(build_directory, "remote.elf"), output_directory))


@contextmanager
def run_emulator(image: Path | None, options: Sequence[str] = ()) -> Iterator[str]:
    """Yield the port of an emulated Netduino Plus 2 that runs `image`, by default the reference firmware."""
    if os.name == "nt":
        raise DeviceError(
            "QEMU must inherit an open socket, which Windows does not support; use WSL or 'port: virtual'"
        )
    _require_program(QEMU, QEMU)
    prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
    with tempfile.TemporaryDirectory() as directory, tempfile.TemporaryFile() as log:
        image = image or build_firmware(Path(directory))
        # QEMU inherits a listening socket, so there is no race for a TCP port, or with its start-up.
        with socket.create_server(("127.0.0.1", 0)) as server:
            port = server.getsockname()[1]
            chardev = f"socket,id=uart,fd={server.fileno()},server=on,wait=off,nodelay=on"
            machine = ["-machine", "netduinoplus2", "-display", "none", "-monitor", "none", *options]
            process = subprocess.Popen(
                [QEMU, *machine, "-chardev", chardev, "-serial", "chardev:uart", "-kernel", str(image)],
                stdin=subprocess.DEVNULL,
                stderr=log,
                pass_fds=[server.fileno()],
                start_new_session=True,
                preexec_fn=(lambda: prctl(PR_SET_PDEATHSIG, signal.SIGKILL)) if prctl else None,
            )
        try:
            yield f"socket://127.0.0.1:{port}"
        except DeviceError as error:
            log.seek(0)
            if process.poll() is not None and (message := log.readline().decode(errors="replace").strip()):
                raise DeviceError(f"{error}; QEMU exited with the message: {message}") from None
            raise
        finally:
            process.kill()
            process.wait()
