"""Exports of Articulate Assistant Advanced (AAA): scanlines, settings and a prompt, in files with one stem."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from devices.ultrasound.capture import Capture, CaptureError, Pixels
from devices.ultrasound.limits import MAX_SIDE, check_file, check_size, compute_frames_per_block, translate_read_errors
from devices.ultrasound.scan_conversion import IMAGE_SHAPE, FanGeometry, scan_convert
from devices.ultrasound.sidecar_files import find_sidecar_file
from devices.ultrasound.text import read_text

SIDECAR_ENDINGS = ("US.txt", "_Track0.wav", ".param", ".txt", ".wav")
_SETTINGS_ENDINGS = (".param", "US.txt")
_SETTING_RANGES = {
    "NumVectors": (2, MAX_SIDE),
    "PixPerVector": (2, MAX_SIDE),
    "ZeroOffset": (0, 1e5),
    "BitsPerPixel": (8, 8),
    "Angle": (1e-4, 1),
    "FramesPerSec": (0.1, 1e4),
    "TimeInSecsOfFirstFrame": (-1e4, 1e4),
}


def find_ult_file(sidecar: Path) -> Path:
    """Return the `.ult` file that a settings, prompt or audio file belongs to."""
    # A stem can itself end in 'US', so try every ending that matches.
    stems = [
        sidecar.name[: -len(ending)] for ending in SIDECAR_ENDINGS if sidecar.name.lower().endswith(ending.lower())
    ]
    for stem in stems:
        if path := find_sidecar_file(sidecar.parent / f"{stem}.ult", [".ult"]):
            return path
    raise CaptureError(f"{sidecar} contains no images, and its scanline file, {stems[0]}.ult, is missing")


class AaaCapture(Capture):
    shape = IMAGE_SHAPE

    def __init__(self, path: Path) -> None:
        byte_count = check_file(path)
        settings = _read_settings(path)
        self._path = path
        self.fan = FanGeometry(
            line_count=int(settings["NumVectors"]),
            depth=int(settings["PixPerVector"]),
            apex=settings["ZeroOffset"],
            angle=settings["Angle"],
        )
        frame_count, extra_bytes = divmod(byte_count, self.fan.line_count * self.fan.depth)
        if extra_bytes:
            raise CaptureError(
                f"{path} is truncated, or its settings belong to another recording: {byte_count} bytes "
                f"are not a whole number of frames of {self.fan.line_count} x {self.fan.depth}"
            )
        check_size(path, frame_count, self.shape)
        self.times = settings["TimeInSecsOfFirstFrame"] + np.arange(frame_count) / settings["FramesPerSec"]
        if (prompt := find_sidecar_file(path, [".txt"])) and prompt.stat().st_size:
            # AAA declares no encoding. Escapes keep two prompts distinct where U+FFFD would not.
            self.prompt = read_text(prompt, "backslashreplace").partition("\n")[0].strip() or None

    def read_frames(self) -> Iterator[Pixels]:
        frames_per_block = min(
            compute_frames_per_block(self.shape), compute_frames_per_block((self.fan.line_count, self.fan.depth))
        )
        with translate_read_errors(self._path, "a complete AAA export", ValueError), self._path.open("rb") as file:
            for start in range(0, len(self.times), frames_per_block):
                shape = (min(frames_per_block, len(self.times) - start), self.fan.line_count, self.fan.depth)
                yield scan_convert(np.fromfile(file, np.uint8, math.prod(shape)).reshape(shape), self.fan)


def _read_settings(ult_path: Path) -> dict[str, float]:
    if (path := find_sidecar_file(ult_path, _SETTINGS_ENDINGS)) is None:
        names = " or ".join(ult_path.stem + ending for ending in _SETTINGS_ENDINGS)
        raise CaptureError(f"the settings of {ult_path} are missing: expected {names} in the same directory")
    pairs = (line.partition("=") for line in read_text(path).splitlines())
    raw_values = {key.strip(): value.strip() for key, _, value in pairs}
    settings = {}
    for key, (low, high) in _SETTING_RANGES.items():
        if key not in raw_values:
            raise CaptureError(f"{path} lacks the setting {key}")
        try:
            settings[key] = float(raw_values[key].replace(",", "."))
        except ValueError:
            raise CaptureError(f"{path}: {key} is {raw_values[key][:40]!r}, not a number") from None
        if not low <= settings[key] <= high:
            allowed = f"{low:g}" if low == high else f"from {low:g} to {high:g}"
            raise CaptureError(f"{path}: {key} is {settings[key]:g}, but must be {allowed}")
    if settings["Angle"] * (settings["NumVectors"] - 1) > 2 * math.pi:
        raise CaptureError(f"{path}: Angle makes the fan wider than 2 pi; expected radians between adjacent scanlines")
    return settings
