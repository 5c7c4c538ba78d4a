"""Surface absorption: named materials, and the wall parameters that give a target RT60.

This module does not import pyroomacoustics, whose import takes longer than all of `speechrig check`.
"""

import importlib.util
import itertools
import json
import math
from functools import cache
from pathlib import Path

import numpy as np

from bench.dsp.arrays import FloatArray
from bench.dsp.constants import SPEED_OF_SOUND
from bench.scenario.geometry import compute_mean_free_path
from bench.scenario.scene_schema import Room

MIN_RT60_S = 0.1
MAX_RT60_S = 5.0
MAX_REFLECTION_ORDER = 400


@cache
def list_material_names() -> list[str]:
    """Return the names in pyroomacoustics' table of absorption coefficients."""
    spec = importlib.util.find_spec("pyroomacoustics")
    table = Path(spec.origin or "" if spec else "").with_name("data") / "materials.json"
    return [name for group in json.loads(table.read_bytes())["absorption"].values() for name in group]


def compute_sabine_limit(room: Room) -> float:
    """Return the RT60, in seconds, at which Sabine's formula requires an absorption of 1 on every surface."""
    return 6 * math.log(10) * compute_mean_free_path(room) / SPEED_OF_SOUND


def compute_reflection_order(size: tuple[float, float, float], rt60: float) -> int:
    """Return the order at which a shoebox's images cover `rt60` seconds, by pyroomacoustics' rule."""
    metres_per_order = min(a * b / math.hypot(a, b) for a, b in itertools.combinations(size, 2))
    return max(0, math.ceil(SPEED_OF_SOUND * rt60 / metres_per_order - 1))


def compute_axis_absorption(size: tuple[float, float, float], loss: float) -> FloatArray:
    """Return the absorption [3] of a shoebox's walls along x, y and z, for a `loss` of -ln(1 - absorption).

    It is uniform in ordinary rooms. Walls over twice as far apart as the nearest pair absorb more: otherwise
    reflections between them would dominate the decay, and a corridor could not reach any target RT60.
    """
    return np.asarray(-np.expm1(-loss * np.maximum(1, np.array(size) / (2 * min(size)))))
