"""Drops frames that duplicate the previous one, as when a frame grabber runs faster than the scanner.

Lossy coding makes a duplicate differ slightly, and so does a tongue at rest, so no fixed threshold separates them. A
duplicate is instead a local minimum: a frame that changes far less than some frame shortly before it and some frame
shortly after it. A static interval has no such neighbours, and is retained.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from devices.ultrasound.capture import Pixels, Times

_MAX_CHANGE_RATIO = 0.45
_WINDOW_SECONDS = 0.055
_GRID_SIZE = 16
_ROWS_PER_TILE = 4
# The tiles with the largest change are ignored: a clock or a cursor moves while the ultrasound image repeats.
_IGNORED_TILE_FRACTION = 0.04


def drop_duplicate_frames(times: Times, blocks: Iterable[Pixels]) -> Iterator[tuple[Times, Pixels]]:
    """Yield (times, frames) without duplicates, from `blocks` that hold len(times) frames in total.

    The first and the last frame are always retained, and no yielded block is empty.
    """
    radius = 1
    if len(times) > 1:
        radius = int(np.clip(round(_WINDOW_SECONDS / np.median(np.diff(times))), 1, 8))
    # Frame i is at index i + radius. NaN pads both ends.
    changes = np.full(len(times) + 2 * radius, np.nan)
    pending_blocks: deque[Pixels] = deque()
    read_count = classified_count = 0
    previous = None
    for block in chain(blocks, [None]):
        if block is not None and len(block):
            rows = block[:, np.linspace(0, block.shape[1] - 1, _GRID_SIZE * _ROWS_PER_TILE).astype(int)]
            change = _measure_frame_changes(np.concatenate([rows[:1] if previous is None else previous, rows]))
            changes[radius + read_count : radius + read_count + len(block)] = change
            changes[radius] = np.nan
            previous = rows[-1:]
            read_count += len(block)
            pending_blocks.append(block)
        while pending_blocks and (block is None or classified_count + len(pending_blocks[0]) + radius <= read_count):
            ready = pending_blocks.popleft()
            start, classified_count = classified_count, classified_count + len(ready)
            keep = ~_flag_duplicates(changes[start : classified_count + 2 * radius], radius)
            keep[-1] |= classified_count == len(times)
            if keep.any():
                yield times[start:classified_count][keep], ready if keep.all() else ready[keep]


def _measure_frame_changes(rows: Pixels) -> NDArray[np.float64]:
    """Return the absolute difference [frames - 1] between consecutive frames of `rows` [frames, rows, columns]."""
    difference = np.maximum(rows[1:], rows[:-1]) - np.minimum(rows[1:], rows[:-1])
    bands = difference.reshape(len(difference), _GRID_SIZE, _ROWS_PER_TILE, -1).sum(axis=2, dtype=np.uint16)
    edges = np.arange(_GRID_SIZE) * rows.shape[2] // _GRID_SIZE
    tiles = np.sort(np.add.reduceat(bands, edges, axis=2, dtype=np.uint32).reshape(len(difference), -1))
    return np.asarray(tiles[:, : round(_GRID_SIZE**2 * (1 - _IGNORED_TILE_FRACTION))].sum(axis=1), np.float64)


def _flag_duplicates(changes: NDArray[np.float64], radius: int) -> NDArray[np.bool_]:
    """Return the duplicate flags [frames] for `changes` [radius + frames + radius].

    Near an end of the capture, only the side with a complete window is used.
    """
    peaks = sliding_window_view(changes, radius).max(axis=1)
    return np.asarray(changes[radius:-radius] < _MAX_CHANGE_RATIO * np.fmin(peaks[: -radius - 1], peaks[radius + 1 :]))
