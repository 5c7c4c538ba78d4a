"""One trial's use of hardware: the device addresses, and the captures that are stored for replay."""

import io
import json
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bench.dsp.arrays import FloatArray
from devices.link.connection import Address
from devices.link.transcript import Transcript
from lab.errors import UserError
from lab.notebook import artefacts
from lab.notebook.records import Artefact

WARNING_TEMPLATES = {
    "clipped_samples": "{:.0f} samples were clipped: lower the level, or the microphones' gain.",
    "lost_samples": "{:.0f} samples were lost in transfer from the nodes, and replaced with silence.",
    "dropouts": "{:.0f} playbacks dropped samples, and were played again.",
}


@dataclass(frozen=True)
class PlaybackCapture:
    """The audio and console output recorded during one playback."""

    audio: FloatArray
    """The mixture, then each talker alone [1 + talkers, channels, samples]: microphones, then processed outputs."""
    lines: dict[str, Any] = field(default_factory=dict)
    """The speech duration and timed lines of each console, by name, in JSON types."""


@dataclass(frozen=True)
class ProcessedCapture:
    """A board's processed output and its first raw microphone. All signals are [samples], on the node's clock."""

    output: FloatArray
    raw: FloatArray
    reference: FloatArray
    """The first talker alone."""
    rate: int


@dataclass
class DeviceObservation:
    """The output, during one trial, of a board that is scored as an algorithm."""

    device: str
    firmware: str | None = None
    transcript: Transcript = field(default_factory=Transcript)
    results: list[Any] = field(default_factory=list)
    """One `ConsoleResponse` or `ProcessedCapture` per playback."""
    error: str | None = None


class HardwareSession:
    """Records or replays one trial's playbacks.

    `addresses` maps device names to real boards. With a `capture_path`, playbacks are read from that file and no
    device is opened.
    """

    def __init__(self, addresses: dict[str, Address], capture_path: Path | None = None) -> None:
        self.addresses = addresses
        self.exit_stack = ExitStack()
        """Closed when the trial's signals have been captured."""
        self.conditions: dict[str, float] = {}
        self.observations: dict[str, DeviceObservation] = {}
        self.replaying = capture_path is not None
        self._captures: dict[str, PlaybackCapture] = {}
        self._request_counts: Counter[tuple[str, ...]] = Counter()
        if capture_path:
            self._load_captures(capture_path)

    def add_to_condition(self, name: str, amount: float) -> None:
        """Add `amount` to the counter `name` in `conditions`."""
        self.conditions[name] = self.conditions.get(name, 0) + float(amount)

    def record_or_replay(self, identity: tuple[str, ...], record: Callable[[], PlaybackCapture]) -> PlaybackCapture:
        """Return the next capture for `identity`: the result of `record`, or the stored one when replaying."""
        self._request_counts[identity] += 1  # two files in different directories may have the same identity
        key = json.dumps([*identity, self._request_counts[identity]])
        if not self.replaying:
            self._captures[key] = record()
        elif key not in self._captures:
            raise UserError(f"the replayed run never played {', '.join(identity)}")
        return self._captures[key]

    def list_warnings(self) -> list[str]:
        """Return one message for each kind of capture fault that occurred."""
        return [
            text.format(self.conditions[name]) for name, text in WARNING_TEMPLATES.items() if self.conditions.get(name)
        ]

    def build_artefacts(self, subjects: Iterable[str]) -> list[Artefact]:
        """Return the `.npz` capture and its warnings, or an empty list if nothing was played."""
        if not self._captures:
            return []
        # These keys are a stored format: changing them would stop existing captures from replaying.
        index = {
            "takes": {key: capture.lines for key, capture in self._captures.items()},
            "conditions": self.conditions,
            "boards": {name: [board.device, board.firmware, board.error] for name, board in self.observations.items()},
        }
        arrays = [_pack_audio(capture.audio) for capture in self._captures.values()]
        file = io.BytesIO()
        np.savez(file, *arrays, index=np.frombuffer(json.dumps(index).encode(), np.uint8))
        stored = [
            Artefact(
                "capture",
                "capture",
                content=file.getvalue(),
                suffix=".npz",
                subjects=tuple(subjects),
                always_retained=True,
            )
        ]
        if warnings := self.list_warnings():
            stored.append(artefacts.build_text("flaws of the capture", "\n".join(warnings)))
        return stored

    def _load_captures(self, capture_path: Path) -> None:
        with np.load(capture_path, allow_pickle=False) as stored:
            index = json.loads(stored["index"].tobytes())
            for number, (key, lines) in enumerate(index["takes"].items()):
                audio = stored[f"arr_{number}"]
                if audio.dtype == np.int16:
                    audio = audio / np.float32(2**15)
                self._captures[key] = PlaybackCapture(audio, lines)
        self.conditions = index["conditions"]
        for name, (device, firmware, error) in index["boards"].items():
            self.observations[name] = DeviceObservation(device, firmware, error=error)


def _pack_audio(audio: FloatArray) -> Any:
    """Return `audio` as int16 if that is lossless, otherwise unchanged."""
    pcm = np.clip(audio * 2**15, -(2**15), 2**15 - 1).astype(np.int16)
    return pcm if np.array_equal(pcm, audio * 2**15) else audio
