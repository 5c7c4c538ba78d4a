"""The paths inside a notebook's directory, and the version of its format."""

import contextlib
import json
import os
import secrets
from dataclasses import dataclass
from pathlib import Path

from lab.errors import UserError

FORMAT = 2
NOTES = "notes"
"""The name of the only journal that does not belong to a run."""
IGNORED_ENTRIES = ("lost+found", "desktop.ini", "Thumbs.db")


def get_default_directory() -> Path:
    return Path(os.environ.get("SPEECHRIG_NOTEBOOK") or "notebook")


def sync_directory(directory: Path) -> None:
    """Sync `directory` on POSIX, so that a new or renamed entry survives a power failure."""
    if os.name == "posix":
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_atomically(path: Path, content: bytes) -> None:
    """Write `content` to a temporary file, sync it and rename it to `path`."""
    temporary_path = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with temporary_path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
    sync_directory(path.parent)


@dataclass(frozen=True)
class NotebookLayout:
    root: Path

    @property
    def marker(self) -> Path:
        return self.root / "notebook.json"

    @property
    def database(self) -> Path:
        return self.root / "lab.duckdb"

    @property
    def journals(self) -> Path:
        return self.root / "journals"

    def get_journal_path(self, run: str) -> Path:
        return self.journals / f"{run}.jsonl"

    def list_runs(self) -> list[str]:
        """Return the sorted ids of the runs that have a journal."""
        return sorted(self.get_journal_sizes().keys() - {NOTES})

    def get_journal_sizes(self) -> dict[str, int]:
        """Return the size in bytes of each journal, by run id or `NOTES`."""
        sizes = {}
        for path in self.journals.glob("[!.]*.jsonl"):
            with contextlib.suppress(FileNotFoundError):  # it has just been pruned
                sizes[path.stem] = path.stat().st_size
        return sizes

    def get_lock_path(self, name: str) -> Path:
        return self.root / "locks" / f"{name}.lock"

    def get_staging_directory(self, run: str) -> Path:
        """Return the directory that holds a run's files until it is known which trials retain them."""
        return self.root / "held" / run

    @property
    def scratch(self) -> Path:
        """The parent of the working directories of the runs in progress."""
        return self.root / "scratch"

    def get_artefact_path(self, file: str) -> Path:
        name = Path(file).name.lstrip(".")  # a journal from elsewhere must not name a path outside `root`
        return self.root / "artefacts" / name[:2] / name

    def store_file(self, file: str, content: bytes) -> None:
        """Store `content` under its content-addressed name `file`, unless it exists."""
        if not (target := self.get_artefact_path(file)).exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(target, content)

    def create_directories(self) -> None:
        """Create the notebook if it does not exist. Raises UserError if `root` holds anything else."""
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            # Listed first, because a concurrent run that creates this notebook writes the marker first.
            entries = sorted(path.name for path in self.root.glob("[!.]*") if path.name not in IGNORED_ENTRIES)
            if not self.marker.exists():
                if entries:
                    problem = f"{self.root.absolute()} is not a notebook, and holds other files, such as '{entries[0]}'"
                    raise UserError(f"{problem}; a notebook deletes files in its directory, so use a new or empty one")
                write_atomically(self.marker, json.dumps({"format": FORMAT}).encode())
            self.check_format()
            for directory in (self.journals, self.get_lock_path("").parent):
                directory.mkdir(exist_ok=True)
        except OSError as error:
            raise UserError(f"cannot create a notebook in {self.root}: {error.strerror}") from None

    def check_format(self, hint: str = "run a scenario first, or give --notebook") -> None:
        """Raise UserError unless `root` is a notebook of a supported format. `hint` ends the error if there is none."""
        if not self.marker.is_file():
            raise UserError(f"there is no notebook in {self.root.absolute()}; {hint}")
        if (version := self._read_format()) > FORMAT:
            raise UserError(f"{self.root} is a notebook of format {version}; upgrade speechrig to open it")

    def upgrade_format(self) -> None:
        """Set the format to `FORMAT` before a write, so that older releases reject records that they would misread."""
        if self._read_format() < FORMAT:
            write_atomically(self.marker, json.dumps({"format": FORMAT}).encode())

    def _read_format(self) -> int:
        try:
            return int(json.loads(self.marker.read_bytes())["format"])
        except (OSError, ValueError, KeyError, TypeError):
            raise UserError(f'{self.marker} cannot be read; it should hold {{"format": {FORMAT}}}') from None
