"""The data types of HMM training and decoding."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bench.dsp.arrays import FloatArray, IntArray


class Segment(NamedTuple):
    phone: int
    first: int
    end: int  # the last frame + 1


def build_segments(phones: IntArray, starts: IntArray, frame_count: int) -> list[Segment]:
    """Return consecutive segments that begin at `starts`. The last ends at `frame_count`."""
    return list(map(Segment, phones.tolist(), starts.tolist(), [*starts[1:].tolist(), frame_count]))


class Example(NamedTuple):
    """An utterance: features [frames, dims], its phones in order, and the first frame of each if that is known."""

    features: FloatArray
    phones: IntArray
    starts: IntArray | None = None

    def apply_segments(self, segments: list[Segment]) -> "Example":
        """Return an example with the same features, and the phones and times of `segments`."""
        phones, starts, _ = np.array(segments).T
        return Example(self.features, phones, starts)


@dataclass(frozen=True, eq=False)
class Topology:
    """Phone p has the states `edges[p]` to `edges[p + 1]`, and none if it does not occur in training.

    A phone is entered at its first state and left from its last. Any state may jump to any later one, so two frames fit
    any number of states. `log_transitions[s, j]` is the log probability of advancing j states from s; for a last state,
    j = 1 leaves the phone.
    """

    edges: IntArray
    log_transitions: FloatArray

    @cached_property
    def sizes(self) -> IntArray:
        return np.diff(self.edges)


@dataclass(frozen=True, eq=False)
class Model:
    """State s has the Gaussians `mixtures[s]` to `mixtures[s + 1]`: weights [Gaussians], the rest [Gaussians, dims]."""

    topology: Topology
    mixtures: IntArray
    weights: FloatArray
    means: FloatArray
    variances: FloatArray

    @cached_property
    def centre(self) -> FloatArray:
        """The origin [dims] of the features. Without it, an offset would swamp their squares in single precision."""
        centre: FloatArray = np.average(self.means, axis=0, weights=self.weights).astype(np.float32)
        return centre

    @cached_property
    def matrix(self) -> FloatArray:
        """[Gaussians, 2 dims + 1]. Its product with [x, x^2, 1] is the log of each Gaussian's weighted density."""
        means = self.means - self.centre
        constant = np.log(self.weights) - (means**2 / self.variances + np.log(2 * np.pi * self.variances)).sum(1) / 2
        return np.column_stack([means / self.variances, -0.5 / self.variances, constant]).astype(np.float32)
