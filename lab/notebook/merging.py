"""Importing another notebook's runs, notes, baselines and erasures. That notebook is only read."""

import contextlib
import hashlib
import logging

from lab.errors import UserError
from lab.notebook import notes, snapshot
from lab.notebook.erasure.merged_erasures import plan_merged_erasures
from lab.notebook.erasure.tombstones import store_tombstones
from lab.notebook.journal import Journal, Record, is_live, read_records, require_idle
from lab.notebook.layout import NOTES, NotebookLayout
from lab.notebook.notes_file import replace_records
from lab.notebook.pruning import list_protected_runs
from lab.notebook.stored_files import delete_orphan_files, list_files

log = logging.getLogger("speechrig")

PUBLISH_TIMEOUT_S = 600


def merge_notebooks(layout: NotebookLayout, other: NotebookLayout, yes: bool = False) -> list[str]:
    """Return the runs that are new or have grown. Erasures in either notebook hold for the runs of both.

    Without `yes`, raises UserError and changes nothing if an erasure would remove data from `layout`.
    """
    other.check_format("name the directory that holds the other rig's notebook.json")
    other_notes = notes.read_notes(other)
    layout.create_directories()
    if layout.root.samefile(other.root):
        raise UserError(f"{other.root} is this notebook")
    with notes.lock_notes(layout):
        erasures = plan_merged_erasures(layout, notes.read_notes(layout), other=other, other_notes=other_notes)
        if erasures.summaries and not yes:
            listing = "".join(f"\n  {summary}" for summary in erasures.summaries)
            raise UserError(
                f"nothing was merged: erasures in {other.root} would remove this data from {layout.root}. "
                f"To erase it and merge, give --yes.{listing}"
            )
        if erasures.local_plan.targets_by_run:
            require_idle(layout, "its erasures can be merged")
        # The tombstones are stored last, so that repeating an interrupted merge applies them again.
        replace_records(layout, erasures.local_plan.retained_notes)
        erasures.local_plan.rewrite_runs()
        note_records = _merge_notes(erasures.local_plan.retained_notes, erasures.other_plan.retained_notes)
        merged_runs = []
        for run in _list_candidate_runs(
            layout, other, erasures.local_plan.retained_notes, list_protected_runs(note_records)
        ):
            if _copy_run(layout, other, run, erasures.other_plan.read_redacted_records(run)):
                merged_runs.append(run)
        replace_records(layout, store_tombstones(note_records, erasures.tombstones))
        if erasures.tombstones and not any(is_live(layout, run) for run in layout.list_runs()):
            delete_orphan_files(layout)
    rewritten_runs = [*erasures.local_plan.targets_by_run, NOTES] if erasures.has_new_tombstones else []
    snapshot.publish_database(layout, timeout_s=PUBLISH_TIMEOUT_S, rewritten_runs=rewritten_runs)
    for summary in erasures.summaries:
        log.warning(f"Erased {summary}")
    _report_baseline_conflicts(note_records, other_notes, other)
    return merged_runs


def _merge_notes(local_notes: list[Record], other_notes: list[Record]) -> list[Record]:
    """Return the union by id, less the other notebook's baselines whose names this one has ever used."""
    local_ids = {record["id"] for record in local_notes}
    local_names = {record["name"] for record in local_notes if record["kind"] == "baseline"}
    new_baseline_ids = {
        baseline["id"]
        for baseline in notes.build_note_tables(other_notes)["baselines"]
        if baseline["name"] not in local_names
    }
    return local_notes + [
        record
        for record in other_notes
        if record["id"] not in local_ids and (record["kind"] != "baseline" or record["id"] in new_baseline_ids)
    ]


def _report_baseline_conflicts(merged_notes: list[Record], other_notes: list[Record], other: NotebookLayout) -> None:
    local_runs = _map_baselines(merged_notes)
    for name, other_run in _map_baselines(other_notes).items():
        local_run = local_runs.get(name)
        if local_run != other_run:
            local_state = f"stays run {local_run}" if local_run else "stays removed"
            other_state = f"is run {other_run}" if other_run else "was removed"
            command = f"speechrig baseline {name} {other_run or '--remove'}"
            log.warning(f"The baseline '{name}' {local_state}. In {other.root} it {other_state}; to follow: {command}")


def _map_baselines(records: list[Record]) -> dict[str, str | None]:
    return {record["name"]: record["run"] for record in records if record["kind"] == "baseline"}


def _list_candidate_runs(
    layout: NotebookLayout, other: NotebookLayout, local_notes: list[Record], protected_runs: set[str]
) -> list[str]:
    pruned_runs = {run for record in local_notes if record["kind"] == "pruned" for run in record["runs"]}
    skipped_runs = (pruned_runs - protected_runs) | {NOTES}
    local_sizes = layout.get_journal_sizes()
    return sorted(
        run
        for run, size in other.get_journal_sizes().items()
        if run not in skipped_runs and size != local_sizes.get(run)
    )


def _copy_run(layout: NotebookLayout, other: NotebookLayout, run: str, records: list[Record]) -> bool:
    """Store `records` and their files unless the local journal is as complete. Return whether they were stored."""
    if not records:
        return False
    if layout.get_journal_path(run).exists() and _count_valid(records) <= _count_valid(read_records(layout, run)[0]):
        return False
    for file in list_files(records):
        if (source := other.get_artefact_path(file)).is_file() and not layout.get_artefact_path(file).exists():
            content = source.read_bytes()
            if hashlib.sha256(content).hexdigest() != source.stem:
                raise UserError(f"{source} is damaged: the SHA-256 of its content differs from its name")
            layout.store_file(file, content)
    with contextlib.closing(Journal(layout, run)) as journal:
        journal.rewrite_records(records)
    return True


def _count_valid(records: list[Record]) -> int:
    return sum(record["kind"] != "damage" for record in records)
