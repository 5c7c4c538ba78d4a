"""The rule that decides whether two subjects are one person. Erasing, merging and starting a run all use it."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass

NON_CORPUS_PREFIX = "no-corpus:"
"""Marks the directory key of generated subjects and of separation `recordings`."""


@dataclass(frozen=True)
class Evidence:
    """Everything besides a name that identifies a person. Every element is a digest."""

    directories: frozenset[str] = frozenset()
    sites: frozenset[str] = frozenset()
    """One for each pair of a host and a directory."""
    recordings: frozenset[str] = frozenset()
    """Content digests. Empty for generated subjects and in format-1 runs."""

    def has_corpus(self) -> bool:
        return any(not key.startswith(NON_CORPUS_PREFIX) for key in self.directories)


def hash_text(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def compute_site_key(host: str, directory_keys: Iterable[str]) -> str:
    """Return an element of `Evidence.sites`."""
    return hash_text(":".join([host, *directory_keys]))


def combine_evidence(parts: Iterable[Evidence]) -> Evidence:
    distinct_parts = set(parts)
    return Evidence(
        directories=frozenset(key for part in distinct_parts for key in part.directories),
        sites=frozenset(key for part in distinct_parts for key in part.sites),
        recordings=frozenset(key for part in distinct_parts for key in part.recordings),
    )


def is_same_person(first: Evidence, second: Evidence, have_same_name: Callable[[], bool]) -> bool:
    """Return whether two subjects are one person. `have_same_name` may be slow, and is called only if it decides.

    They are if most recordings of one are also the other's, whatever their names. With the same name, they are also
    if they share any recording or their location.
    """
    shared_count = len(first.recordings & second.recordings)
    if 2 * shared_count > min(len(first.recordings), len(second.recordings)):
        return True
    return (shared_count > 0 or _have_same_location(first, second)) and have_same_name()


def _have_same_location(first: Evidence, second: Evidence) -> bool:
    if first.recordings and second.recordings:
        # Two rigs may hold different corpora at one path, so different recordings also need the same host.
        return not first.sites.isdisjoint(second.sites)
    if first.directories and second.directories:
        return not first.directories.isdisjoint(second.directories)
    return not (first.has_corpus() or second.has_corpus())
