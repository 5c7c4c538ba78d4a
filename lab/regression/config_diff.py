"""What differs between two result sets, and so might explain a change."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import PureWindowsPath
from typing import Any

from lab.notebook.tables import Row
from lab.regression.result_sets import ResultSet

DIGEST_CHARACTERS = 12
RUN_KEYS = ("version", "code", "git_commit", "host", "libraries")


def list_config_differences(pairs: Iterable[tuple[ResultSet, ResultSet]]) -> list[Row]:
    """Return each difference once, as `scenario`, `what`, `a` and `b`. One of the whole run has no scenario."""
    rows: dict[str, Row] = {}
    for a, b in pairs:
        # Format 1 recorded no content digests, and a value on one side only would explain nothing.
        with_digests = bool(a.point["inputs"] and b.point["inputs"])
        configurations = {
            "": [{key: side.run.get(key) for key in RUN_KEYS} for side in (a, b)],
            b.point["scenario"]: [_describe_configuration(side, b.name, with_digests) for side in (a, b)],
        }
        for scenario, (first, second) in configurations.items():
            for key, before, after in _compare_values(first, second):
                row = {"scenario": scenario, "what": key, "a": before, "b": after}
                rows.setdefault(repr(row), row)
    return list(rows.values())


def _describe_configuration(side: ResultSet, algorithm_name: str, with_digests: bool) -> Row:
    entry = side.algorithm
    algorithm = {"use": entry["use"], "code": entry["code"] and entry["code"][:DIGEST_CHARACTERS]}
    algorithm |= {"depends_on": _shorten_digests(entry.get("dependencies", {})), **entry["settings"]}
    for key in ("device", "firmware"):
        algorithm[key] = sorted({trial[key] for trial in side.trials.values() if trial[key]}) or None
    configuration = {key: value for key, value in side.point["settings"].items() if key not in ("algorithms", "limits")}
    configuration |= {"data": side.point["corpus"][:DIGEST_CHARACTERS], "code": _shorten_digests(side.point["code"])}
    if with_digests:
        configuration["input files"] = side.point["inputs"][:DIGEST_CHARACTERS]
        algorithm["loaded"] = _list_loaded_files(side)
    return configuration | {"algorithms": {algorithm_name: algorithm}}


def _shorten_digests(digests: dict[str, str]) -> dict[str, str]:
    return {name: digest[:DIGEST_CHARACTERS] for name, digest in digests.items()}


def _list_loaded_files(side: ResultSet) -> dict[str, str]:
    """Return digests by file name, since the directories differ between checkouts and cluster workers."""
    digests: defaultdict[str, set[str]] = defaultdict(set)
    for trial in side.trials.values():
        for path, digest in (trial["loaded_files"] or {}).items():
            digests[PureWindowsPath(path).name].add(digest[:DIGEST_CHARACTERS])
    return {name: ", ".join(sorted(versions)) for name, versions in digests.items()}


def _compare_values(first: Any, second: Any) -> Iterator[tuple[str, Any, Any]]:
    """Yield the dotted key and both values of each leaf that differs. An absent key equals an empty list."""
    if first == second:
        return
    before = _flatten_value("", first)
    after = _flatten_value("", second)
    for key in before | after:
        values = before.get(key), after.get(key)
        if values[0] != values[1] and any(value not in (None, []) for value in values):
            yield key, *values


def _flatten_value(key: str, value: Any) -> dict[str, Any]:
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return {key.lstrip("."): value}
    return {name: leaf for part, item in value.items() for name, leaf in _flatten_value(f"{key}.{part}", item).items()}
