"""The 48 impulse responses of the paper's scene. The time includes RT60 measurement and 1/20 of the calibration."""

import numpy as np

from bench.acoustics import absorption
from bench.acoustics.simulated_rir import calibrate_room_loss, simulate_responses
from bench.scenario.geometry import compute_mic_positions
from bench.scenario.scene_schema import Room
from tests.bench.acoustics.test_shoebox import compute_max_error_db, render_reference_responses
from tests.benchmarks.timing import Measurement, compute_speedup, load_paper_point, time_fastest

SCENE_COUNT = 20


def run_benchmarks():
    for rt60, min_speedup in ((0.3, 8), (0.5, 15)):
        yield from measure_at_rt60(rt60, min_speedup)


def measure_at_rt60(rt60, min_speedup):
    point = load_paper_point()
    room = Room(size=point.scenario.room.size, rt60=rt60)
    mics = np.concatenate([compute_mic_positions(node) for node in point.scenario.nodes])
    source_positions = point.trials[0].seats

    def render_scenes():
        calibrate_room_loss.cache_clear()
        return [simulate_responses(room, trial.seats, mics, 16000, 0)[0] for trial in point.trials[:SCENE_COUNT]]

    our_seconds, rendered = time_fastest(render_scenes, 3)
    walls = absorption.compute_axis_absorption(room.size, calibrate_room_loss(room.model_dump_json(), 16000))
    order = absorption.compute_reflection_order(room.size, rt60)
    baseline_seconds, expected = time_fastest(
        lambda: render_reference_responses(room.size, walls, order, source_positions, mics, 16000), 3
    )
    yield compute_speedup(
        f"a scene's responses at {rt60} s against pyroomacoustics",
        our_seconds / SCENE_COUNT,
        baseline_seconds,
        min_speedup=min_speedup,
    )
    yield Measurement(
        "  the worst of them is equal to within", -compute_max_error_db(rendered[0], expected), "dB", minimum=50
    )
