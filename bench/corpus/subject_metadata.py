"""A table of per-subject metadata. Its columns become fields whose names begin with `table.`."""

import unicodedata
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from bench.corpus.table_reader import read_table
from bench.scenario.schema import MetadataTable
from lab.errors import UserError

TABLE_FIELD_PREFIX = "table."


def read_subject_metadata(
    spec: MetadataTable, corpus: Path, subjects: Collection[str]
) -> dict[str, dict[str, str] | None]:
    """Return the fields of each of `subjects`, or None for a subject that is not in the table."""
    path = corpus / spec.path.replace("\\", "/")
    key = spec.key.strip().lower()
    label = spec.label.strip().lower() if spec.label else None
    by_name = {subject: subject for subject in subjects}
    # Spreadsheets drop the zeros of 007, and case varies. A normalised name is used only if it is unambiguous.
    counts = Counter(map(_normalise_name, subjects))
    by_normalised_name = {
        _normalise_name(subject): subject for subject in subjects if counts[_normalise_name(subject)] == 1
    }
    matches: dict[str, tuple[int, dict[str, str]]] = {}
    required_columns = [[key], [label]] if label else [[key]]
    for line, row in read_table(path, required_columns):
        name = row.pop(key)
        if subject := by_name.get(name) or by_normalised_name.get(_normalise_name(name)):
            fields = {TABLE_FIELD_PREFIX + column: value for column, value in row.items()}
            if label:
                fields["label"] = row[label].casefold()
            first_line, first_fields = matches.setdefault(subject, (line, fields))
            if first_fields != fields:
                raise UserError(f"{path}:{line}: subject '{subject}' has different values on line {first_line}")
    if not matches:
        raise UserError(f"the column '{spec.key}' of {path} names none of the subjects, such as '{min(subjects)}'")
    return {subject: matches[subject][1] if subject in matches else None for subject in subjects}


def _normalise_name(name: str) -> str:
    normalised = unicodedata.normalize("NFKC", name).strip().casefold()
    return digits.lstrip("0") if (digits := normalised.removesuffix(".0")).isdigit() else normalised
