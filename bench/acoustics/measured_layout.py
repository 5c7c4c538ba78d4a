"""How a scenario's talkers and nodes map onto the sources and channels of a measured room."""

from collections.abc import Sequence

import numpy as np

from bench.acoustics.response_files import MeasuredSource
from bench.dsp.arrays import FloatArray
from bench.scenario.errors import ScenarioError
from bench.scenario.geometry import compute_mic_positions
from bench.scenario.scene_schema import Node, RandomPosition, Speaker
from lab.errors import UserError, format_suggestion

POSITION_TOLERANCE_M = 0.01  # a scenario's position this close to a measured source selects that source


def get_source_positions(sources: Sequence[MeasuredSource]) -> FloatArray:
    """Return positions [sources, 3] in metres. An unknown position is encoded as [source index, NaN, NaN]."""
    return np.array([source.at or (index, np.nan, np.nan) for index, source in enumerate(sources)], float)


def find_source_index(sources: Sequence[MeasuredSource], position: FloatArray) -> int:
    """Return the index of the source at `position` [3]. Raise UserError if there is none."""
    if np.isnan(position).any():
        return int(position[0])
    distances = np.nan_to_num(np.linalg.norm(get_source_positions(sources) - position, axis=1), nan=np.inf)
    nearest = int(distances.argmin())
    if distances[nearest] > POSITION_TOLERANCE_M:
        nearest_position = sources[nearest].at
        hint = f"the nearest is at {list(nearest_position)}" if nearest_position else "no response has an 'at'"
        raise UserError(f"no source was measured at {position.tolist()}; {hint}")
    return nearest


def list_allowed_positions(speaker: Speaker, sources: Sequence[MeasuredSource]) -> FloatArray:
    """Return the positions [n, 3] of the measured sources that `speaker.source` or `speaker.at` allows."""
    positions = get_source_positions(sources)
    names = [source.name for source in sources]
    at = speaker.at
    for name in speaker.source:
        if name not in names:
            raise ScenarioError(("source",), f"no measured source is called '{name}'; {format_suggestion(name, names)}")
    if at is None:
        return positions[[name in speaker.source for name in names]] if speaker.source else positions
    if isinstance(at, RandomPosition) and at.within:
        low, high = np.sort(np.array(at.within, float), axis=0)
        in_box = ((positions >= low - POSITION_TOLERANCE_M) & (positions <= high + POSITION_TOLERANCE_M)).all(axis=1)
        if not in_box.any():
            problem = f"no measured source has a known position between {low.tolist()} and {high.tolist()}"
            raise ScenarioError(("at", "within"), problem)
        return np.asarray(positions[in_box])
    points = (at.one_of or []) if isinstance(at, RandomPosition) else [at]
    return positions[[find_source_index(sources, np.array(point, float)) for point in points]]


def assign_receivers(nodes: Sequence[Node], channel_count: int) -> list[int]:
    """Return each microphone's channel in the response files, from 0.

    A node without `receivers` takes the channels after those of the previous node.
    """
    rows: list[int] = []
    for node_index, node in enumerate(nodes):
        next_channel = rows[-1] + 1 if rows else 0
        for channel in node.receivers or range(next_channel, next_channel + len(compute_mic_positions(node))):
            if channel >= channel_count:
                raise ScenarioError(
                    ("nodes", node_index),
                    f"the node needs channel {channel}, but the responses have channels 0 to {channel_count - 1}",
                )
            if channel in rows:
                raise ScenarioError(
                    ("nodes", node_index),
                    f"channel {channel} of the responses is already assigned to another microphone",
                )
            rows.append(channel)
    return rows
