"""Parsing and writing `journals/notes.jsonl`.

Every write replaces the file atomically, so a killed process leaves no partial line. Only format-1 releases, which
appended in place, could leave one.
"""

import codecs
import json
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from types import NoneType
from typing import Any

from lab.errors import UserError
from lab.notebook.journal import Record, encode_records, parse_json
from lab.notebook.layout import NOTES, NotebookLayout, write_atomically

FIELD_TYPES: dict[str, dict[str, type | tuple[type, ...]]] = {
    "note": {"text": str, "tags": list},
    "baseline": {"name": str, "run": (str, NoneType)},
    "pruned": {"runs": list},
    "erased": {"scenario": (str, NoneType)},
    "fragment": {"text": str},
}
"""The required fields of each kind of record. A `fragment` preserves the text of an interrupted append."""
HASHED_TOMBSTONE_TYPES = {
    "salt": str,
    "name_hash": str,
    "directories": list,
    "sites": list,
    "recordings": list,
    "notes": list,
}
NONCRITICAL_PREFIXES = (b'{"kind": "note", ', b'{"kind": "pruned", ')


@dataclass(frozen=True)
class NotesFile:
    content: bytes
    """The bytes to append to: newline-terminated, with an interrupted append wrapped in a `fragment` record."""
    records: list[Record]
    damage: str | None
    """An error message for the first invalid line."""

    def get_valid_records(self) -> list[Record]:
        """Return the records in file order. Raises UserError if any line is invalid."""
        if self.damage:
            raise UserError(self.damage)
        return self.records


def build_record(kind: str, **fields: Any) -> Record:
    """Return a record with the current time and a new id."""
    return {"kind": kind, "at": datetime.now(UTC).isoformat(), "id": f"n{secrets.token_hex(5)}", **fields}


def load_notes_file(layout: NotebookLayout) -> NotesFile:
    """Parse the file, accepting a byte order mark, CRLF, blank lines and a missing final newline."""
    path = layout.get_journal_path(NOTES)
    content = path.read_bytes() if path.exists() else b""
    *lines, last_line = content.removeprefix(codecs.BOM_UTF8).split(b"\n")
    if _is_interrupted_append(last_line):
        fragment = build_record("fragment", text=last_line.decode(errors="replace"))
        last_line = json.dumps(fragment).encode()
    if last_line:
        lines.append(last_line)

    records = []
    damage = None
    for line_number, line in enumerate(lines, 1):
        record = parse_json(line)
        if _is_valid_record(record):
            records.append(record)
        elif line.strip() and damage is None:
            damage = (
                f"{path}:{line_number}: line {line_number} is damaged, so baselines, erasures and protected runs are "
                "unknown; restore the file from a backup, or repair or delete that line"
            )
    return NotesFile(b"".join(line + b"\n" for line in lines), records, damage)


def append_record(layout: NotebookLayout, record: Record) -> None:
    """Add `record`, preserving invalid lines. The caller holds `lock_notes`."""
    _write_content(layout, load_notes_file(layout).content + encode_records([record]))


def replace_records(layout: NotebookLayout, records: list[Record]) -> None:
    """Replace all records. The caller holds `lock_notes`. Raises UserError if that would discard an invalid line."""
    if load_notes_file(layout).get_valid_records() != records:
        _write_content(layout, encode_records(records))


def _write_content(layout: NotebookLayout, content: bytes) -> None:
    layout.upgrade_format()
    write_atomically(layout.get_journal_path(NOTES), content)


def _is_interrupted_append(last_line: bytes) -> bool:
    """Return whether an unterminated line is an incomplete record that cannot be a baseline or a tombstone."""
    if len(last_line) <= len(b'{"kind": "') or parse_json(last_line) is not None:
        return False
    has_one_record = last_line.count(b'{"kind": "') == 1  # a lost newline joins the next record to this one
    return has_one_record and any(prefix.startswith(last_line[: len(prefix)]) for prefix in NONCRITICAL_PREFIXES)


def _is_valid_record(record: Any) -> bool:
    try:
        datetime.fromisoformat(record["at"])
        field_types = FIELD_TYPES[record["kind"]] | {"id": str}
        if record["kind"] == "erased":
            field_types.update({"digest": str} if "digest" in record else HASHED_TOMBSTONE_TYPES)
        return all(isinstance(record[name], expected_type) for name, expected_type in field_types.items())
    except (KeyError, TypeError, ValueError):
        return False
