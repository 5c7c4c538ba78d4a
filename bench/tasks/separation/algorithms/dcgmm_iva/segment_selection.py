"""The talkers' positions, and the segments of a recording that the filters are estimated from."""

from dataclasses import dataclass

import numpy as np

from bench.dsp.arrays import FloatArray, IntArray
from bench.tasks.separation.algorithms.dcgmm_iva.localisation import locate_talkers
from bench.tasks.separation.algorithms.dcgmm_iva.onsets import MicPairs
from bench.tasks.separation.algorithms.dcgmm_iva.recording import Recording

MAX_FRAMES = 160
SEGMENT_SECONDS = 2.5
TRAINING_SEGMENT_COUNT = 10
MAX_CANDIDATE_SEGMENTS = 480
MAX_CANDIDATE_FRAMES = 2880
MAX_FRAMES_PER_SEGMENT = 32


@dataclass(frozen=True)
class SegmentSelection:
    positions: FloatArray | None
    """[talkers, 3], if any microphones are close enough together to estimate them."""
    starts: IntArray | None
    """The training segments' start samples, or None for the whole recording."""

    def read_training_audio(self, recording: Recording) -> FloatArray:
        """Return the selected segments of `recording`, concatenated as [mics, samples]."""
        if self.starts is None:
            return recording.read(0, recording.sample_count)
        return recording.read_segments(self.starts, int(SEGMENT_SECONDS * recording.rate))


def select_segments(recording: Recording, pairs: MicPairs, talker_count: int) -> SegmentSelection:
    """Locate the talkers, and select the training segments.

    In a long recording, the segment that each talker dominates most is selected in round-robin order, so a talker
    with little speech is represented equally.
    """
    rate, sample_count = recording.rate, recording.sample_count
    length = int(SEGMENT_SECONDS * rate)
    if sample_count <= TRAINING_SEGMENT_COUNT * length:
        if not pairs:
            return SegmentSelection(None, None)
        correlations = pairs.compute_correlations(recording.read(0, sample_count), rate, MAX_FRAMES)
        return SegmentSelection(locate_talkers(pairs, correlations, talker_count)[0], None)

    segment_count = min(sample_count // length, MAX_CANDIDATE_SEGMENTS) if pairs else TRAINING_SEGMENT_COUNT
    starts = np.linspace(0, sample_count - length, segment_count).astype(int)
    if not pairs:
        return SegmentSelection(None, starts)
    frames_per_segment = min(MAX_CANDIDATE_FRAMES // segment_count, MAX_FRAMES_PER_SEGMENT)
    correlations = np.hstack(
        [pairs.compute_correlations(recording.read(n, n + length), rate, frames_per_segment) for n in starts]
    )
    positions, fits = locate_talkers(pairs, correlations, talker_count)
    presence = (fits * (fits == fits.max(axis=0))).reshape(talker_count, segment_count, frames_per_segment).sum(axis=2)
    selected = []
    for turn in range(TRAINING_SEGMENT_COUNT):
        selected.append(presence[turn % talker_count].argmax())
        presence[:, selected[-1]] = -1
    return SegmentSelection(positions, starts[sorted(selected)])
