"""Everything that a trial reads: as a digest for the cache, and as files for a cluster."""

import bisect
import dataclasses
import hashlib
import json
import os
import pickle
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from bench.corpus.digests import compute_digest, compute_file_digest
from bench.interfaces.task import Trial
from bench.scenario.device_schema import BoardConfig
from bench.scenario.schema import Scenario, Subjects

SKIPPED_KEYS: dict[type[BaseModel], set[str]] = {
    Scenario: {"name", "algorithms", "devices", "limits", "metrics", "repeats", "timeout"},
    Subjects: {"corpus"},  # a trial lists the recordings that it uses, so their directory need not be searched
    BoardConfig: {"flash", "image"},  # results record the firmware
}
SIDECAR_SUFFIX = re.compile(r"(US|_Track\d+)*(\.[^.]*)?", re.IGNORECASE)  # what follows the stem


class InputIndex:
    """Finds the files behind scenarios and trials. It caches its results, since a plan's trials share their parts."""

    def __init__(self) -> None:
        self._descriptions: dict[int, tuple[object, str, frozenset[Path]]] = {}
        self._listings: dict[Path, list[str]] = {}
        self._files: dict[Path, tuple[list[Path], str]] = {}

    def compute_signature(self, scenario: Scenario, trial: Trial) -> str:
        """Return a digest of the settings that shape the trial's signal, and of its files' sizes and times."""
        return self._describe_object(scenario)[0] + self._describe_object(trial)[0]

    def list_files(self, scenario: Scenario, trials: Sequence[Trial]) -> set[Path]:
        """Return every file that `trials` read."""
        paths = self._describe_object(scenario)[1].union(*(self._describe_object(trial)[1] for trial in trials))
        return {file for path in paths for file in self._find_files(path)[0]}

    def compute_content_digest(self, scenario: Scenario, trials: Sequence[Trial]) -> str:
        """Return a digest of the content of every file that `trials` read, whatever the files are called."""
        return compute_digest(*sorted(map(compute_file_digest, self.list_files(scenario, trials))))

    def _describe_object(self, instance: Any) -> tuple[str, frozenset[Path]]:
        """Return the signature of a model or dataclass, and the paths that it holds at any depth."""
        if id(instance) not in self._descriptions:
            if isinstance(instance, BaseModel):
                skipped = next((keys for model, keys in SKIPPED_KEYS.items() if isinstance(instance, model)), set())
                fields = {name: value for name, value in instance if name not in skipped}
            else:
                fields = {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)}
            paths: set[Path] = set()
            text = json.dumps([type(instance).__name__, fields], default=partial(self._encode_value, paths))
            # The instance is stored too, so that its id is not reused.
            self._descriptions[id(instance)] = instance, hashlib.sha256(text.encode()).hexdigest(), frozenset(paths)
        return self._descriptions[id(instance)][1:]

    def _encode_value(self, paths: set[Path], value: Any) -> Any:
        """Return a JSON form of `value`, and add the paths that it holds to `paths`."""
        if isinstance(value, Path):
            paths.add(value)
            return [str(value), self._find_files(value)[1]]
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        if isinstance(value, set | frozenset):
            return list(value)
        if not isinstance(value, BaseModel) and not dataclasses.is_dataclass(value):  # in a user's trial
            return hashlib.sha256(pickle.dumps(value)).hexdigest()
        signature, nested_paths = self._describe_object(value)
        paths.update(nested_paths)
        return signature

    def _find_files(self, path: Path) -> tuple[list[Path], str]:
        """Return a directory's files, or a file and its sidecar files, and a signature of their sizes and times.

        The signature includes `st_ctime_ns`, so an edit that restores `st_mtime` still invalidates the cache.
        """
        if path not in self._files:
            files = sorted(Path(root, name) for root, _, names in os.walk(path, followlinks=True) for name in names)
            if path.parent not in self._listings:
                self._listings[path.parent] = sorted(other.name for other in path.parent.glob("*"))
            names = self._listings[path.parent]
            stem = path.name if path.is_dir() else re.sub(r"(?i)(US|_Track\d+)$", "", path.stem)
            matches = names[bisect.bisect_left(names, stem) : bisect.bisect_left(names, stem + "\U0010ffff")]
            files += [path.parent / name for name in matches if SIDECAR_SUFFIX.fullmatch(name[len(stem) :])]
            statuses = {file: file.stat() for file in files if file.is_file()}
            signature = [(str(f), s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for f, s in statuses.items()]
            self._files[path] = list(statuses), ascii(signature)
        return self._files[path]
