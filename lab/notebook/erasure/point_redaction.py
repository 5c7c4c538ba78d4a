"""Removing erased subjects from the description of a point: its settings, swept values, label and warnings."""

import copy
import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lab.notebook.erasure.appearances import FILTER_ROLES, Appearance
from lab.notebook.erasure.corpus_settings import (
    CORPUS_KEYS,
    FILTER_KEYS,
    SECOND_CORPUS_SUFFIX,
    list_corpus_directories,
    map_recordings,
    parse_path,
)
from lab.notebook.erasure.free_text import contains_token, mentions_subject
from lab.notebook.journal import Record

Targets = Mapping[Appearance, str]
"""The appearances to erase, each with the placeholder of its tombstone."""


class ErasedNames:
    """The names to erase from one point."""

    def __init__(self, targets: Iterable[tuple[Appearance, str]], settings: dict[str, Any]) -> None:
        self.by_role: defaultdict[str, dict[str, str]] = defaultdict(dict)
        """For each role, the placeholder of each stored name."""
        self.names: set[str] = set()
        self.corpora = list_corpus_directories(settings)
        for appearance, placeholder in targets:
            self.by_role[appearance.role][appearance.stored_name] = placeholder
            self.names.add(appearance.name)
        for name, entry in map_recordings(settings).items():
            if name in self.by_role["subjects"]:
                self.names.update(parse_path(file).name for file in entry["mixture"])

    def are_mentioned(self, text: str | None) -> bool:
        return any(mentions_subject(text or "", name, self.corpora) for name in self.names)

    def get_session_placeholder(self, session_key: str) -> str | None:
        """Return the placeholder for a key of `captures.sessions`, `subject` or `subject/session`, if it is erased."""
        placeholders = self.by_role["subjects"] | self.by_role[FILTER_ROLES["subjects"]]
        return placeholders.get(session_key.partition("/")[0])


@dataclass(frozen=True)
class RemainingNames:
    """What a point still holds after the erasure."""

    by_corpus_key: dict[str, list[str]]
    sessions: Collection[str]


def redact_point(point: Record, index: int, erased: ErasedNames, remaining: RemainingNames) -> Record:
    """Return the point without `erased`. Its settings still select the same other subjects, for `rerun`."""
    redacted = point | {"settings": _redact_settings(point["settings"], erased, remaining)}
    if "warnings" in point:
        redacted["warnings"] = [warning for warning in point["warnings"] if not erased.are_mentioned(warning)]
    redacted["values"] = redact_values(point["values"], index, erased)
    redacted["swept"] = redact_values(point["swept"], index, erased)
    has_new_values = redacted["values"] != point["values"]
    if name := point.get("name"):
        is_named_after_value = has_new_values and any(contains_token(name, subject) for subject in erased.names)
        if is_named_after_value or erased.are_mentioned(name):
            redacted["name"] = redacted["label"] = redacted["swept"]["name"] = _format_point_placeholder(index)
    elif has_new_values:
        redacted["label"] = _format_label(redacted["values"])
    return redacted


def redact_values(values: dict[str, Any], index: int, erased: ErasedNames) -> dict[str, Any]:
    """Return swept values, by dotted key, with a placeholder wherever a key takes the name of an erased subject."""
    redacted = {}
    for key, value in values.items():
        path = key.split(".")
        if path[0] == "recordings":
            is_erased_key = any(segment in erased.names for segment in path if not segment.isdigit())
            if is_erased_key or erased.are_mentioned(json.dumps(value, ensure_ascii=False)):
                redacted["recordings" if is_erased_key else key] = _format_point_placeholder(index)
                continue
        if path[:2] == ["captures", "sessions"] and len(path) > 2:
            path[2] = erased.get_session_placeholder(path[2]) or path[2]
        redacted[".".join(path)] = _redact_value(path, value, erased)
    return redacted


def has_no_subjects(point: Record, erased: ErasedNames) -> bool:
    """Return whether the point, before redaction, selects only erased subjects."""
    settings = point["settings"]
    selected_names = (settings.get("subjects") or {}).get("only", {}).get("subject")
    if selected_names:
        return set(selected_names) <= erased.by_role[FILTER_ROLES["subjects"]].keys()
    recording_names = map_recordings(settings).keys()
    return bool(recording_names) and recording_names <= erased.by_role["subjects"].keys()


def redact_limits(limits: list[Record], swept_changes: Sequence[tuple[Record, Record | None]]) -> list[Record]:
    """Return a scenario's limits with each `where` following its points.

    `swept_changes` has each point's swept values before and after redaction, with None for a removed point.
    """
    redacted_limits = []
    for limit in limits:
        changes = [(old, new) for old, new in swept_changes if _matches_where(limit["where"], old)]
        if not limit["where"] or all(old == new for old, new in changes):
            redacted_limits.append(limit)
            continue
        remaining = [new for _, new in changes if new is not None and limit["where"].keys() <= new.keys()]
        if remaining:
            where = {key: [swept[key] for swept in remaining] for key in limit["where"]}
            redacted_limits.append(limit | {"where": where})
    return redacted_limits


def _matches_where(where: Record, swept: Record) -> bool:
    return all(
        key in swept and (swept[key] == expected or (isinstance(expected, list) and swept[key] in expected))
        for key, expected in where.items()
    )


def _redact_value(path: list[str], value: Any, erased: ErasedNames) -> Any:
    if isinstance(value, list):
        return [_redact_value(path, item, erased) for item in value]
    if isinstance(value, dict):
        if path == ["captures", "sessions"]:
            return {erased.get_session_placeholder(key) or key: item for key, item in value.items()}
        return {key: _redact_value([*path, *key.split(".")], item, erased) for key, item in value.items()}
    if path[0] in CORPUS_KEYS and len(path) > 2 and path[1] in FILTER_KEYS and path[2] == "subject":
        for name, placeholder in erased.by_role[FILTER_ROLES[path[0]]].items():
            if name == str(value) or (name.isdecimal() and int(name) == value):  # YAML may read 007 as a number
                return placeholder
    return value


def _redact_settings(settings: dict[str, Any], erased: ErasedNames, remaining: RemainingNames) -> dict[str, Any]:
    redacted = copy.deepcopy(settings)
    for key, role in FILTER_ROLES.items():
        if erased.by_role[role] and redacted.get(key):
            _redact_filters(redacted[key], erased.by_role[role], remaining.by_corpus_key[key])
    recordings = map_recordings(settings)
    if recordings.keys() & erased.by_role["subjects"].keys():
        redacted["recordings"] = [
            _pin_recording_name(entry, name)
            for name, entry in recordings.items()
            if name not in erased.by_role["subjects"]
        ]
    if sessions := (settings.get("captures") or {}).get("sessions"):
        redacted["captures"]["sessions"] = {
            key: session
            for key, session in sessions.items()
            if key in remaining.sessions or not erased.get_session_placeholder(key)
        }
    return redacted


def _pin_recording_name(entry: dict[str, Any], name: str) -> dict[str, Any]:
    """Return `entry` with an explicit name, if its default name would change when an earlier entry is removed."""
    default_name = parse_path(entry["mixture"][0]).stem
    return entry if name == default_name else entry | {"name": name}


def _redact_filters(corpus: dict[str, Any], placeholders: dict[str, str], remaining_names: list[str]) -> None:
    """Remove the keys of `placeholders` from `only` and `exclude`, in place."""
    if selected_names := corpus["only"].get("subject"):
        other_names = [name for name in selected_names if name not in placeholders]
        corpus["only"]["subject"] = other_names or [placeholders[selected_names[0]]]
    excluded_names = corpus["exclude"].get("subject", [])
    other_names = [name for name in excluded_names if name not in placeholders]
    if other_names == excluded_names:
        return
    if other_names:
        corpus["exclude"]["subject"] = other_names
    else:
        del corpus["exclude"]["subject"]
    if remaining_names:  # the erased person's files may still be in the corpus, and must stay unselected
        corpus["only"].setdefault("subject", [name.removesuffix(SECOND_CORPUS_SUFFIX) for name in remaining_names])


def _format_point_placeholder(index: int) -> str:
    return f"(erased, point {index + 1})"


def _format_label(values: dict[str, Any]) -> str:
    texts = (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False) for value in values.values())
    return ", ".join(f"{key}={text}" for key, text in zip(values, texts, strict=True))
