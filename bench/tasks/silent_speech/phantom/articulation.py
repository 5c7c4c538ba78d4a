"""Synthesise tongue and jaw trajectories from timed phones."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from bench.tasks.silent_speech.io_types import SILENCE
from bench.tasks.silent_speech.phantom.phones import PHONES, SHAPES
from devices.ultrasound.capture import Segment

Track = NDArray[np.float64]

TRACK_RATE_HZ = 200
ARTICULATOR_COUNT = 6

_INERTIA_SECONDS = (0.04, 0.036, 0.034, 0.028, 0.022, 0.042)
_COARTICULATION_SECONDS = 0.06
_LEAD_SECONDS = (0.005, 0.035)
_TOKEN_STD = 0.22
_REST_STD = 0.4
_POSTURE_STD = 0.1


def generate_smooth_noise(shape: tuple[int, int], seconds: float, rng: np.random.Generator) -> Track:
    """Return smooth noise of `shape` (steps, columns), with variance 1 and a correlation time of about `seconds`."""
    step_count, column_count = shape
    positions = np.arange(step_count) / (seconds * TRACK_RATE_HZ) + rng.random()
    knot = positions.astype(int)
    knots = rng.standard_normal((knot[-1] + 2, column_count))
    phase = (positions - knot)[:, None] * np.pi / 2
    return np.asarray(knots[knot] * np.cos(phase) + knots[knot + 1] * np.sin(phase))


def synthesise_articulation(
    segments: Sequence[Segment], accent: dict[str, Track], variability: float, rng: np.random.Generator
) -> Track:
    """Return the trajectories [steps, 6] of the articulators of a `Shape`.

    `accent` is the talker's offset from each shape. `variability` scales the differences between tokens, and is 1 in
    continuous speech. Each articulator follows the mean of the nearby targets, weighted by dominance, so one that a
    phone does not constrain follows the neighbouring phones. Inertia then makes short phones undershoot.
    """
    step_count = round(segments[-1].end * TRACK_RATE_HZ) + 1
    target, dominance = np.empty((2, step_count, ARTICULATOR_COUNT))
    effort = rng.lognormal(0, 0.12 * variability)
    for segment in segments:
        shapes = PHONES[segment.label].shapes
        # Articulation leads the sound.
        starts = np.linspace(segment.start, segment.end, len(shapes), endpoint=False) - rng.uniform(*_LEAD_SECONDS)
        target_std = variability * (_REST_STD if segment.label == SILENCE else _TOKEN_STD)
        for name, start in zip(shapes, starts, strict=True):
            span = slice(max(0, round(start * TRACK_RATE_HZ)), round(segment.end * TRACK_RATE_HZ) + 1)
            target[span] = effort * (accent[name] + SHAPES[name].target) + rng.normal(0, target_std, ARTICULATOR_COUNT)
            dominance[span] = rng.lognormal(0, 0.3) * np.array(SHAPES[name].dominance)

    def add_context(track: Track) -> Track:
        return np.asarray(
            track + gaussian_filter1d(track, _COARTICULATION_SECONDS * TRACK_RATE_HZ, axis=0, mode="nearest")
        )

    blended_target = add_context(target * dominance) / add_context(dominance)
    trajectories = [
        gaussian_filter1d(blended_target[:, articulator], s * TRACK_RATE_HZ, mode="nearest")
        for articulator, s in enumerate(_INERTIA_SECONDS)
    ]
    posture_drift = _POSTURE_STD * generate_smooth_noise(
        (step_count, ARTICULATOR_COUNT), 1.5, rng
    ) + 0.05 * generate_smooth_noise((step_count, ARTICULATOR_COUNT), 0.15, rng)
    return np.asarray(np.stack(trajectories, axis=1) + variability * posture_drift)
