"""Validation of a scene's room, nodes, talkers and noise, before any trial runs."""

import math

import numpy as np

from bench.acoustics import absorption
from bench.acoustics.measured_layout import assign_receivers, find_source_index, list_allowed_positions
from bench.acoustics.response_files import list_sources
from bench.corpus.audio import read_audio_info
from bench.dsp.arrays import FloatArray
from bench.scenario.errors import ScenarioError, error_context
from bench.scenario.geometry import (
    build_array_layout,
    compute_mic_positions,
    compute_volume,
    get_room_outline,
    is_inside_room,
    is_simple_polygon,
)
from bench.scenario.scene_schema import Measurement, RandomPosition, Room
from bench.scenario.schema import AudioScenario
from bench.scenario.yaml_tree import Keys
from lab.errors import UserError, format_suggestion

MAX_MICS = 128
MAX_NOISE_SECONDS = 3600
MIN_TRACED_VOLUME_M3 = 0.5
MAX_TRACED_VOLUME_M3 = 100_000  # each cubic metre takes 19 rays


def validate_scene(scenario: AudioScenario) -> None:
    """Raise ScenarioError if the scene is inconsistent, physically impossible or too large."""
    for index, noise in enumerate(scenario.noise):
        if noise.path:
            with error_context("noise", index, "path"):
                if (seconds := read_audio_info(noise.path)[0]) > MAX_NOISE_SECONDS:
                    raise UserError(f"{noise.path} lasts {seconds:.0f} s; the maximum is {MAX_NOISE_SECONDS} s")
        if noise.at and not scenario.room:
            raise ScenarioError(("noise", index, "at"), "noise with a position needs a 'room'; add one, or remove 'at'")
    for key in ("nodes", "speakers"):
        if bool(getattr(scenario, key)) != bool(scenario.room):
            raise ScenarioError((key,), f"'room' and '{key}' go together; set both or neither")
    if (mic_count := sum(len(compute_mic_positions(node)) for node in scenario.nodes)) > MAX_MICS:
        raise ScenarioError(("nodes",), f"{mic_count} microphones, and the limit is {MAX_MICS}")
    if scenario.room and scenario.room.responses:
        _validate_measured_room(scenario, scenario.room.responses)
    elif scenario.room:
        _validate_simulated_room(scenario, scenario.room)


def _validate_measured_room(scenario: AudioScenario, measurements: list[Measurement]) -> None:
    with error_context("room", "responses"):
        sources = list_sources(measurements)
    assign_receivers(scenario.nodes, sources[0].channels)
    if len(scenario.speakers) > len(sources):
        problem = f"{len(scenario.speakers)} talkers need a source each, but only {len(sources)} were measured"
        raise ScenarioError(("speakers",), problem)
    for index, speaker in enumerate(scenario.speakers):
        with error_context("speakers", index):
            list_allowed_positions(speaker, sources)
    for index, noise in enumerate(scenario.noise):
        if noise.at:
            with error_context("noise", index, "at"):
                find_source_index(sources, np.array(noise.at))


def _validate_simulated_room(scenario: AudioScenario, room: Room) -> None:
    with error_context("room"):
        _validate_room(room)
    for index, node in enumerate(scenario.nodes):
        for mic_number, mic in enumerate(compute_mic_positions(node), 1):
            node_label = f"node '{node.name}'" if node.name else "this node"
            _validate_inside_room(
                room, mic, keys=("nodes", index, "at"), description=f"microphone {mic_number} of {node_label}"
            )
    mics = build_array_layout(scenario.nodes)[0]

    sources: dict[Keys, tuple[float, float, float]] = {}
    for index, speaker in enumerate(scenario.speakers):
        keys = ("speakers", index, "at")
        if speaker.at is None:
            raise ScenarioError(("speakers", index), "'at' is required, unless the room is measured")
        if not isinstance(speaker.at, RandomPosition):
            sources[keys] = speaker.at
        elif speaker.at.one_of:
            sources |= {(*keys, "one_of", option): position for option, position in enumerate(speaker.at.one_of)}
        elif room.size:
            for corner in np.array(speaker.at.within, float):
                if (corner < 0).any() or (corner > room.size).any():
                    _validate_inside_room(room, corner, keys=(*keys, "within"), description="the corner of the box")
    for index, noise in enumerate(scenario.noise):
        if noise.at:
            sources["noise", index, "at"] = noise.at
    for source_keys, point in sources.items():
        _validate_inside_room(room, np.array(point), keys=source_keys, description="the source")
        if np.linalg.norm(mics - point, axis=1).min() < 0.01:
            raise ScenarioError(source_keys, f"the source at {list(point)} is within 1 cm of a microphone; move it")


def _validate_inside_room(room: Room, point: FloatArray, keys: Keys, description: str) -> None:
    if not is_inside_room(room, point[None])[0]:
        shape = f"{' x '.join(f'{side:g}' for side in room.size)} m room" if room.size else "room"
        neighbours = point + 1e-3 * np.array([[1, 1, 1], [-1, -1, -1]])
        relation = "on a surface of" if is_inside_room(room, neighbours).any() else "outside"
        raise ScenarioError(
            keys, f"{description}, at [{', '.join(f'{x:.4g}' for x in point)}], is {relation} the {shape}"
        )


def _validate_room(room: Room) -> None:
    if room.polygon and not is_simple_polygon(get_room_outline(room)[0]):
        raise ScenarioError(("polygon",), "the walls cross or enclose nothing; list each corner once, in order")
    for surface, material in room.materials or ():
        if isinstance(material, str) and material not in absorption.list_material_names():
            hint = format_suggestion(material, absorption.list_material_names())
            raise ScenarioError(("materials", surface), f"unknown material '{material}'; {hint}")
    is_ray_traced = room.materials or (room.polygon and room.rt60)
    if is_ray_traced and not MIN_TRACED_VOLUME_M3 <= (room_volume := compute_volume(room)) <= MAX_TRACED_VOLUME_M3:
        raise ScenarioError(
            ("size" if room.size else "polygon",),
            f"the room holds {room_volume:,.8g} cubic metres, but ray tracing supports "
            f"{MIN_TRACED_VOLUME_M3} to {MAX_TRACED_VOLUME_M3:,}; lengths are in metres",
        )
    if not room.rt60:
        return
    min_rt60 = math.ceil(100 * max(absorption.MIN_RT60_S, absorption.compute_sabine_limit(room))) / 100
    max_rt60 = absorption.MAX_RT60_S
    if room.size:
        orders_per_1000_s = absorption.compute_reflection_order(room.size, 1000) + 1
        max_rt60 = min(max_rt60, math.floor(100_000 * absorption.MAX_REFLECTION_ORDER / orders_per_1000_s) / 100)
    if min_rt60 > max_rt60:
        raise ScenarioError(("rt60",), "no RT60 can be simulated in a room of this size; lengths are in metres")
    if not min_rt60 <= room.rt60 <= max_rt60:
        problem = f"an RT60 of {room.rt60:g} s is impossible in this room: give {min_rt60:g} to {max_rt60:g} seconds"
        raise ScenarioError(("rt60",), f"{problem}, or 0 for no reflections")
