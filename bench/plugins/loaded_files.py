"""Which libraries, programs, modules and data files a user's code loads, so that a run can tell builds apart."""

import contextlib
import importlib.util
import os
import shutil
import site
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from bench.corpus.digests import compute_file_digest

MAX_DATA_FILES = 200
SYSTEM_DIRECTORIES = ("/proc", "/sys", "/dev", "/etc", "/run", "/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/share")
CODE_SUFFIXES = {".so", ".dll", ".dylib", ".pyd", ".py", ".exe"}
PROCESS_MAPS = Path("/proc/self/maps")


class _Recorder:
    """The state of one process's audit hook, which cannot be removed once it is installed."""

    def __init__(self) -> None:
        self.is_active = False
        self.loaded: dict[str, None] = {}
        self.read: dict[str, None] = {}
        self.written: set[str] = set()
        self.digests_by_owner: defaultdict[str, dict[str, str]] = defaultdict(dict)
        sys.addaudithook(self._handle_event)

    def _handle_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self.is_active:
            return
        if event == "open" and not isinstance(arguments[0], int):
            path = os.path.abspath(os.fsdecode(arguments[0]))  # noqa: PTH100
            if arguments[2] & (os.O_WRONLY | os.O_RDWR):
                self.written.add(path)
            else:
                self.read[path] = None
        elif event == "ctypes.dlopen" and arguments[0]:
            self.loaded[os.path.abspath(os.fsdecode(arguments[0]))] = None  # noqa: PTH100
        elif event in ("subprocess.Popen", "os.system"):
            self._add_command(arguments[0 if event == "os.system" else 1], arguments[2] if arguments[2:] else None)

    def _add_command(self, command: Any, directory: Any) -> None:
        """Any word of a command may name its program, a script or a data file."""
        words = [os.fsdecode(word) for word in (command if isinstance(command, list | tuple) else [command])]
        for word in dict.fromkeys([*words, *" ".join(words).split()]):
            self.read[os.path.abspath(os.path.join(os.fsdecode(directory or ""), word))] = None  # noqa: PTH100, PTH118
        if words and (program := shutil.which(words[0])):
            self.read[os.path.abspath(program)] = None  # noqa: PTH100


_get_recorder = cache(_Recorder)


@contextlib.contextmanager
def record_loaded_files(owner: str, scratch: Path) -> Iterator[None]:
    """Attribute the files that are loaded inside the block to `owner`, except those below `scratch`."""
    recorder = _get_recorder()
    mapped_before = _list_mapped_files()
    start_ns = time.time_ns()
    recorder.is_active = True
    try:
        yield
    finally:
        recorder.is_active = False
        digests = recorder.digests_by_owner[owner]
        excluded = (*_list_installed_directories(), str(scratch))
        implicit = [*(_list_mapped_files() - mapped_before), *map(_get_source_path, recorder.read)]
        for path in (*recorder.loaded, *(path for path in implicit if not path.startswith(excluded))):
            if path not in recorder.written and (is_code_file(path) or len(digests) < MAX_DATA_FILES):
                _add_digest(digests, path, start_ns)
        recorder.loaded.clear()
        recorder.read.clear()


def get_loaded_files(*owners: str) -> dict[str, str]:
    """Return the digest by path of every file that this process has attributed to `owners`."""
    if not owners:
        return {}
    recorded = _get_recorder().digests_by_owner
    return {path: digest for owner in owners for path, digest in recorded[owner].items()}


def find_changed_file(digests: Mapping[str, str]) -> str | None:
    """Return a path whose content is no longer as in `digests`. A file that has gone was a temporary one."""
    paths = (path for path in digests if Path(path).is_file())
    return next((path for path in paths if compute_file_digest(Path(path)) != digests[path]), None)


def is_code_file(path: str) -> bool:
    """Return whether `path` is a library, a module or a program, as opposed to data."""
    return bool(CODE_SUFFIXES.intersection(Path(path).suffixes)) or os.access(path, os.X_OK)


def _add_digest(digests: dict[str, str], path: str, start_ns: int) -> None:
    file = Path(path)
    with contextlib.suppress(OSError, ValueError):
        # A library stays loaded as it first was, and data that changed during the call is the algorithm's output.
        is_still_loaded = path in digests and bool(CODE_SUFFIXES.intersection(file.suffixes))
        if (
            file.is_file()
            and not is_still_loaded
            and (is_code_file(path) or file.stat().st_mtime_ns < start_ns - 10**7)
        ):
            digests[path] = compute_file_digest(file)


def _get_source_path(path: str) -> str:
    """Return the source of a cached module, and an empty path for anything else in `__pycache__`."""
    if "__pycache__" not in path:
        return path
    try:
        return importlib.util.source_from_cache(path)
    except ValueError:
        return ""


def _list_mapped_files() -> set[str]:
    """Return the files in this process's memory map. On Linux, this shows libraries that other libraries load."""
    if not PROCESS_MAPS.exists():
        return set()
    return {
        os.fsdecode(line[line.index(b" /") + 1 :]) for line in PROCESS_MAPS.read_bytes().splitlines() if b" /" in line
    }


@cache
def _list_installed_directories() -> tuple[str, ...]:
    """Return the directories of the system, of Python's libraries and of speechrig, each with a final separator."""
    package_root = Path(__file__).parents[2]
    directories = [Path(os.__file__).parent, *map(Path, [*site.getsitepackages(), *SYSTEM_DIRECTORIES])]
    directories += [package_root / name for name in ("bench", "devices", "lab")]
    return tuple(f"{path}{os.sep}" for directory in directories for path in (directory, directory.resolve()))
