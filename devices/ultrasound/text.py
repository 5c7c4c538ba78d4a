"""Reads the text files that accompany a capture."""

import json
from pathlib import Path

from devices.ultrasound.capture import CaptureError
from devices.ultrasound.limits import MAX_TEXT_BYTES, check_file, translate_read_errors


def read_text(path: Path, errors: str = "strict") -> str:
    """Return the text of a file in UTF-8, or UTF-16 as Praat writes it, with line endings normalised."""
    if check_file(path) > MAX_TEXT_BYTES:
        raise CaptureError(f"{path} is larger than {MAX_TEXT_BYTES >> 20} MB, the limit for text")
    with translate_read_errors(path, "text in UTF-8 or UTF-16", UnicodeError):
        with path.open("rb") as file:
            encoding = json.detect_encoding(file.read(4))
        return path.read_text(encoding, errors)
