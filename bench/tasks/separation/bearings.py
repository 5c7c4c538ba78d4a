"""The directions that a node's microphone geometry can resolve, in the horizontal plane."""

from dataclasses import dataclass

import numpy as np

from bench.dsp.arrays import ComplexArray, FloatArray
from bench.dsp.constants import SPEED_OF_SOUND

MIN_APERTURE_M = 1e-3  # microphones that span less than this along an axis cannot resolve it


def wrap_angles(angles: FloatArray) -> FloatArray:
    """Return `angles` in radians, wrapped to [-pi, pi)."""
    return (angles + np.pi) % (2 * np.pi) - np.pi


@dataclass(frozen=True)
class Aperture:
    """The horizontal geometry of one node's microphones, in metres and radians."""

    centre: FloatArray
    """[2]"""
    offsets: FloatArray
    """The microphones' positions [mics, 2] relative to `centre`."""
    dimensions: int
    """0 for a point, which has no bearings; 1 for a line, which cannot tell front from back; 2 for a plane."""
    axis: float
    """The direction of a line, chosen so that its front lies anticlockwise of it."""

    def compute_bearings(self, points: FloatArray) -> FloatArray:
        """Return the bearings [...] of `points` [..., 2 or 3] from `centre`."""
        return np.asarray(np.arctan2(points[..., 1] - self.centre[1], points[..., 0] - self.centre[0]))

    def fold_to_front(self, bearings: FloatArray) -> FloatArray:
        """Return `bearings` with those behind a line array mirrored to its front, which it cannot distinguish."""
        return self.axis + np.abs(wrap_angles(bearings - self.axis)) if self.dimensions == 1 else bearings

    def compute_steering_vectors(self, bearings: FloatArray, frequencies: FloatArray) -> ComplexArray:
        """Return plane-wave steering vectors [frequencies, bearings, mics], with zero phase at `centre`."""
        advances_s = np.column_stack([np.cos(bearings), np.sin(bearings)]) @ self.offsets.T / SPEED_OF_SOUND
        return np.asarray(np.exp(2j * np.pi * frequencies[:, None, None] * advances_s))


def build_apertures(mics: FloatArray, nodes: tuple[slice, ...]) -> list[Aperture]:
    """Return each node's aperture, given `mics` [mics, 3] and each node's slice of them.

    A line array is assumed to face the other nodes, as arrays along the walls of a room do.
    """
    centres = np.array([mics[node, :2].mean(axis=0) for node in nodes])
    node_apertures = []
    for node, centre in zip(nodes, centres, strict=True):
        offsets = mics[node, :2] - centre
        spreads = np.linalg.svd(offsets, compute_uv=False)
        farthest_offset = offsets[np.linalg.norm(offsets, axis=1).argmax()]
        axis = np.arctan2(farthest_offset[1], farthest_offset[0])
        inward = centres.mean(axis=0) - centre
        side = np.cos(axis) * inward[1] - np.sin(axis) * inward[0]
        if (
            abs(side) < MIN_APERTURE_M
        ):  # no other node to face: face left of the line from the first microphone to the last
            side = np.cos(axis) * (offsets[-1] - offsets[0])[0] + np.sin(axis) * (offsets[-1] - offsets[0])[1]
        node_apertures.append(
            Aperture(centre, offsets, int((spreads > MIN_APERTURE_M).sum()), axis + np.pi * (side < 0))
        )
    return node_apertures
