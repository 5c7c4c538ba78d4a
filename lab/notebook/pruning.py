"""Removing old runs, except those that a baseline, a note, `--against previous` or a retained run depends on."""

import contextlib
import shutil
from datetime import UTC, datetime, timedelta

from lab.errors import UserError
from lab.notebook import notes, snapshot
from lab.notebook.journal import Record, read_records, read_start, require_idle
from lab.notebook.layout import NotebookLayout
from lab.notebook.reader import Reader
from lab.notebook.stored_files import list_files, scan_file_digests

PUBLISH_TIMEOUT_S = 600
# Runs that could not start have no points, and are ranked together under a NULL scenario.
OLD_RUNS_QUERY = """WITH ranked AS (
        SELECT run, row_number() OVER (PARTITION BY scenario ORDER BY started DESC) AS age_rank
        FROM runs LEFT JOIN (SELECT DISTINCT run, scenario FROM points) USING (run))
    SELECT run FROM runs WHERE started < ? AND run NOT IN (SELECT run FROM ranked WHERE age_rank <= ?)
    ORDER BY started"""
# What `--against previous` will use: the last run that passed, or what the failing runs since were compared with.
LAST_PASSED_QUERY = """SELECT arg_max(run, started) AS run FROM runs WHERE status = 'passed' GROUP BY scenarios
    UNION SELECT arg_max(if(status = 'passed', run, against), started) FROM runs WHERE against IS NOT NULL
    GROUP BY scenarios"""


def prune_runs(layout: NotebookLayout, keep: int, days: float, confirmed: bool = True) -> list[str]:
    """Return the unprotected runs older than `days` and not among the `keep` newest of any of their scenarios."""
    if keep < 0 or not 0 <= days <= 36500:
        raise UserError(f"prune requires 0 or more runs to keep and an age of 0 to 36,500 days, got {keep} and {days}")
    layout.check_format()
    with notes.lock_notes(layout) if confirmed else contextlib.nullcontext():
        protected_runs = list_protected_runs(notes.read_notes(layout))
        if confirmed:
            require_idle(layout, "prune")
        with Reader(layout.root, publish=confirmed) as notebook:
            protected_runs.update(row["run"] for row in notebook.sql(LAST_PASSED_QUERY))
            cutoff = datetime.now(UTC).replace(tzinfo=None) - timedelta(days)
            old_runs = [row["run"] for row in notebook.sql(OLD_RUNS_QUERY, [cutoff, keep])]
            retained_runs = _add_dependencies(layout, set(layout.list_runs()) - (set(old_runs) - protected_runs))
            removed_runs = [run for run in old_runs if run not in retained_runs]
            if not confirmed or not removed_runs:
                return removed_runs
            retained_digests = _list_retained_digests(notebook, removed_runs)
        notes.append_notes_record(layout, "pruned", runs=removed_runs)
        for run in removed_runs:
            _remove_run(layout, run, retained_digests)
    snapshot.publish_database(layout, timeout_s=PUBLISH_TIMEOUT_S, rewritten_runs=removed_runs)
    return removed_runs


def list_protected_runs(note_records: list[Record]) -> set[str]:
    """Return the runs that are baselines or have a current note."""
    tables = notes.build_note_tables(note_records)
    rows = (*tables["baselines"], *(note for note in tables["notes"] if note["current"]))
    return {row["run"] for row in rows if row.get("run")}


def _add_dependencies(layout: NotebookLayout, runs: set[str]) -> set[str]:
    """Return `runs` with those that they replay or list as supplements, transitively."""
    all_runs = layout.list_runs()
    closure = set(runs)
    pending = list(runs)
    while pending:
        start = read_start(layout, pending.pop()) or {}
        replays = (point.get("settings", {}).get("replay") for point in start.get("points", ()))
        prefixes = (*filter(None, replays), *(start.get("options", {}).get("supplements") or ()))
        dependencies = [run for run in all_runs if run.startswith(prefixes) and run not in closure]
        closure.update(dependencies)
        pending += dependencies
    return closure


def _list_retained_digests(notebook: Reader, removed_runs: list[str]) -> set[str]:
    query = "SELECT DISTINCT file FROM artefacts WHERE file IS NOT NULL AND run NOT IN (SELECT unnest(?::VARCHAR[]))"
    digests = {row["file"].partition(".")[0] for row in notebook.sql(query, [removed_runs])}
    # The tables may lack the files of a damaged run, which can still be repaired.
    damaged_runs = {row["run"] for row in notebook.sql("SELECT run FROM runs WHERE status = 'damaged'")}
    return digests | scan_file_digests(notebook.layout, damaged_runs.difference(removed_runs))


def _remove_run(layout: NotebookLayout, run: str, retained_digests: set[str]) -> None:
    for file in list_files(read_records(layout, run)[0]):
        if file.partition(".")[0] not in retained_digests:
            layout.get_artefact_path(file).unlink(missing_ok=True)
    shutil.rmtree(layout.get_staging_directory(run), ignore_errors=True)
    layout.get_journal_path(run).unlink()
    layout.get_lock_path(run).unlink(missing_ok=True)
