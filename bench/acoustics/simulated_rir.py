"""A simulated room's impulse responses, with absorption calibrated so that the measured RT60 matches `rt60`."""

import math
from functools import lru_cache

import numpy as np

from bench.acoustics import absorption, shoebox
from bench.acoustics.decay import measure_rt60
from bench.dsp.arrays import FloatArray
from bench.dsp.constants import SPEED_OF_SOUND
from bench.scenario.geometry import compute_mean_free_path, get_room_outline, is_inside_room
from bench.scenario.scene_schema import Materials, Room
from lab.errors import UserError

ROOM_TOLERANCE = 0.01
SCENE_TOLERANCE = 0.06
MAX_RT60_RELATIVE_ERROR = 0.10
MAX_CALIBRATION_STEPS = 10
RESPONSE_LENGTH_RT60S = 1.5  # for a shoebox, counted from the direct sound


def simulate_responses(
    room: Room, sources: FloatArray, mics: FloatArray, rate: int, seed: int
) -> tuple[FloatArray, float]:
    """Return responses [sources, mics, samples], delayed by `shoebox.DELAY_SAMPLES`, and their RT60 in seconds.

    The room is calibrated once. A scene is recalibrated only if its relative RT60 error exceeds `SCENE_TOLERANCE`.
    """
    if not room.rt60:
        responses = _render_responses(room, math.inf, sources=sources, mics=mics, rate=rate, seed=seed)
        return responses, measure_rt60(responses, rate) if room.materials else 0.0
    loss = calibrate_room_loss(room.model_dump_json(), rate)
    _, responses, measured = _calibrate_loss(
        room, loss, SCENE_TOLERANCE, sources=sources, mics=mics, rate=rate, seed=seed
    )
    if abs(measured / room.rt60 - 1) > MAX_RT60_RELATIVE_ERROR:
        raise UserError(f"room.rt60: {room.rt60:g} s is unattainable in this scene; the closest is {measured:.2f} s")
    return responses, measured


@lru_cache(maxsize=64)
def calibrate_room_loss(room_json: str, rate: int) -> float:
    """Return -ln(1 - absorption) for the room, calibrated at positions that depend only on its shape."""
    room = Room.model_validate_json(room_json)
    corners, height = get_room_outline(room)
    low = np.append(corners.min(axis=0), 0)
    high = np.append(corners.max(axis=0), height)
    points = np.random.default_rng(0).uniform(low, high, (2000, 3))
    points = points[is_inside_room(room, points, margin=compute_mean_free_path(room) / 10)]
    eyring_loss = absorption.compute_sabine_limit(room) / (room.rt60 or 1)
    return _calibrate_loss(
        room, 1.2 * eyring_loss, ROOM_TOLERANCE, sources=points[:3], mics=points[3:7], rate=rate, seed=0
    )[0]


def _calibrate_loss(
    room: Room, loss: float, tolerance: float, sources: FloatArray, mics: FloatArray, rate: int, seed: int
) -> tuple[float, FloatArray, float]:
    """Search from `loss`, and return the best loss, its responses and their RT60.

    Each step assumes that RT60 is proportional to 1 / loss, and bisects if that leaves the known bounds.
    """
    target = room.rt60 or 1
    lower_bound, upper_bound = 0.0, math.inf
    best = None
    for _ in range(MAX_CALIBRATION_STEPS):
        responses = _render_responses(room, loss, sources=sources, mics=mics, rate=rate, seed=seed)
        measured = measure_rt60(responses, rate)
        if best is None or abs(measured - target) < abs(best[2] - target):
            best = loss, responses, measured
        if abs(measured / target - 1) <= tolerance:
            break
        if measured > target:
            lower_bound = loss
        else:
            upper_bound = loss
        loss *= max(measured / target, 0.3)
        if not lower_bound < loss < upper_bound:
            loss = math.sqrt(lower_bound * upper_bound)
    assert best is not None
    return best


def _render_responses(
    room: Room, loss: float, sources: FloatArray, mics: FloatArray, rate: int, seed: int
) -> FloatArray:
    if room.size and room.rt60 is not None:
        size = np.array(room.size)
        order = absorption.compute_reflection_order(room.size, room.rt60)
        seconds = RESPONSE_LENGTH_RT60S * room.rt60 + float(np.linalg.norm(size)) / SPEED_OF_SOUND
        return shoebox.render_responses(
            size,
            absorption.compute_axis_absorption(room.size, loss),
            order=order,
            seconds=seconds,
            sources=sources,
            mics=mics,
            rate=rate,
        )
    from bench.acoustics import ray_tracing

    uniform_absorption = -math.expm1(-loss)
    materials = room.materials or Materials.model_construct(
        walls=uniform_absorption, floor=uniform_absorption, ceiling=uniform_absorption
    )
    return ray_tracing.render_responses(room, materials, sources=sources, mics=mics, rate=rate, seed=seed)
