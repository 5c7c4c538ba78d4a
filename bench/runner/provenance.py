"""What a run's results depend on, besides its scenarios."""

import contextlib
import hashlib
import platform
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Any

PACKAGES = ("bench", "devices", "lab")
PACKAGE_ROOT = Path(__file__).parents[2]
NON_SCORING_DIRECTORIES = ("app", "cli", "regression", "shipped")


def collect_provenance(files: Iterable[Path]) -> dict[str, Any]:
    """Return the versions, the machine and the command line, and the git commits of the scenario `files`."""
    commits = dict.fromkeys(filter(None, map(_get_git_commit, dict.fromkeys(file.resolve() for file in files))))
    return {
        "version": metadata.version("speechrig"),
        "code": _compute_code_digest(),
        "libraries": _list_library_versions(),
        "git_commit": ", ".join(commits) or None,
        "host": platform.node(),
        "platform": platform.platform(),
        "command": shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]]),
    }


def _compute_code_digest() -> str:
    """Return a digest of the source that computes scores, since a version number misses edits to a checkout."""
    digest = hashlib.sha256()
    for root in (PACKAGE_ROOT / package for package in PACKAGES):
        for path in sorted(root.rglob("*")):
            if path.suffix in (".py", ".c", ".h") and path.relative_to(root).parts[0] not in NON_SCORING_DIRECTORIES:
                digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _list_library_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for requirement in metadata.requires("speechrig") or []:
        if not re.search(r"extra == .dev.", requirement):
            name = re.split(r"[^\w.-]", requirement)[0]
            with contextlib.suppress(metadata.PackageNotFoundError):
                versions[name] = metadata.version(name)
    return versions


def _get_git_commit(file: Path) -> str | None:
    """Return the commit that holds `file`, with `-dirty` if it is untracked or any tracked file has changed."""

    def run_git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(file.parent), *arguments]
        return subprocess.run(command, capture_output=True, check=True, timeout=10).stdout.decode().strip()

    try:
        dirty = run_git("status", "--porcelain", "--untracked-files=no") or not run_git("ls-files", "--", file.name)
        return run_git("rev-parse", "HEAD") + ("-dirty" if dirty else "")
    except (OSError, subprocess.SubprocessError):
        return None
