"""The beam geometry and its scan conversion. Depths are in fan radii from the apex of the fan."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from devices.ultrasound.capture import Pixels
from devices.ultrasound.scan_conversion_kernel import interpolate_scanlines

BEAM_COUNT, SAMPLE_COUNT = 64, 160
ANGLES = np.linspace(-0.8, 0.8, BEAM_COUNT)
DEPTHS = np.linspace(0.15, 1, SAMPLE_COUNT)


def convert_scans(brightness: Pixels, size: tuple[int, int]) -> Pixels:
    """Convert `brightness` [frames, beams, samples] to images [frames, rows, columns], with the tip on the right."""
    frames = np.zeros((len(brightness), size[0] * size[1]), np.uint8)
    interpolate_scanlines(brightness.reshape(len(brightness), -1), SAMPLE_COUNT, 1, _build_lookup_table(size), frames)
    return frames.reshape(-1, *size)


def _locate_pixels(size: tuple[int, int]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the fractional beam and sample index [rows, columns] of each pixel. Every size has the same view."""
    up = 1.03 - 1.1 * (np.arange(size[0])[:, None] + 0.5) / size[0]
    forward = 1.46 * ((np.arange(size[1]) + 0.5) / size[1] - 0.5)
    beam = (np.arctan2(forward, up) - ANGLES[0]) / (ANGLES[1] - ANGLES[0])
    return beam, (np.hypot(forward, up) - DEPTHS[0]) / (DEPTHS[1] - DEPTHS[0])


@lru_cache(maxsize=2)
def _build_lookup_table(size: tuple[int, int]) -> NDArray[np.uint32]:
    """Return [pixels in the fan, 4]: the pixel index, the sample index, and two interpolation weights out of 256."""
    beam, sample = (part.ravel() for part in _locate_pixels(size))
    pixels = np.flatnonzero((beam >= 0) & (beam < BEAM_COUNT - 1) & (sample >= 0) & (sample < SAMPLE_COUNT - 1))
    (beam_fraction, beam), (sample_fraction, sample) = np.modf(beam[pixels]), np.modf(sample[pixels])
    return (
        np.stack([pixels, beam * SAMPLE_COUNT + sample, 256 * beam_fraction, 256 * sample_fraction], axis=1)
        .round()
        .astype(np.uint32)
    )
