"""A run as ordinary files: CSV tables, and audio with readable names."""

import gzip
import json
import logging
import re
import shutil
from collections import Counter
from pathlib import Path

from lab.errors import UserError
from lab.formatting import write_csv
from lab.notebook.reader import Reader
from lab.notebook.tables import Row
from lab.regression.result_sets import Tables
from lab.report.redaction import Redactor
from lab.report.voices import may_hold_real_person

TABLES = ("runs", "points", "metrics", "summary", "trials", "scores", "limits", "artefacts")
JSON_COLUMNS = {"points": ("settings", "algorithms"), "artefacts": ("data",)}

log = logging.getLogger("speechrig")


def export_run(notebook: Reader, run: str, output_directory: Path, personal: bool = False) -> int:
    """Write the run's redacted tables and files. Return the number of files, which `artefacts.csv` lists.

    Real people's voices, and the per-person data of a private task, are written only with `personal`.
    A warning says what was left out.
    """
    run = notebook.resolve_run(run)
    _create_output_directory(output_directory)
    stored = read_tables(notebook, run)
    redactor = Redactor(stored, personal=personal)
    tables = redactor.redact_tables(stored | {"artefacts": _select_artefacts(stored, personal)})
    if any(redactor.is_private(point["scenario"]) for point in stored["points"]):
        log.warning(
            "Left out each person's scores, covariates and models, which are health data. --personal adds them."
        )

    points = {(point["scenario"], point["point"]): point for point in tables["points"]}
    file_count = 0
    for artefact in (row for row in tables["artefacts"] if row["file"]):
        source = notebook.get_artefact_path(artefact)
        if not source.exists():
            artefact["file"] = None
            continue
        point = points[artefact["scenario"], artefact["point"]]
        target = output_directory / _build_relative_path(artefact, point, source.suffix)
        if target.exists():  # two names that differ only in characters that a file name cannot hold
            target = target.with_stem(f"{target.stem}-{file_count}")
        target.parent.mkdir(parents=True, exist_ok=True)
        if artefact["kind"] == "transcript":
            target.write_bytes(_redact_transcript(source.read_bytes(), redactor, artefact["has_console_text"]))
        else:
            shutil.copyfile(source, target)
        artefact["file"] = target.relative_to(output_directory).as_posix()
        file_count += 1

    for name in TABLES:
        columns = notebook.execute_query(f"FROM {name} LIMIT 0")[0]
        with (output_directory / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            write_csv(file, columns, ([row.get(column) for column in columns] for row in tables[name]))
    return file_count


def read_tables(notebook: Reader, run: str, names: tuple[str, ...] = TABLES) -> Tables:
    """Return the run's unredacted rows, with the JSON columns that redaction reads decoded."""
    tables = {name: notebook.get_rows(name, run) for name in names}
    for name, columns in JSON_COLUMNS.items():
        for row in tables.get(name, ()):
            row |= {column: json.loads(row[column] or "null") for column in columns}
    return tables


def sanitise_file_name(name: str) -> str:
    """Return `name` as a file name that is valid on every operating system."""
    plain = re.sub(r"[^\w.-]+", "_", name)[:70].strip("._") or "_"
    return re.sub(r"(?i)^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))", "_", plain)  # reserved device names on Windows


def _create_output_directory(directory: Path) -> None:
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise UserError(f"{directory} is not an empty directory; export would overwrite what is there")
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"cannot create the directory {directory}: {error.strerror}") from None


def _select_artefacts(tables: Tables, personal: bool) -> list[Row]:
    """Return the rows of `artefacts` whose files may be exported, and warn of the others."""
    points = {(point["scenario"], point["point"]): point for point in tables["points"]}
    selected = []
    personal_counts: Counter[str] = Counter()
    console_capture_count = 0
    for artefact in tables["artefacts"]:
        point = points[artefact["scenario"], artefact["point"]]
        has_console_text = _has_console_text(point)
        if has_console_text and artefact["kind"] == "capture":
            console_capture_count += 1
        elif not personal and may_hold_real_person(artefact, point):
            personal_counts[artefact["kind"]] += 1
        else:
            selected.append(artefact | {"has_console_text": has_console_text})
    if personal_counts:
        counts = ", ".join(f"{count} {kind}" for kind, count in personal_counts.items())
        log.warning(
            f"Left out the files that may hold real people's voices or images ({counts}). --personal adds them."
        )
    if console_capture_count:
        reason = "in which a console may have echoed its 'send' or 'reset' text"
        log.warning(f"Left out {console_capture_count} capture files, {reason}. They stay in the notebook, for replay.")
    return selected


def _has_console_text(point: Row) -> bool:
    devices = point["settings"].get("devices") or {}
    return any(device.get("send") or device.get("reset") for device in devices.values())


def _build_relative_path(artefact: Row, point: Row, suffix: str) -> Path:
    flags = [flag for flag in ("oracle", "synthetic") if artefact[flag]]
    stem = sanitise_file_name("-".join(filter(None, [artefact["algorithm"], artefact["name"], *flags])))
    directories = artefact["scenario"], f"{point['position'] + 1} {point['label']}", artefact["trial"]
    return Path(*map(sanitise_file_name, directories), stem + suffix)


def _redact_transcript(compressed: bytes, redactor: Redactor, has_console_text: bool) -> bytes:
    """Return a gzipped transcript without secrets.

    Raw bytes are dropped if a console was sent text, because its echo may be split between reads.
    """
    text = gzip.decompress(compressed).decode(errors="replace")
    entries = re.split(r"(?m)^(?= *\d+\.\d{6} [<>#] )", text)
    redacted = []
    for entry in filter(None, entries):
        if not re.match(r" *\S+ [<>] ", entry):
            redacted.append(redactor.redact_message(entry.rstrip("\n")) + "\n")
        elif not has_console_text:
            redacted.append(entry)
    return gzip.compress("".join(redacted).encode(), compresslevel=1, mtime=0)
