"""`lab.duckdb`: built from the journals beside the old file, and published by an atomic rename.

The published file is never written to, so a process that has it open blocks no other.
"""

import contextlib
import hashlib
import json
import os
import secrets
import shutil
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import duckdb
from filelock import FileLock

from lab.notebook.journal import is_live, read_records
from lab.notebook.layout import FORMAT, NOTES, NotebookLayout
from lab.notebook.notes import build_note_tables
from lab.notebook.notes_file import load_notes_file
from lab.notebook.tables import COLUMNS, NOTE_TABLES, Row, build_tables

STORAGE_VERSION = "v1.0.0"
"""The oldest DuckDB that can open the file. By default, a release may write a format that older ones reject."""
BATCH_ROWS = 20_000
SCHEMA_DIGEST = hashlib.sha256(repr((COLUMNS, STORAGE_VERSION, FORMAT)).encode()).hexdigest()
"""A file with a different digest is rebuilt."""


def _format_attach_statement(path: Path, name: str, read_only: bool = False) -> str:
    literal = str(path.absolute()).replace("'", "''")  # ATTACH takes no parameters
    mode = "READ_ONLY" if read_only else f"STORAGE_VERSION '{STORAGE_VERSION}'"
    return f"ATTACH '{literal}' AS {name} (TYPE duckdb, {mode})"


def _connect_in_memory() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""})


def attach_database(path: Path, read_only: bool) -> duckdb.DuckDBPyConnection:
    """Return an in-memory connection with `path` attached. Connecting by path would reuse an older open file."""
    connection = _connect_in_memory()
    try:
        connection.execute(
            f"{_format_attach_statement(path, 'lab', read_only)}; USE lab; SET enable_progress_bar = false"
        )
    except duckdb.Error:
        connection.close()
        raise
    return connection


def _read_journal_states(connection: duckdb.DuckDBPyConnection) -> dict[str, tuple[int, bool]]:
    """Return each journal's size and whether its run was live, as published. Raises for another schema."""
    if connection.execute("SELECT layout FROM published").fetchall() != [(SCHEMA_DIGEST,)]:
        raise duckdb.InvalidInputException("the published tables have a different schema")
    return {run: (size, live) for run, size, live in connection.execute("FROM journals").fetchall()}


def _compute_notes_digest(layout: NotebookLayout) -> str:
    path = layout.get_journal_path(NOTES)
    return hashlib.sha256(path.read_bytes() if path.exists() else b"").hexdigest()


def _list_changed_journals(layout: NotebookLayout, connection: duckdb.DuckDBPyConnection) -> list[str]:
    published = _read_journal_states(connection)
    sizes = layout.get_journal_sizes()
    changed = published.keys() ^ sizes.keys()
    for run in published.keys() & sizes.keys():
        size, live = published[run]
        if size != sizes[run] or (live and not is_live(layout, run)):
            changed.add(run)
    # Repairing a damaged line in an editor need not change the file's size.
    if connection.execute("SELECT notes_digest FROM published").fetchall() != [(_compute_notes_digest(layout),)]:
        changed.add(NOTES)
    return sorted(changed)


def attach_if_current(layout: NotebookLayout, live: bool = True) -> duckdb.DuckDBPyConnection | None:
    """Return a connection to the published file, or None if it is missing, damaged or stale.

    With `live=False`, changes to runs in progress do not make it stale.
    """
    if not layout.database.exists():
        return None
    with contextlib.suppress(duckdb.Error), contextlib.ExitStack() as stack:
        # A shell that opened the file for writing holds a lock on it, so attaching fails and a new file is built.
        connection = stack.enter_context(attach_database(layout.database, read_only=True))
        if all(not live and is_live(layout, run) for run in _list_changed_journals(layout, connection)):
            stack.pop_all()
            return connection
    return None


def publish_database(
    layout: NotebookLayout,
    timeout_s: float,
    rewritten_runs: Sequence[str] = (),
    prebuilt_tables: dict[str, list[Row]] | None = None,
) -> None:
    """Update `lab.duckdb`. Raises filelock's Timeout if another publisher takes more than `timeout_s`.

    No trace of the old rows of `rewritten_runs` stays in the file. `prebuilt_tables` are the tables that
    `RunWriter.write_end` completed.
    """
    with FileLock(layout.get_lock_path("publish"), timeout=timeout_s):
        if not rewritten_runs and not prebuilt_tables and (current := attach_if_current(layout)):
            current.close()
            return
        draft = layout.root / "lab-draft.duckdb"
        try:
            try:
                _build_draft(
                    layout,
                    draft,
                    rewritten_runs=rewritten_runs,
                    prebuilt_tables=prebuilt_tables,
                    reuse=layout.database.exists(),
                )
            except duckdb.Error:
                _build_draft(layout, draft, rewritten_runs=rewritten_runs, prebuilt_tables=prebuilt_tables, reuse=False)
            draft.chmod(0o444)
            layout.database.with_suffix(".duckdb.wal").unlink(missing_ok=True)
            try:
                draft.replace(layout.database)
            except PermissionError:  # Windows cannot replace an open or read-only file, but can move this one
                layout.database.replace(draft.with_suffix(f".{secrets.token_hex(4)}"))
                draft.replace(layout.database)
        finally:
            _delete_draft(draft)


def build_in_memory(layout: NotebookLayout) -> duckdb.DuckDBPyConnection:
    """Return up-to-date tables without writing any file, reusing the rows of a stale `lab.duckdb` if possible."""
    with contextlib.suppress(duckdb.Error):
        return _build_in_memory(layout, reuse=layout.database.exists())
    return _build_in_memory(layout, reuse=False)


def _build_in_memory(layout: NotebookLayout, reuse: bool) -> duckdb.DuckDBPyConnection:
    with contextlib.ExitStack() as stack:
        connection = stack.enter_context(_connect_in_memory())
        connection.execute("ATTACH ':memory:' AS lab; USE lab; SET enable_progress_bar = false")
        if reuse:
            connection.execute(_format_attach_statement(layout.database, "stale", read_only=True))
            connection.execute("COPY FROM DATABASE stale TO lab; DETACH stale")
        _update_tables(connection, layout, rewritten_runs=(), prebuilt_tables=None, reuse=reuse)
        stack.pop_all()
        return connection


def _delete_draft(draft: Path) -> None:
    for path in draft.parent.glob(f"{draft.stem}.*"):
        with contextlib.suppress(PermissionError):  # on Windows, while a reader has it open
            if os.name == "nt":
                path.chmod(0o644)
            path.unlink()


def _build_draft(
    layout: NotebookLayout,
    draft: Path,
    rewritten_runs: Sequence[str],
    prebuilt_tables: dict[str, list[Row]] | None,
    reuse: bool,
) -> None:
    _delete_draft(draft)
    compact = draft.with_suffix(".compact")
    if reuse:
        shutil.copyfile(layout.database, draft)
    with attach_database(draft, read_only=False) as connection:
        _update_tables(connection, layout, rewritten_runs=rewritten_runs, prebuilt_tables=prebuilt_tables, reuse=reuse)
        connection.execute("CHECKPOINT lab")
        if rewritten_runs:  # deleted rows remain in a file's free blocks
            connection.execute(f"{_format_attach_statement(compact, 'compact')}; COPY FROM DATABASE lab TO compact")
    if rewritten_runs:
        compact.replace(draft)


def _update_tables(
    connection: duckdb.DuckDBPyConnection,
    layout: NotebookLayout,
    rewritten_runs: Sequence[str],
    prebuilt_tables: dict[str, list[Row]] | None,
    reuse: bool,
) -> None:
    """Replace the rows of every changed journal. Without `reuse`, create the tables first."""
    connection.begin()
    if not reuse:
        connection.execute(f"CREATE TABLE published AS SELECT '{SCHEMA_DIGEST}' AS layout, '' AS notes_digest")
        for table, columns in COLUMNS.items():
            connection.execute(f"CREATE TABLE {table} ({columns})")
    notes_digest = _compute_notes_digest(layout)  # before the notes are read, so a concurrent write is seen later
    changed = sorted({*_list_changed_journals(layout, connection), *rewritten_runs})
    stale_runs = sorted(_read_journal_states(connection).keys() & changed)
    for table in COLUMNS:
        if stale_runs and table not in NOTE_TABLES:
            connection.execute(f"DELETE FROM {table} WHERE run IN (SELECT unnest(?::VARCHAR[]))", [stale_runs])
        elif NOTES in stale_runs:
            connection.execute(f"DELETE FROM {table}")
    pending_rows: defaultdict[str, list[Row]] = defaultdict(list)
    for run in changed:
        current_tables = (
            prebuilt_tables if prebuilt_tables and _are_tables_current(prebuilt_tables, layout, run) else None
        )
        for table, rows in (current_tables or _read_journal_tables(layout, run)).items():
            pending_rows[table] += rows
            if len(pending_rows[table]) >= BATCH_ROWS:
                _insert_rows(connection, table, pending_rows.pop(table))
    for table, rows in pending_rows.items():
        _insert_rows(connection, table, rows)
    connection.execute("UPDATE published SET notes_digest = ?", [notes_digest])
    connection.commit()


def _are_tables_current(tables: dict[str, list[Row]], layout: NotebookLayout, run: str) -> bool:
    """Return whether `tables` are those of the journal of `run`, which an erasure may have rewritten."""
    return any(row["run"] == run and row["bytes"] == layout.get_journal_sizes().get(run) for row in tables["journals"])


def _read_journal_tables(layout: NotebookLayout, run: str) -> dict[str, list[Row]]:
    if not layout.get_journal_path(run).exists():
        return {}
    live = run != NOTES and is_live(layout, run)  # before the read, so a run that ends is not 'interrupted'
    records, size = read_records(layout, run)
    tables = build_note_tables(load_notes_file(layout).records) if run == NOTES else build_tables(run, records, live)
    return tables | {"journals": [{"run": run, "bytes": size, "live": live}]}


def _insert_rows(connection: duckdb.DuckDBPyConnection, table: str, rows: list[Row]) -> None:
    """Insert `rows`, each column as one JSON array, which DuckDB parses 100 times faster than it binds values."""
    column_types = dict(column.split() for column in COLUMNS[table].split(","))
    structures = ([[name[:-2]] if name.endswith("[]") else name] for name in column_types.values())
    expressions = ", ".join(f"unnest(from_json(?, '{json.dumps(structure)}'))" for structure in structures)
    for offset in range(0, len(rows), BATCH_ROWS):
        batch = rows[offset : offset + BATCH_ROWS]
        texts = (json.dumps([row.get(column) for row in batch], ensure_ascii=False) for column in column_types)
        # A file name that is not UTF-8 leaves lone surrogates, which DuckDB rejects.
        parameters = [text.encode(errors="replace").decode() for text in texts]
        connection.execute(f"INSERT INTO {table} SELECT {expressions}", parameters)
