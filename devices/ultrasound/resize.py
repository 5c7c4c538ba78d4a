"""Bicubic resizing that matches Pillow's, computed as products with the non-zero band of each weight matrix."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from devices.ultrasound.capture import Pixels

# Outputs per matrix product. A larger tile multiplies mostly zeros; a smaller one is inefficient in BLAS.
_TILE_SIZE = 16
_CACHED_PIXELS = 300_000


@lru_cache(maxsize=16)
def _build_weight_tiles(source: int, target: int) -> list[tuple[slice, slice, NDArray[np.float32]]]:
    """Return the input slice, the output slice and the weights [inputs, outputs] of each tile."""
    scale = source / target
    x = np.abs(np.arange(source)[:, None] + 0.5 - (np.arange(target) + 0.5) * scale) / max(scale, 1)
    weights = np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, np.where(x < 2, ((2.5 - 0.5 * x) * x - 4) * x + 2, 0))
    # Pillow's weights are fixed-point numbers, which determines how halves are rounded.
    weights = np.rint(weights / weights.sum(axis=0) * 2**22) / 2**22
    tiles = []
    for start in range(0, target, _TILE_SIZE):
        outputs = slice(start, start + _TILE_SIZE)
        used = np.flatnonzero(weights[:, outputs].any(axis=1))
        inputs = slice(used[0], used[-1] + 1)
        tiles.append((inputs, outputs, np.ascontiguousarray(weights[inputs, outputs], np.float32)))
    return tiles


def resize_frames(images: Pixels, size: tuple[int, int]) -> Pixels:
    """Resize `images` [frames, rows, columns] to [frames, *size]."""
    _, rows, columns = images.shape
    if (rows, columns) == size:
        return images
    # Pillow resizes a tall image's height first. The order matters where the first pass clips.
    if rows - size[0] > max(0, 2 * (columns - size[1])):
        return np.ascontiguousarray(_resize_width_then_height(images.mT, size[::-1]).mT)
    return _resize_width_then_height(images, size)


def _resize_width_then_height(images: Pixels, size: tuple[int, int]) -> Pixels:
    frame_count, rows, columns = images.shape
    step = max(1, _CACHED_PIXELS // (rows * columns))
    resized = np.empty((frame_count, *size), np.uint8)
    # Upscaling amplifies a half that was rounded differently, so use doubles, whose sums are exact.
    dtype = np.float64 if rows < size[0] or columns < size[1] else np.float32
    buffers = [np.empty((step, *shape), dtype) for shape in ((rows, columns), (rows, size[1]), size)]
    for start in range(0, frame_count, step):
        source, intermediate, output = (buffer[: frame_count - start] for buffer in buffers)
        source[:] = images[start : start + step]
        for inputs, outputs, weights in _build_weight_tiles(columns, size[1]):
            np.matmul(source[:, :, inputs], weights, out=intermediate[:, :, outputs])
        # Pillow rounds to uint8 between its passes, which matters at sharp edges.
        np.floor(np.add(intermediate, 0.5, out=intermediate).clip(0, 255, out=intermediate), out=intermediate)
        for inputs, outputs, weights in _build_weight_tiles(rows, size[0]):
            np.matmul(weights.T, intermediate[:, inputs], out=output[:, outputs])
        resized[start : start + step] = np.add(output, 0.5, out=output).clip(0, 255, out=output)
    return resized
