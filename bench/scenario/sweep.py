"""Expands a scenario's `sweep` into points."""

import itertools
import json
import math
from dataclasses import dataclass
from typing import Any

from bench.scenario.overrides import Override
from bench.scenario.yaml_tree import Map, Origin, Seq, convert_to_plain_data, get_entries
from lab.errors import UserError

MAX_POINTS = 1000
UNSWEEPABLE_KEYS = ("name", "task", "limits", "metrics", "sweep", "extends")


@dataclass(frozen=True)
class SweepPoint:
    """One point of a sweep: its optional name, and the overrides that produce it."""

    name: str | None
    changes: tuple[Override, ...]

    @property
    def values(self) -> dict[str, Any]:
        return {change.key: convert_to_plain_data(change.value) for change in self.changes}


def expand_sweep(sweep: Any, origin: Origin) -> list[SweepPoint]:
    """Return the points of `sweep`, a grid or a list of points. With no sweep, return one empty point."""
    if isinstance(sweep, Map):
        points = _expand_grid(sweep, origin)
    elif isinstance(sweep, Seq):
        points = [_parse_point(point, entry_origin) for point, entry_origin in zip(sweep, sweep.origins, strict=True)]
    elif sweep is None:
        points = []
    else:
        raise UserError(f"{origin.label}: sweep: should map dotted keys to lists of values, or list points")
    _validate_point_count(len(points), origin)
    seen: set[str] = set()
    for point in points:
        for change in point.changes:
            if change.key.split(".")[0] in UNSWEEPABLE_KEYS:
                raise UserError(f"{change.origin.label}: sweep: '{change.key}' cannot be swept")
        for identifier in filter(None, [json.dumps(point.values, sort_keys=True), point.name]):
            if identifier in seen:
                raise UserError(f"{origin.label}: sweep: the point {identifier} is there twice")
            seen.add(identifier)
    return points or [SweepPoint(None, ())]


def _validate_point_count(point_count: int, origin: Origin) -> None:
    if point_count > MAX_POINTS:
        raise UserError(f"{origin.label}: sweep: {point_count:,} points, and the limit is {MAX_POINTS:,}")


def _expand_grid(sweep: Map, origin: Origin) -> list[SweepPoint]:
    axes = []
    for key, (values, entry_origin) in get_entries(sweep).items():
        if values is None:
            continue
        if not isinstance(values, Seq) or not values:
            raise UserError(f"{entry_origin.label}: sweep: '{key}' needs a list of values, such as [1, 2]")
        axes.append(
            [Override(key, value, value_origin) for value, value_origin in zip(values, values.origins, strict=True)]
        )
    _validate_point_count(math.prod(map(len, axes)), origin)
    return [SweepPoint(None, changes) for changes in itertools.product(*axes)]


def _parse_point(point: Any, origin: Origin) -> SweepPoint:
    if not isinstance(point, Map):
        raise UserError(f"{origin.label}: sweep: a point maps dotted keys to values")
    entries = get_entries(point)
    name, _ = entries.pop("name", (None, origin))
    changes = tuple(Override(key, value, entry_origin) for key, (value, entry_origin) in entries.items())
    return SweepPoint(None if name is None else str(name), changes)
