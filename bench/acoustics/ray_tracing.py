"""Polygon rooms and rooms of materials, by pyroomacoustics: image sources, then a ray-traced tail."""

import warnings
from typing import Any

import numpy as np
import pyroomacoustics as pra

from bench.acoustics.diffuse import make_diffuse
from bench.dsp.arrays import FloatArray
from bench.scenario.geometry import get_room_outline
from bench.scenario.scene_schema import Material, Materials, Room

SCATTERING = 0.2
SHOEBOX_ORDER = 10
POLYGON_ORDER = 3  # the work grows as the number of walls to this power
TAIL_FFT_SIZE = 128  # short, so that the tail is not smeared ahead of the direct sound
OCTAVE_CENTRES_HZ = [125, 250, 500, 1000, 2000, 4000, 8000]


def render_responses(
    room: Room, materials: Materials, sources: FloatArray, mics: FloatArray, rate: int, seed: int
) -> FloatArray:
    """Return responses [sources, mics, samples] for `sources` [K, 3] and `mics` [M, 3], in metres."""
    pra.random.seed(seed)
    model = _build_room(room, materials, rate)
    for source in sources:
        model.add_source(source)
    model.add_microphone_array(mics.T)
    if room.rt60 == 0:
        return _compute_responses(model)
    with warnings.catch_warnings(action="ignore"):  # pyroomacoustics warns that a large room needs many rays
        model.set_ray_tracing()
    full = _compute_responses(model)
    model.unset_ray_tracing()
    early = _compute_responses(model)
    early = np.pad(early, ((0, 0), (0, 0), (0, full.shape[2] - early.shape[2])))
    # pyroomacoustics draws each microphone's tail independently, which an array would treat as sensor noise.
    tails = [make_diffuse(tail, mics, rate, fft_size=TAIL_FFT_SIZE) for tail in full - early]
    return np.asarray(early + np.array(tails))


def _compute_responses(model: Any) -> FloatArray:
    model.compute_rir()
    max_length = max(len(response) for row in model.rir for response in row)
    padded = [[np.pad(response, (0, max_length - len(response))) for response in row] for row in model.rir]
    return np.array(padded, np.float32).swapaxes(0, 1)


def _build_material(material: Material) -> Any:
    if isinstance(material, list):
        return pra.Material({"coeffs": material, "center_freqs": OCTAVE_CENTRES_HZ[: len(material)]}, SCATTERING)
    return pra.Material(material, SCATTERING)


def _build_room(room: Room, materials: Materials, rate: int) -> Any:
    floor_and_ceiling = {"floor": _build_material(materials.floor), "ceiling": _build_material(materials.ceiling)}
    if room.size:
        sides = ("west", "east", "south", "north")
        walls = {side: _build_material(getattr(materials, side) or materials.walls) for side in sides}
        return pra.ShoeBox(room.size, fs=rate, max_order=SHOEBOX_ORDER, materials=walls | floor_and_ceiling)
    corners, height = get_room_outline(room)
    order = 0 if room.rt60 == 0 else POLYGON_ORDER
    model = pra.Room.from_corners(corners.T, fs=rate, max_order=order, materials=_build_material(materials.walls))
    model.extrude(height, materials=floor_and_ceiling)
    return model
