"""Finds scenario files and expands each into one YAML tree for each point."""

import json
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.scenario.errors import ScenarioError
from bench.scenario.overrides import Override, parse_set_option, read_with_bases
from bench.scenario.sweep import expand_sweep
from bench.scenario.yaml_tree import (
    Map,
    Origin,
    convert_to_plain_data,
    find_origin,
    format_punctuation_hint,
    get_entries,
    make_map,
)
from lab.errors import UserError


@dataclass(frozen=True)
class UnvalidatedPoint:
    """One point of a scenario, not yet validated."""

    file: Path
    tree: dict[str, Any]
    values: dict[str, Any]
    """The values that the sweep set, by dotted key."""
    name: str | None
    swept: dict[str, Any]
    """`values` and `name`, plus the swept keys that `--set` has fixed; a limit's `where` is matched against these."""

    @contextmanager
    def locate_errors(self) -> Iterator[None]:
        """Convert a `ScenarioError` raised in the block to a `UserError` that starts with its file and line."""
        try:
            yield
        except ScenarioError as error:
            origin = find_origin(self.tree, error.keys, Origin(f"{self.file}:1", ()))
            label = textwrap.shorten(format_point_label(self.values, self.name), 80)
            point_suffix = f" (at the sweep's point {label})" if label and error.keys[:1] != ("limits",) else ""
            raise UserError(f"{origin.label}: {error}{format_punctuation_hint(str(error))}{point_suffix}") from None


def find_scenario_files(paths: Sequence[Path]) -> list[Path]:
    """Return the files in `paths`, expanding directories and omitting duplicates."""
    files: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise UserError(f"{path}: there is no such file or directory")
        matches = _list_scenario_files(path) if path.is_dir() else [path]
        if not matches:
            raise UserError(f"{path}: there are no scenario files (.yaml) in this directory")
        for file in matches:
            files.setdefault(file.resolve(), file)
    return list(files.values())


def _list_scenario_files(directory: Path) -> list[Path]:
    """Return the scenario files under `directory`, except those that have no `task` and that another extends."""
    trees = {
        file: read_with_bases(file)
        for file in sorted(directory.rglob("*"))
        if file.suffix.lower() in (".yaml", ".yml")
        and not any(part.startswith((".", "_")) for part in file.relative_to(directory).parts)
    }
    extended = {base for _, bases in trees.values() for base in bases}
    return [file for file, (tree, _) in trees.items() if "task" in tree or file.resolve() not in extended]


def load_points(file: Path, options: Sequence[str] = ()) -> list[UnvalidatedPoint]:
    """Return the points of `file`, with the `--set` `options` applied. A key that an option sets is not swept."""
    tree, _ = read_with_bases(file)
    file_origin = Origin(f"{file}:1", ())
    overrides = [parse_set_option(option, file) for option in options]
    for override in overrides:
        if override.key.split(".")[0] == "extends":
            raise UserError(f"{override.origin.label}: 'extends' can only be written in a file")
        if override.key.split(".")[0] == "sweep":
            tree = override.apply_to_tree(tree)
    overrides = [override for override in overrides if override.key.split(".")[0] != "sweep"]
    entries = {"name": (file.stem, file_origin)} | get_entries(tree)
    sweep_points = expand_sweep(*entries.pop("sweep", (None, file_origin)))

    points: dict[str, UnvalidatedPoint] = {}
    for sweep_point in sweep_points:
        point_tree, fixed = _apply_overrides(make_map(entries), overrides, sweep_point.changes)
        values = {key: value for key, value in sweep_point.values.items() if key not in fixed}
        # The name describes the point as written, and may be wrong once --set has changed a swept key.
        name = None if fixed else sweep_point.name
        swept = values | fixed | ({"name": name} if name else {})
        point = UnvalidatedPoint(file=file, tree=point_tree, values=values, name=name, swept=swept)
        points.setdefault(json.dumps(values, sort_keys=True), point)
    return list(points.values())


def _apply_overrides(tree: Map, overrides: list[Override], changes: Sequence[Override]) -> tuple[Map, dict[str, Any]]:
    """Return the tree of one point, and the values of the swept keys that `overrides` fix."""
    # An override of a key nested in a swept value is applied after the sweep, which would replace it.
    nested = [other for other in overrides if any(other.key.startswith(f"{change.key}.") for change in changes)]
    for override in overrides:
        if override not in nested:
            tree = override.apply_to_tree(tree)
    fixed = {}
    for change in changes:
        expanded_overrides = [exact for override in overrides for exact in override.expand_indices(tree)]
        parts = change.expand_indices(tree)
        still_swept = [
            part for part in parts if not any(override.sets_key(part.key) for override in expanded_overrides)
        ]
        if not still_swept:
            fixed[change.key] = convert_to_plain_data(
                [other.get_value(parts[0].key) for other in expanded_overrides if other.sets_key(parts[0].key)][-1]
            )
        for part in still_swept:
            tree = part.apply_to_tree(tree)
            nested += [other for other in expanded_overrides if other.key.startswith(f"{part.key}.")]
    for override in nested:
        tree = override.apply_to_tree(tree)
    return tree, fixed


def format_point_label(values: dict[str, Any], name: str | None) -> str:
    """Return a point's display label: its `name`, or else its swept `values` as `key=value` pairs."""
    formatted = {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False) for key, value in values.items()
    }
    return name or ", ".join(f"{key}={value}" for key, value in formatted.items())
