"""A virtual voice remote: the Python equivalent of `firmware/commands.c`, over the appliance model."""

import time

import numpy as np

from devices.link.frames import HELLO
from devices.link.host import Identity
from devices.link.responder import Responder
from devices.voice_remote.appliance import Appliance
from devices.voice_remote.messages import KIND, Command

IDENTITY = Identity(KIND, "python-1", "virtual")


def boot_remote() -> Responder:
    """Return the firmware of a voice remote that has just been powered on."""
    return Responder(IDENTITY, _VirtualRemote().execute_command)


class _VirtualRemote:
    def __init__(self) -> None:
        self._appliance = Appliance()
        self._audio: bytearray | None = None
        self._last_tick_ms = time.monotonic_ns() // 10**6
        self._host_controls_clock = False

    def execute_command(self, command: int, payload: bytes) -> bytes | None:
        now_ms = time.monotonic_ns() // 10**6
        appliance = self._appliance
        argument = int.from_bytes(payload, "little")
        if not self._host_controls_clock:
            appliance.advance_clock(now_ms - self._last_tick_ms)
        self._last_tick_ms = now_ms
        if command == Command.AUDIO:
            if self._audio is not None:
                self._audio += payload[: len(payload) // 2 * 2]
            return b""
        audio = self._audio
        self._audio = None
        if command == HELLO:
            self._host_controls_clock = False
        elif command == Command.BEGIN and not payload:
            self._audio = bytearray()
        elif command == Command.END and not payload and audio is not None:
            appliance.process_utterance(np.frombuffer(audio, "<i2"))
        elif command == Command.KEY and payload in (b"A", b"B", b"C"):
            appliance.press_key(payload.decode())
        elif command == Command.INFRARED and len(payload) == 4:
            appliance.receive_infrared(argument)
        elif command == Command.CLOCK and len(payload) == 4:
            self._host_controls_clock = True
            appliance.advance_clock(argument)
        elif command != Command.STATE or payload:
            return None
        return appliance.report.to_bytes()
