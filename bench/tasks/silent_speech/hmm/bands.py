"""The frames that each phone of a transcript may occupy. Nothing outside them is scored or stored."""

from typing import NamedTuple

import numpy as np

from bench.dsp.arrays import IntArray
from bench.tasks.silent_speech.hmm.model import Example

SLACK_FRAMES = 5  # on each side of a phone's estimated times
UNTIMED_SLACK_FRAMES = 500  # the same, when the estimate is a uniform segmentation


class Band(NamedTuple):
    """Slot k may occupy the frames `first[k]` to `end[k]`. Both arrays are non-decreasing."""

    first: IntArray
    end: IntArray

    def widen_by(self, slack: int) -> "Band":
        return Band(np.maximum(self.first - slack, 0), np.minimum(self.end + slack, self.end[-1]))


def segment_example(example: Example, sizes: IntArray) -> Band:
    """Return the example's times, or else an equal duration for each state. `sizes` [phones] counts their states."""
    frame_count = len(example.features)
    if example.starts is None:
        state_counts = sizes[example.phones]
        starts = (state_counts.cumsum() - state_counts) * frame_count // state_counts.sum()
    else:
        starts = np.maximum.accumulate(np.clip(example.starts, 0, frame_count), dtype=np.int64)
    return Band(np.append(0, starts[1:]), np.append(starts[1:], frame_count))


def assign_uniform_states(example: Example, sizes: IntArray) -> IntArray:
    """Return the state [frames] when each phone's frames are divided equally between its states."""
    first, end = segment_example(example, sizes)
    slots = np.arange(len(first)).repeat(end - first)
    phones = example.phones[slots]
    elapsed = (np.arange(len(slots)) - first[slots] + 0.5) / (end - first)[slots]
    states: IntArray = (sizes.cumsum() - sizes)[phones] + (elapsed * sizes[phones]).astype(int)
    return states


def compute_min_frames(phones: IntArray, sizes: IntArray, optional: int | None) -> IntArray:
    """Return the minimum frame count [slots] of each phone of a transcript."""
    return np.where(phones == optional, 0, np.minimum(sizes[phones], 2))


def build_initial_band(example: Example, sizes: IntArray, optional: int | None, slack: int | None = None) -> Band:
    """Return a band around `segment_example` that contains a path whenever the utterance is long enough."""
    first, end = segment_example(example, sizes)
    min_frames = compute_min_frames(example.phones, sizes, optional)
    earliest_starts = min_frames.cumsum() - min_frames
    # Move starts later until each phone has its minimum duration, and earlier where they would pass the end.
    spare = np.minimum(np.maximum.accumulate(first - earliest_starts), end[-1] - min_frames.sum())
    feasible_starts = np.append(0, (earliest_starts + spare)[1:])
    if slack is None:
        slack = UNTIMED_SLACK_FRAMES if example.starts is None else SLACK_FRAMES
    return Band(np.minimum(first, feasible_starts), np.maximum(end, np.append(feasible_starts[1:], end[-1]))).widen_by(
        slack
    )
