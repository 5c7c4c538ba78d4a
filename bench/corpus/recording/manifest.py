"""The manifest that `capture` writes while it records a corpus."""

import csv
import io
from pathlib import Path

from lab.errors import UserError


class Manifest:
    """An append-only CSV file, so that rows and columns added by hand are preserved."""

    def __init__(self, path: Path, columns: tuple[str, ...]) -> None:
        self.path = path
        try:
            text = path.read_text(encoding="utf-8-sig") if path.exists() else ""
            reader = csv.DictReader(io.StringIO(text), restval="")
            self._rows = list(reader)
        except (UnicodeError, csv.Error):
            raise UserError(f"{path} is not CSV in UTF-8, so takes cannot be added to it") from None
        self._columns = reader.fieldnames or columns
        if missing := [name for name in columns if name not in self._columns]:
            raise UserError(f"{path} has no column '{missing[0]}' (comma-separated); add it, or use another directory")
        # Written before the first new row: the header of a new file, or the line break that the last row lacks.
        self._pending_text = "" if text.endswith("\n") else "\r\n"
        if not text:
            self._pending_text = ",".join(columns) + "\r\n"

    def get_recorded_takes(self, subject: str) -> set[tuple[str, str]]:
        """Return the (label, take number) pairs that the file listed for `subject` when it was opened."""
        return {(row["label"], row["take"]) for row in self._rows if row["subject"] == subject}

    def append_row(self, row: dict[str, object]) -> None:
        with self.path.open("a", encoding="utf-8", newline="") as file:
            file.write(self._pending_text)
            csv.DictWriter(file, self._columns).writerow(row)
        self._pending_text = ""
