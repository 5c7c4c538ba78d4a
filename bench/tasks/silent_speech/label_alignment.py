"""Map timed labels to a clip's frames. The two seldom cover the same time range."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bench.dsp.arrays import IntArray
from bench.tasks.silent_speech.clip import FEATURE_RATE_HZ
from bench.tasks.silent_speech.io_types import SILENCE
from devices.ultrasound.capture import Segment, Times

MAX_SHORT_PHONE_FRAMES = 2


@dataclass(frozen=True)
class FrameLabels:
    labels: list[str]
    """Covers every frame, with silence where there is no label."""
    starts: IntArray
    outside_count: int
    """Phones that are dropped because their midpoint is outside the captured time."""
    short_count: int


def align_labels_to_frames(segments: Sequence[Segment], frame_times: Times) -> FrameLabels:
    """Return the labels of `segments` with their first frames. `frame_times` [frames] are in seconds, at 100 Hz."""
    labels, starts = [], []
    outside_count = short_count = covered_frames = 0
    for segment in segments:
        if segment.label == SILENCE:
            continue
        first, end = ((time - frame_times[0]) * FEATURE_RATE_HZ for time in (segment.start, segment.end))
        if not 0 <= (first + end) / 2 <= len(frame_times):
            outside_count += 1
            continue
        first, end = max(round(first), covered_frames), min(round(end), len(frame_times))
        if first > covered_frames:
            labels.append(SILENCE)
            starts.append(covered_frames)
        labels.append(segment.label)
        starts.append(first)
        short_count += end - first <= MAX_SHORT_PHONE_FRAMES
        covered_frames = max(first, end)
    if covered_frames < len(frame_times):
        labels.append(SILENCE)
        starts.append(covered_frames)
    return FrameLabels(labels, np.array(starts), outside_count=outside_count, short_count=short_count)
