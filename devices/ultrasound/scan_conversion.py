"""Scan conversion: from samples along scanlines to a fan-shaped image."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from devices.ultrasound.capture import Pixels

IMAGE_SHAPE = (240, 320)
"""Rows and columns. With about 64 scanlines, a larger image has no more detail."""


@dataclass(frozen=True)
class FanGeometry:
    line_count: int
    depth: int
    """Samples on a scanline."""
    apex: float
    """From the apex to sample 0, in samples."""
    angle: float
    """Between neighbouring scanlines, in radians."""

    def locate_pixels(self) -> tuple[NDArray[np.float64], NDArray[np.float64], float]:
        """Return the scanline and sample coordinates of each pixel [rows, columns], and the pixel pitch in samples.

        Pixels are square, and the whole fan just fits, with the probe at the bottom and scanline 0 on the left.
        """
        half_angle = self.angle * (self.line_count - 1) / 2
        radius = self.apex + self.depth - 1
        bottom = min(self.apex * np.cos(half_angle), radius * np.cos(half_angle))
        pitch = max(
            (radius - bottom) / IMAGE_SHAPE[0], 2 * radius * np.sin(min(half_angle, np.pi / 2)) / IMAGE_SHAPE[1]
        )
        y = (radius + bottom) / 2 - (np.arange(IMAGE_SHAPE[0])[:, None] - (IMAGE_SHAPE[0] - 1) / 2) * pitch
        x = (np.arange(IMAGE_SHAPE[1]) - (IMAGE_SHAPE[1] - 1) / 2) * pitch
        return (np.arctan2(x, y) + half_angle) / self.angle, np.hypot(x, y) - self.apex, float(pitch)


@lru_cache(maxsize=8)
def _build_lookup_table(fan: FanGeometry) -> tuple[int, NDArray[np.uint32]]:
    """Return the number of samples to average, and the table [pixels in the fan, 4] for `interpolate_scanlines`."""
    line, sample, pitch = fan.locate_pixels()
    inside = np.flatnonzero((line >= 0) & (line <= fan.line_count - 1) & (sample >= 0) & (sample <= fan.depth - 1))
    # A pixel can span several samples, and interpolating between only two would increase the speckle.
    span = int(np.clip(round(pitch), 1, fan.depth - 1))
    line = line.flat[inside]
    sample = np.clip(sample.flat[inside] - (span - 1) / 2, 0, fan.depth - span)
    line_index = np.minimum(line // 1, fan.line_count - 2)
    sample_index = np.minimum(sample // 1, fan.depth - span - 1)
    columns = [
        inside,
        line_index * fan.depth + sample_index,
        np.rint((line - line_index) * 256),
        np.rint((sample - sample_index) * 256),
    ]
    return span, np.stack(columns, axis=1).astype(np.uint32)


def scan_convert(scanlines: Pixels, fan: FanGeometry) -> Pixels:
    """Convert `scanlines` [frames, lines, depth] to images [frames, rows, columns]: bilinear, black outside the fan."""
    from devices.ultrasound.scan_conversion_kernel import interpolate_scanlines

    span, table = _build_lookup_table(fan)
    images = np.zeros((len(scanlines), *IMAGE_SHAPE), np.uint8)
    interpolate_scanlines(
        scanlines.reshape(len(scanlines), -1), fan.depth, span, table, images.reshape(len(scanlines), -1)
    )
    return images
