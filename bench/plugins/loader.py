"""Loading the object that a `use` names: from a user's file, or from an entry point."""

import hashlib
import importlib.util
import sys
import traceback
from collections.abc import Collection
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from bench.plugins.source_files import compute_code_digest, describe_name_clash
from bench.scenario.code_entries import parse_file_reference
from lab.errors import UserError, format_suggestion

MODULE_PREFIX = "speechrig_user_"

_modules: dict[tuple[Path, str], ModuleType] = {}
"""By file and code digest."""
_inactive_modules: dict[Path, dict[str, ModuleType]] = {}
"""For each directory that has been on the import path, its modules while it is off."""


def load_object(use: str, digest: str | None, *, kind: str, group: str, built_in_names: Collection[str]) -> Any:
    """Return the object in a user's file, whose code must have any given `digest`, or in the entry-point `group`.

    `kind` and `built_in_names` are for the UserError that any failure raises.
    """
    if reference := parse_file_reference(use):
        module = load_module(reference.path, digest)
        if not hasattr(module, reference.name):
            names = [
                name for name, value in vars(module).items() if name[0] != "_" and not isinstance(value, ModuleType)
            ]
            raise UserError(f"{reference.path} has no '{reference.name}'; {format_suggestion(reference.name, names)}")
        return getattr(module, reference.name)
    installed = entry_points(group=group)
    if use in installed.names:
        try:
            return installed[use].load()
        except Exception as error:
            raise UserError(f"the entry point '{use}' cannot be loaded: {error!r}") from None
    if use.endswith(".py"):
        raise UserError(f"name the {kind} in that file too, as in '{use}:name'")
    raise UserError(f"unknown {kind} '{use}'; {format_suggestion(use, [*built_in_names, *installed.names])}")


def load_module(path: Path, expected_digest: str | None = None) -> ModuleType:
    """Return the file as it is now or, given `expected_digest`, as it was planned: people edit during a long run."""
    digest = expected_digest
    if digest is None or (path, digest) not in _modules:
        try:
            digest = compute_code_digest(path)
            source = path.read_bytes()
        except OSError as error:
            raise UserError(f"cannot read {error.filename}: {error.strerror}") from None
        if expected_digest not in (None, digest):
            raise UserError(f"{path}, or a file that it imports, has changed since the run began")
        if (path, digest) not in _modules:
            _discard_old_version(path)
            _activate_directory(path.parent)
            _modules[path, digest] = _execute_source(path, source, digest)
    _activate_directory(path.parent)
    module = _modules[path, digest]
    sys.modules[module.__name__] = module
    return module


def _discard_old_version(path: Path) -> None:
    old_versions = [key for key in _modules if key[0] == path]
    for key in old_versions:
        del _modules[key]
    if old_versions:
        _remove_modules(path.parent)
        _inactive_modules[path.parent].clear()


def _execute_source(path: Path, source: bytes, digest: str) -> ModuleType:
    # The name holds no directory, so that a cluster's workers can unpickle the module's classes.
    name = MODULE_PREFIX + hashlib.sha256(ascii([path.name, digest]).encode()).hexdigest()[:16]
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        raise UserError(f"{path}:{line}: {type(error).__name__}: {error}{describe_name_clash(path, error)}") from None
    return module


def _activate_directory(directory: Path) -> None:
    """Keep one user's directory on the import path: two versions of an algorithm may each have a `model.py`."""
    for other in _inactive_modules:
        if other != directory and str(other) in sys.path:
            _inactive_modules[other] = _remove_modules(other)
            sys.path.remove(str(other))
    if str(directory) not in sys.path:
        sys.path.append(str(directory))
        sys.modules.update(_inactive_modules.setdefault(directory, {}))


def _remove_modules(directory: Path) -> dict[str, ModuleType]:
    """Remove the modules that were imported from `directory` from `sys.modules`, and return them."""
    packages = {name for name, module in sys.modules.copy().items() if "." not in name and _is_from(module, directory)}
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.split(".")[0] in packages}


def _is_from(module: ModuleType, directory: Path) -> bool:
    spec = getattr(module, "__spec__", None)
    if spec is None or spec.name.startswith(MODULE_PREFIX):
        return False
    locations = spec.submodule_search_locations or [spec.origin]
    return any(Path(location).parent == directory for location in locations if location)
