"""Random placement of a trial's talkers."""

from collections.abc import Sequence

import numpy as np

from bench.acoustics.measured_layout import list_allowed_positions
from bench.acoustics.response_files import list_sources
from bench.dsp.arrays import FloatArray
from bench.scenario.errors import ScenarioError
from bench.scenario.geometry import is_inside_room
from bench.scenario.scene_schema import RandomPosition, Room, Speaker
from bench.scenario.seeds import Seeds

CANDIDATE_COUNT = 32
MAX_ATTEMPTS = 200


def draw_talker_positions(speakers: Sequence[Speaker], room: Room, seeds: Seeds) -> FloatArray:
    """Return talker positions [talkers, 3] in metres. Raise ScenarioError if `apart` cannot be satisfied.

    Each talker has a separate random stream, so adding a talker does not move the others.
    """
    constraints = {k: speaker.at for k, speaker in enumerate(speakers) if isinstance(speaker.at, RandomPosition)}
    if room.responses:
        sources = list_sources(room.responses)
        for k, speaker in enumerate(speakers):
            apart = constraints[k].apart if k in constraints else 0
            constraints[k] = RandomPosition.model_construct(
                one_of=list_allowed_positions(speaker, sources).tolist(), apart=apart
            )
    fixed = {k: np.array(speaker.at) for k, speaker in enumerate(speakers) if k not in constraints}
    for attempt in range(MAX_ATTEMPTS):
        placed = dict(fixed)
        for k, constraint in constraints.items():
            # "seat" is hashed into the seed, so changing it would change every score.
            candidates = _draw_candidates(constraint, room, seeds.create_rng("seat", k, attempt))
            for other, position in placed.items():
                min_distance = max(constraint.apart, constraints[other].apart if other in constraints else 0, 1e-6)
                candidates = candidates[_compute_distances(candidates, position) >= min_distance]
            if not len(candidates):
                break
            placed[k] = candidates[0]
        else:
            return np.array([placed[k] for k in range(len(speakers))], float)
    raise ScenarioError(
        ("speakers", k, "at"),
        "no free position is far enough from the other talkers; reduce 'apart' or allow more positions",
    )


def _compute_distances(positions: FloatArray, other: FloatArray) -> FloatArray:
    """Return the distances [n] from `positions` [n, 3] to `other` [3].

    An unknown position (NaN) is at distance 0 from itself, and infinitely far from any other.
    """
    same = np.isclose(positions, other, equal_nan=True).all(axis=1)
    return np.where(same, 0, np.nan_to_num(np.linalg.norm(positions - other, axis=1), nan=np.inf))


def _draw_candidates(constraint: RandomPosition, room: Room, rng: np.random.Generator) -> FloatArray:
    if constraint.one_of:
        return rng.permutation(np.array(constraint.one_of, float))
    low, high = np.sort(np.array(constraint.within, float), axis=0)
    points: FloatArray = rng.uniform(low, high, (CANDIDATE_COUNT, 3))
    return points[is_inside_room(room, points)] if room.polygon else points
