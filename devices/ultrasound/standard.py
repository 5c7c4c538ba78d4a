"""Converts any capture to frames of one size and orientation."""

from collections.abc import Iterator

import numpy as np

from devices.ultrasound.capture import Capture, Pixels, Times
from devices.ultrasound.duplicate_frames import drop_duplicate_frames
from devices.ultrasound.resize import resize_frames
from devices.ultrasound.view import View, check_view


def standardise(capture: Capture, view: View) -> Iterator[tuple[Times, Pixels]]:
    """Yield non-empty blocks of times [frames] in seconds and images [frames, *view.size], without duplicate frames."""
    check_view(capture, view)
    left, top, right, bottom = view.crop or (0, 0, None, None)
    cropped = (block[:, top:bottom, left:right] for block in capture.read_frames())
    for times, block in drop_duplicate_frames(capture.times, cropped):
        oriented = resize_frames(block, view.size)[:, :: -1 if view.flip else 1, :: -1 if view.mirror else 1]
        yield times + view.offset, np.ascontiguousarray(oriented)
