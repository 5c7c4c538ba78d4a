"""The messages between the remote and its host. docs/protocol.md specifies the bytes."""

import struct
from dataclasses import dataclass, replace
from enum import IntEnum

KIND = "voice-remote"
RATE = 8000
MAX_SAMPLES = 4 * RATE
MAX_WORDS = 24
LCD_WIDTH = 16
NO_WORD = 255


class Command(IntEnum):
    STATE = 0x10
    KEY = 0x11
    BEGIN = 0x12
    AUDIO = 0x13
    END = 0x14
    INFRARED = 0x15
    CLOCK = 0x16
    COST = 0x17


class Mode(IntEnum):
    ASLEEP = 0
    IDLE = 1
    FIRST_TAKE = 2
    SECOND_TAKE = 3
    LEARNING = 4
    LISTENING = 5


class Verdict(IntEnum):
    NONE = 0
    ACCEPTED = 1
    REJECTED = 2
    TOO_LOUD = 3
    TOO_QUIET = 4
    TOO_FAST = 5
    TOO_LONG = 6


_REPORT = struct.Struct(f"<4B5I{2 * LCD_WIDTH}s")


@dataclass(frozen=True)
class Report:
    """The remote's observable state. `verdict`, `nearest`, `distance` and `sample_count` are of the last utterance."""

    mode: Mode = Mode.IDLE
    verdict: Verdict = Verdict.NONE
    word_count: int = 0
    nearest: int = NO_WORD
    distance: int = 0
    """Q16, like the threshold."""
    threshold: int = 0
    sample_count: int = 0
    send_count: int = 0
    """The number of infrared codes sent."""
    code: int = 0
    """The last infrared code sent."""
    lcd: tuple[str, str] = ("", "")

    def to_bytes(self) -> bytes:
        *numbers, lines = vars(self).values()
        return _REPORT.pack(*numbers, "".join(line.ljust(LCD_WIDTH) for line in lines).encode())

    @classmethod
    def from_bytes(cls, payload: bytes) -> "Report":
        """Parse a report. Raises ValueError if its length, mode or verdict is invalid."""
        if len(payload) != _REPORT.size:
            raise ValueError(f"expected a report of {_REPORT.size} bytes, got {len(payload)}")
        mode, verdict, *numbers, lcd_bytes = _REPORT.unpack(payload)
        text = lcd_bytes.decode("ascii", "replace")
        lcd = text[:LCD_WIDTH].rstrip(), text[LCD_WIDTH:].rstrip()
        return replace(cls(Mode(mode), Verdict(verdict), *numbers), lcd=lcd)
