"""The notes journal: notes, baseline names, and the records of pruning and erasure.

Every record has a unique `id`, so that the notes of two notebooks merge by union.
"""

import contextlib
import getpass
import re
from collections.abc import Iterator, Sequence
from typing import Any

from filelock import FileLock, Timeout

from lab.errors import UserError
from lab.notebook.journal import Record
from lab.notebook.layout import NOTES, NotebookLayout
from lab.notebook.notes_file import append_record, build_record, load_notes_file

TARGET_KEYS = ("run", "scenario", "point", "trial", "subject", "device")
MAX_NOTE_CHARACTERS = 100_000
LOCK_TIMEOUT_S = 60


def read_notes(layout: NotebookLayout) -> list[Record]:
    """Return the records in the order in which this notebook stored them. Raises UserError for a damaged line."""
    return load_notes_file(layout).get_valid_records()


@contextlib.contextmanager
def lock_notes(layout: NotebookLayout) -> Iterator[None]:
    """Exclude other writers of the notes, and keep runs from starting."""
    layout.check_format()
    lock = FileLock(layout.get_lock_path(NOTES))
    try:
        lock.acquire(timeout=LOCK_TIMEOUT_S)
    except Timeout:
        raise UserError(f"a prune, an erasure or a merge is still in progress after {LOCK_TIMEOUT_S} s") from None
    try:
        yield
    finally:
        lock.release()


def get_user_name() -> str | None:
    """Return the login name, or None in a container whose user has none."""
    try:
        return getpass.getuser()
    except (OSError, KeyError):
        return None


def append_notes_record(layout: NotebookLayout, kind: str, author: str | None = None, **fields: Any) -> str:
    """Write a record and return its id. The caller holds `lock_notes`."""
    record = build_record(kind, author=get_user_name() if author is None else author, **fields)
    append_record(layout, record)
    return str(record["id"])


def write_note(
    layout: NotebookLayout, text: str, tags: Sequence[str] = (), author: str | None = None, **targets: str | None
) -> str:
    """Write a note and return its id.

    `targets` has any of `TARGET_KEYS`, or `replaces`, the id of a note. An empty replacement withdraws that note.
    """
    tags = list(dict.fromkeys(filter(None, (tag.strip().lstrip("#") for tag in tags))))
    if (length := len(text) + sum(map(len, tags))) > MAX_NOTE_CHARACTERS:
        raise UserError(f"a note may have {MAX_NOTE_CHARACTERS:,} characters with its tags, got {length:,}")
    with lock_notes(layout):
        if note := targets.get("replaces"):
            original = next(
                (record for record in read_notes(layout) if record["kind"] == "note" and record["id"] == note), None
            )
            if original is None:
                raise UserError(f"there is no note '{note}'; 'speechrig note' lists them")
            targets = {key: original.get(key) for key in TARGET_KEYS} | {"replaces": original.get("replaces") or note}
        elif not text.strip() and not tags:
            raise UserError("a note needs some text or a tag")
        if targets.get("run") and not layout.get_journal_path(str(targets["run"])).exists():
            raise UserError(f"run {targets['run']} is no longer in the notebook")
        return append_notes_record(layout, "note", author, text=text, tags=tags, **targets)


def validate_baseline_name(layout: NotebookLayout, name: str) -> None:
    """Raise UserError unless `name` is valid for a baseline."""
    if not re.fullmatch(r"[\w][\w.@+-]{0,99}", name) or name in ("latest", "previous") or name in layout.list_runs():
        raise UserError(
            f"'{name}' cannot name a baseline: use letters, digits and . _ -, "
            "and not 'latest', 'previous' or a run's id"
        )


def set_baseline(layout: NotebookLayout, name: str, run: str | None, author: str | None = None) -> None:
    """Point the baseline `name` at `run`, or remove the name if `run` is None."""
    validate_baseline_name(layout, name)
    with lock_notes(layout):
        read_notes(layout)  # a damaged line may define `name`
        append_notes_record(layout, "baseline", author, name=name, run=run)


def build_note_tables(records: list[Record]) -> dict[str, list[dict[str, Any]]]:
    """Return the rows of `notes`, with every version of each note, and of `baselines`."""
    versions = [
        record | {"note": record.get("replaces") or record["id"], "written": record["at"]}
        for record in records
        if record["kind"] == "note"
    ]
    versions.sort(key=lambda version: version["at"])  # a merge may append an older version
    newest = {version["note"]: version for version in versions}
    for version in versions:
        version["current"] = newest[version["note"]] is version and bool(version["text"].strip() or version["tags"])
    baselines_by_name = {
        record["name"]: record | {"written": record["at"]} for record in records if record["kind"] == "baseline"
    }
    return {"notes": versions, "baselines": [row for row in baselines_by_name.values() if row["run"]]}
