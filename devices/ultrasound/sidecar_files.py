"""Finds sidecar files: those in a capture's directory that share its stem."""

from collections.abc import Iterable
from pathlib import Path


def find_sidecar_file(capture: Path, endings: Iterable[str]) -> Path | None:
    """Return the first existing file named by the capture's stem and one of `endings`, or None.

    Files from Windows may have any case, so variants such as `.WAV`, `US.TXT` and `.Textgrid` are tried too.
    """
    stem = capture.name if capture.is_dir() else capture.stem
    for ending in endings:
        infix, dot, suffix = ending.rpartition(".")
        for infix_variant in dict.fromkeys([infix, infix.upper(), infix.lower()]):
            for suffix_variant in dict.fromkeys([suffix, suffix.upper(), suffix.lower(), suffix.title()]):
                if (path := capture.parent / (stem + infix_variant + dot + suffix_variant)).is_file():
                    return path
    return None
