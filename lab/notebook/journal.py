"""A run's journal: one JSON record a line, each synced to disk before the run continues.

A running process holds its journal's lock. The operating system releases the lock when the process dies, which
lets a reader distinguish a run in progress from one that was killed.
"""

import contextlib
import json
import os
import re
import secrets
import sys
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from filelock import FileLock, Timeout

from lab.errors import UserError
from lab.notebook.layout import NotebookLayout, sync_directory, write_atomically

Record = dict[str, Any]
LOCK_TIMEOUT_S = 2


def generate_run_id() -> str:
    """Return a random id.

    It starts with a letter, so that no spreadsheet reads it as a number, and has no vowels, so that it spells no
    word.
    """
    letters = "bcdfghjkmnpqrstvwxz"
    return secrets.choice(letters) + "".join(secrets.choice(letters + "23456789") for _ in range(7))


def encode_records(records: Iterable[Record]) -> bytes:
    """Return `records` as JSON lines."""
    return b"".join(json.dumps(record, allow_nan=False).encode() + b"\n" for record in records)


class Journal:
    """A run's journal, open for appending. It holds the run's lock until it is closed."""

    def __init__(self, layout: NotebookLayout, run: str) -> None:
        self.layout = layout
        self.run = run
        self._lock = FileLock(layout.get_lock_path(run))
        try:
            self._lock.acquire(timeout=LOCK_TIMEOUT_S)  # a reader may hold it briefly
        except Timeout:
            raise UserError(f"run {run} is still in progress") from None
        layout.upgrade_format()
        self._open_file()

    def _open_file(self) -> None:
        self._file = self.layout.get_journal_path(self.run).open("a+b", buffering=0)
        self._file.seek(0)
        content = self._file.read()
        self.size = content.rfind(b"\n") + 1
        if _is_record(parse_json(content[self.size :])):
            self.size = len(content) + self._file.write(b"\n")
        # An incomplete last line is from a killed process, and was never counted as written.
        self._file.truncate(self.size)
        sync_directory(self.layout.journals)

    def append_record(self, kind: str, **fields: Any) -> Record:
        """Write, sync and return a timestamped record. After a failed write, the file is unchanged."""
        record = {"kind": kind, "at": datetime.now(UTC).isoformat(), **fields}
        line = encode_records([record])
        try:
            written = 0
            while written < len(line):
                written += self._file.write(line[written:])
            os.fsync(self._file.fileno())
        except BaseException:
            self._file.truncate(self.size)
            raise
        self.size += len(line)
        return record

    def rewrite_records(self, records: Iterable[Record]) -> None:
        """Replace the whole journal atomically."""
        content = encode_records(records)
        self._file.close()
        write_atomically(self.layout.get_journal_path(self.run), content)
        self._open_file()

    def close(self) -> None:
        self._file.close()
        self._lock.release()


def is_live(layout: NotebookLayout, run: str) -> bool:
    """Return whether a process holds the run's lock. On Windows this is False in a read-only notebook."""
    if sys.platform != "win32":
        import fcntl

        try:
            with layout.get_lock_path(run).open("rb") as lock_file:  # needs no write permission
                fcntl.flock(lock_file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except (FileNotFoundError, PermissionError):
            return False
        except OSError:  # this file system has no flock, so FileLock uses its fallback
            pass
        else:
            return False
    if not layout.get_lock_path(run).exists() or not os.access(layout.root, os.W_OK):
        return False
    try:
        # Another reader may be testing the lock.
        with FileLock(layout.get_lock_path(run)).acquire(timeout=0.004, poll_interval=0.002):
            return False
    except Timeout:
        return True


def require_idle(layout: NotebookLayout, action: str) -> None:
    """Raise UserError if a run is in progress. The caller holds `lock_notes`, so that no run can start."""
    if live_runs := [run for run in layout.list_runs() if is_live(layout, run)]:
        raise UserError(f"run {live_runs[0]} is in progress; {action} when it has ended")


def read_records(layout: NotebookLayout, run: str) -> tuple[list[Record], int]:
    """Return the records, and the file's size in bytes. An invalid line becomes a record of kind `damage`."""
    content = layout.get_journal_path(run).read_bytes()
    *lines, last_line = content.split(b"\n")
    if _is_record(parse_json(last_line)):
        lines.append(last_line)
    # One call is twice as fast as one for each line, and shares the keys' strings among the records.
    parsed = parse_json(b"[%b]" % b",".join(lines))
    if parsed is None or len(parsed) != len(lines):
        parsed = map(parse_json, lines)
    records = [
        record if _is_record(record) else {"kind": "damage", "line": number} for number, record in enumerate(parsed, 1)
    ]
    return records, len(content)


def read_start(layout: NotebookLayout, run: str) -> Record | None:
    """Return the `start` record without reading the rest of the journal, or None if it is missing or damaged."""
    with layout.get_journal_path(run).open("rb") as file:
        record = parse_json(file.readline())
    return record if _is_record(record) and record["kind"] == "start" else None


def _is_record(value: Any) -> bool:
    return isinstance(value, dict) and "kind" in value


def parse_json(text: bytes) -> Any:
    """Return the parsed value, or None for invalid JSON."""
    with contextlib.suppress(ValueError):
        return json.loads(text)


def read_result_statuses(layout: NotebookLayout, run: str) -> list[bytes]:
    """Return the status of each result so far, without the cost of parsing the journal."""
    return re.findall(rb'\n\{"kind": "result".*?"status": "([^"]*)', layout.get_journal_path(run).read_bytes())
