"""The input and output types of a separation algorithm."""

from dataclasses import dataclass

import numpy as np

from bench.dsp.arrays import FloatArray, IntArray


@dataclass(frozen=True)
class Truth:
    """The ground truth of a scene, for oracle algorithms."""

    images: FloatArray
    """Each talker alone at each microphone [talkers, mics, samples]."""
    noise: FloatArray
    """[mics, samples]"""
    seats: FloatArray
    """The talkers' positions [talkers, 3], in metres."""


@dataclass(frozen=True)
class Mixture:
    """The input of a separation algorithm."""

    audio: FloatArray
    """[mics, samples], node after node. The first microphone is the reference."""
    rate: int
    mics: FloatArray
    """The microphones' positions [mics, 3], in metres."""
    nodes: tuple[slice, ...]
    """Each node's rows of `audio` and `mics`."""
    talkers: int
    rng: np.random.Generator
    truth: Truth | None = None
    """For oracle algorithms only."""


@dataclass(frozen=True)
class Separated:
    """The output of a separation algorithm, which may also return only the `signals` array."""

    signals: FloatArray
    """Each talker's image at the reference microphone [talkers, samples], in any order."""
    bytes_per_node: float | None = None
    bearings: FloatArray | None = None
    """[talkers, nodes] in radians, anticlockwise from x; a row is taken to be one talker. NaN where unknown."""
    drawn_from: IntArray | None = None
    """If `bearings` are the true ones plus a simulated error: the talker index of each [talkers, nodes]."""
    positions: FloatArray | None = None
    """The position of each signal's talker [talkers, 3], in metres. NaN where unknown."""


def count_stft_bytes(channel_count: int, bin_count: int, frame_count: int) -> int:
    """Return the size in bytes of a single-precision complex STFT."""
    return 8 * channel_count * bin_count * frame_count
