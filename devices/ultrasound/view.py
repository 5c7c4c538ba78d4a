"""The crop, orientation, size and time offset applied to a capture's images."""

from dataclasses import dataclass

from devices.ultrasound.capture import Capture, CaptureError
from devices.ultrasound.limits import MAX_SECONDS, MAX_SIDE


@dataclass(frozen=True)
class View:
    crop: tuple[int, int, int, int] | None = None
    """Left, top, right and bottom, in pixels, before any mirroring. Right and bottom are exclusive."""
    mirror: bool = False
    flip: bool = False
    """Whether to flip vertically."""
    offset: float = 0
    """Seconds added to the frames' times."""
    size: tuple[int, int] = (128, 160)
    """Rows and columns."""


def check_view(capture: Capture, view: View) -> None:
    """Raise CaptureError if `view` is invalid for `capture`. The message names no file: a capture may have none."""
    rows, columns = capture.shape
    left, top, right, bottom = view.crop or (0, 0, columns, rows)
    if not (0 <= left < right <= columns and 0 <= top < bottom <= rows):
        raise CaptureError(
            f"the crop (left {left}, top {top}, right {right}, bottom {bottom}) "
            f"is not a rectangle inside the image, which is {columns} wide and {rows} high"
        )
    if not 0 < min(view.size) <= max(view.size) <= MAX_SIDE:
        raise CaptureError(f"size: expected 1 to {MAX_SIDE} pixels a side, got {view.size}")
    if not abs(view.offset) <= MAX_SECONDS:
        raise CaptureError(f"offset: expected at most {MAX_SECONDS} s in magnitude, got {view.offset} s")
