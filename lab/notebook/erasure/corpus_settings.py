"""Where the stored settings of a point locate and name subjects."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from lab.notebook.erasure.identity import NON_CORPUS_PREFIX, hash_text

CORPUS_KEYS = ("subjects", "test_subjects", "interferers")
FILTER_KEYS = ("only", "exclude")
SECOND_CORPUS_SUFFIX = " (second corpus)"
"""Added to the name of one of `test_subjects` when one of `subjects` has the same name."""


@dataclass(frozen=True, order=True)
class Location:
    label: str
    key: str
    """The element of `Evidence.directories`."""


GENERATED = Location("generated", f"{NON_CORPUS_PREFIX}generated")


def get_corpus_location(settings: dict[str, Any], key: str) -> Location:
    """Return the location of the corpus under `key`, one of `CORPUS_KEYS`."""
    corpus = (settings.get(key) or {}).get("corpus")
    return Location(corpus, hash_text(corpus)) if corpus else GENERATED


def list_corpus_directories(settings: dict[str, Any]) -> list[str]:
    return [corpus for key in CORPUS_KEYS if (corpus := (settings.get(key) or {}).get("corpus"))]


def list_locations(settings: dict[str, Any]) -> list[Location]:
    """Return every location that the point reads subjects from."""
    locations = {get_corpus_location(settings, key) for key in CORPUS_KEYS if settings.get(key)}
    locations.update(map(_get_recording_location, settings.get("recordings") or ()))
    return sorted(locations) or [GENERATED]


def locate_subject(settings: dict[str, Any], stored_name: str, stored_names: Collection[str]) -> list[Location]:
    """Return where a subject's recordings may be. The journal does not say which are `test_subjects`."""
    if settings.get("recordings"):
        recordings = map_recordings(settings)
        if stored_name in recordings:
            return [_get_recording_location(recordings[stored_name])]
        return list_locations(settings)
    training_location = get_corpus_location(settings, "subjects")
    if not settings.get("test_subjects") or stored_name + SECOND_CORPUS_SUFFIX in stored_names:
        return [training_location]
    test_location = get_corpus_location(settings, "test_subjects")
    if stored_name.endswith(SECOND_CORPUS_SUFFIX):
        return [test_location]
    return sorted({training_location, test_location})


def list_filtered_names(settings: dict[str, Any], key: str) -> list[str]:
    """Return the subjects that `only` and `exclude` name under `key`."""
    corpus = settings.get(key) or {}
    return [name for rule in FILTER_KEYS for name in corpus.get(rule, {}).get("subject", ())]


def map_recordings(settings: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Return the entries of a separation scenario's `recordings` by their subject names."""
    entries = settings.get("recordings") or []
    stems = [entry["name"] or parse_path(entry["mixture"][0]).stem for entry in entries]
    names = [stem if stems.count(stem) == 1 else f"{stem} ({number})" for number, stem in enumerate(stems, 1)]
    return dict(zip(names, entries, strict=True))


def parse_path(path: str) -> PurePosixPath:
    """Parse a path that a run on any operating system stored."""
    return PurePosixPath(path.replace("\\", "/"))


def _get_recording_location(entry: dict[str, Any]) -> Location:
    directory = str(parse_path(entry["mixture"][0]).parent)
    return Location(directory, NON_CORPUS_PREFIX + hash_text(directory))
