"""Room geometry and microphone positions. All lengths are in metres."""

import itertools
from collections.abc import Sequence

import numpy as np

from bench.dsp.arrays import FloatArray
from bench.scenario.scene_schema import Node, Room


def build_array_layout(nodes: Sequence[Node]) -> tuple[FloatArray, tuple[slice, ...]]:
    """Return all microphone positions [mics, 3], and each node's slice of those rows."""
    arrays = [compute_mic_positions(node) for node in nodes]
    boundaries = itertools.accumulate(map(len, arrays), initial=0)
    return np.concatenate(arrays), tuple(itertools.starmap(slice, itertools.pairwise(boundaries)))


def get_room_outline(room: Room) -> tuple[FloatArray, float]:
    """Return the floor's corners [n, 2] and the room's height."""
    if room.size:
        x, y, z = room.size
        return np.array([[0, 0], [x, 0], [x, y], [0, y]], float), z
    corners = list(room.polygon or [])
    closed = corners[0] == corners[-1]
    return np.array(corners[:-1] if closed else corners, float), room.height or 0


def _compute_edges(corners: FloatArray) -> FloatArray:
    return np.roll(corners, -1, axis=0) - corners


def _compute_cross_product(a: FloatArray, b: FloatArray) -> FloatArray:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def compute_volume(room: Room) -> float:
    """Return the room's volume in cubic metres."""
    corners, height = get_room_outline(room)
    return float(abs(_compute_cross_product(corners, _compute_edges(corners)).sum()) / 2 * height)


def compute_mean_free_path(room: Room) -> float:
    """Return 4 V / S, the mean distance between reflections in a diffuse field."""
    corners, height = get_room_outline(room)
    floor_area = compute_volume(room) / height
    return float(
        4 * floor_area * height / (2 * floor_area + height * np.linalg.norm(_compute_edges(corners), axis=1).sum())
    )


def is_simple_polygon(corners: FloatArray) -> bool:
    """Return whether the polygon `corners` [n, 2] has an area, no repeated corner and no crossing edges."""
    edges = _compute_edges(corners)
    if len(np.unique(corners, axis=0)) < len(corners) or abs(_compute_cross_product(corners, edges).sum()) < 1e-6:
        return False

    def straddles_line(i: int, j: int) -> bool:
        start = corners[j] - corners[i]
        return bool(
            _compute_cross_product(edges[i], start) * _compute_cross_product(edges[i], start + edges[j]) < -1e-12
        )

    return not any(
        straddles_line(i, j) and straddles_line(j, i) for i, j in itertools.combinations(range(len(edges)), 2)
    )


def is_inside_room(room: Room, points: FloatArray, margin: float = 1e-4) -> np.ndarray[tuple[int], np.dtype[np.bool_]]:
    """Return a mask [n] of the `points` [n, 3] that are in the room, at least `margin` from every surface."""
    corners, height = get_room_outline(room)
    edges = _compute_edges(corners)
    offsets = points[:, None, :2] - corners
    angles = np.arctan2(_compute_cross_product(-offsets, edges - offsets), (offsets * (offsets - edges)).sum(axis=2))
    projection = np.clip((offsets * edges).sum(axis=2) / (edges**2).sum(axis=1), 0, 1)
    clearance = np.linalg.norm(offsets - projection[..., None] * edges, axis=2).min(axis=1)
    clearance = np.minimum(clearance, np.minimum(points[:, 2], height - points[:, 2]))
    return np.asarray((np.abs(angles.sum(axis=1)) > np.pi) & (clearance >= margin))


def compute_mic_positions(node: Node) -> FloatArray:
    """Return the node's microphone positions [mics, 3].

    A line is centred on the node and points along `heading`. A circle's first microphone is at `heading`.
    """
    array = node.array
    if array is None:
        return np.array([node.at], float)
    index = np.arange(array.mics or 0)
    height: FloatArray = np.zeros(len(index))
    if array.spacing:
        plane = (index - index.mean()) * array.spacing + 0j
    elif array.radius:
        plane = array.radius * np.exp(2j * np.pi * index / len(index))
    else:
        x, y, height = np.array(array.offsets, float).T
        plane = x + 1j * y
    plane = plane * np.exp(1j * np.radians(array.heading))
    return np.asarray(np.column_stack([plane.real, plane.imag, height]) + np.array(node.at))
