"""The version of a user's code that a run uses: built, and identified by the digests of its files."""

import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from bench.corpus.digests import compute_file_digest
from bench.plugins.source_files import compute_code_digest, list_source_files
from bench.scenario.code_entries import CodeEntry, parse_file_reference
from bench.scenario.device_schema import split_command
from bench.scenario.errors import ScenarioError
from lab.errors import UserError

BUILD_TIMEOUT_S = 3600
MAX_OUTPUT_CHARACTERS = 4000


@dataclass(frozen=True)
class PinnedCode:
    use: str
    digest: str | None = None
    """Of a user's file and the modules beside it that it imports. None for built-in and installed code."""
    dependencies: dict[str, str] = field(default_factory=dict)
    """The digest of each entry of `depends_on`, by the name that the scenario gives it."""
    dependency_files: tuple[str, ...] = ()

    def list_files(self) -> set[Path]:
        """Return the files that a worker on another machine needs."""
        reference = parse_file_reference(self.use)
        return {*map(Path, self.dependency_files), *(list_source_files(reference.path) if reference else ())}

    def list_digests(self, label: str) -> dict[str, str]:
        """Return the digest of the code under `label`, and that of each dependency under `label.name`."""
        digests = {f"{label}.{name}": digest for name, digest in self.dependencies.items()}
        return digests | {label: self.digest} if self.digest else digests


class CodePinner:
    """Pins the entries of one plan, and runs each distinct `build` command once."""

    def __init__(self) -> None:
        self._finished_builds: set[tuple[str, Path]] = set()

    def pin_entry(self, entry: CodeEntry) -> PinnedCode:
        """Build the entry and hash its files. Raises UserError."""
        directory = Path(entry.defined_in or ".").absolute()
        if entry.build and (entry.build, directory) not in self._finished_builds:
            _run_build(entry.build, directory)
            self._finished_builds.add((entry.build, directory))
        dependencies = {}
        files = []
        for name in entry.depends_on:
            path = (directory / name.replace("\\", "/")).resolve()
            if not path.exists():
                raise ScenarioError(("depends_on",), f"there is no file or directory {path}")
            dependencies[name] = compute_file_digest(path)
            files += [str(file) for file in (path, *path.rglob("*")) if file.is_file()]
        reference = parse_file_reference(entry.use)
        try:
            digest = compute_code_digest(reference.path) if reference else None
        except OSError as error:
            raise UserError(f"cannot read {error.filename}: {error.strerror}") from None
        return PinnedCode(entry.use, digest, dependencies, tuple(files))


def _run_build(command: str, directory: Path) -> None:
    try:
        process = subprocess.run(
            split_command(command),
            cwd=directory,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=BUILD_TIMEOUT_S,
        )
    except subprocess.TimeoutExpired:
        raise ScenarioError(("build",), f"the command did not finish in {BUILD_TIMEOUT_S} s") from None
    except (OSError, ValueError, IndexError) as error:
        raise ScenarioError(("build",), f"the command cannot be run in {directory}: {error}") from None
    if process.returncode:
        output = process.stdout.decode(errors="replace").strip()[-MAX_OUTPUT_CHARACTERS:]
        raise ScenarioError(("build",), f"the command exited with {process.returncode}:\n{output}")
