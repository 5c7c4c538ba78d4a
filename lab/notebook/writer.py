"""Writing a run: the records of its journal, and the files of its artefacts."""

import hashlib
import math
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from lab.notebook.journal import Journal, Record, is_live
from lab.notebook.layout import FORMAT, NOTES, NotebookLayout
from lab.notebook.records import Artefact, ArtefactRecord, Inventory, Result
from lab.notebook.tables import Row, apply_end_record


class RunWriter:
    """Appends to one run's journal. `point` is an index into the points of the `start` record.

    A trial's files are staged until `retain_files` or `discard_files` is called for it.
    """

    def __init__(self, layout: NotebookLayout, run: str) -> None:
        self.layout = layout
        self.run = run
        with FileLock(layout.get_lock_path(NOTES)):  # waits for a prune, an erasure or a merge
            self._journal = Journal(layout, run)
        self.scratch = layout.scratch.absolute() / run
        for directory in layout.scratch.glob("*"):  # a killed run leaves its directory
            if directory.name == run or not is_live(layout, directory.name):
                shutil.rmtree(directory, ignore_errors=True)

    def write_start(
        self,
        provenance: dict[str, Any],
        options: dict[str, Any],
        points: list[dict[str, Any]],
        inventories: Sequence[Inventory] = (),
    ) -> None:
        """Write the `start` record. A point's `inventory` is an index into `inventories`."""
        self._journal.append_record(
            "start", format=FORMAT, provenance=provenance, options=options, points=points, inventories=list(inventories)
        )

    def write_resume(self, provenance: dict[str, Any]) -> None:
        """Record that an interrupted run continues."""
        self._journal.append_record("resume", provenance=provenance)

    def write_trial(self, point: int, trial: str, conditions: dict[str, float], artefacts: list[Artefact]) -> None:
        """Record the conditions and artefacts that a trial's algorithms share. Non-finite conditions are dropped."""
        artefact_records = self._stage_artefacts(point, trial, artefacts)
        finite_conditions = {name: value for name, value in conditions.items() if math.isfinite(value)}
        self._journal.append_record(
            "trial", point=point, trial=trial, conditions=finite_conditions, artefacts=artefact_records
        )

    def write_result(self, point: int, trial: str, result: Result) -> None:
        """Record the result of one algorithm on one trial."""
        fields = result.to_record(self._stage_artefacts(point, trial, result.artefacts))
        self._journal.append_record("result", point=point, trial=trial, **fields)

    def write_retest(self, point: int, trial: str, result: Result, *, attempt: int, seed: int) -> None:
        """Record a further attempt at a trial. Only verdicts use its scores, and its artefacts are dropped."""
        fields = result.to_record(artefacts=[])
        self._journal.append_record("retest", point=point, trial=trial, attempt=attempt, seed=seed, **fields)

    def write_abort(self, error: str) -> None:
        """End a run that could not start, with the reason."""
        self._journal.append_record("end", status="error", limits=[], error=error)

    def copy_record(self, point: int, record: Record, **changes: Any) -> Record:
        """Append and return an earlier run's `trial` or `result` record, without artefacts whose files are gone."""
        stored = [
            item
            for item in record["artefacts"]
            if not item["file"] or self.layout.get_artefact_path(item["file"]).exists()
        ]
        fields = {key: value for key, value in record.items() if key not in ("kind", "at")}
        fields |= {"point": point, "artefacts": stored} | changes
        self._journal.append_record(record["kind"], **fields)
        return record | fields

    def retain_files(self, point: int, reasons: dict[str, str]) -> None:
        """Store the staged files of the trials in `reasons`, which gives why each was selected."""
        for trial in reasons:
            for staged_file in self._get_trial_directory(point, trial).glob("*"):
                # Staged files are not synced. One that a power failure corrupted no longer matches its digest.
                content = staged_file.read_bytes()
                if hashlib.sha256(content).hexdigest() + staged_file.suffix == staged_file.name:
                    self.layout.store_file(staged_file.name, content)
        self._journal.append_record("keep", point=point, reasons=reasons)

    def discard_files(self, point: int, trial: str) -> None:
        """Delete the staged files of a trial."""
        shutil.rmtree(self._get_trial_directory(point, trial), ignore_errors=True)

    def write_end(self, status: str, limits: list[dict[str, Any]], tables: dict[str, list[Row]] | None = None) -> None:
        """Write the `end` record, and complete the run's `tables` in place so that publishing can reuse them."""
        end = self._journal.append_record("end", status=status, limits=limits)
        if tables:
            apply_end_record(tables, end)
            tables["journals"] = [{"run": self.run, "bytes": self._journal.size, "live": False}]
        shutil.rmtree(self.layout.get_staging_directory(self.run), ignore_errors=True)

    def close(self) -> None:
        """Delete the scratch directory and release the run's lock."""
        shutil.rmtree(self.scratch, ignore_errors=True)
        self._journal.close()

    def _get_trial_directory(self, point: int, trial: str) -> Path:
        trial_digest = hashlib.sha256(trial.encode()).hexdigest()[:16]
        return self.layout.get_staging_directory(self.run) / f"{point}-{trial_digest}"

    def _stage_artefacts(self, point: int, trial: str, artefacts: list[Artefact]) -> list[ArtefactRecord]:
        """Store or stage the content of `artefacts`, and return their records."""
        records = []
        for artefact in artefacts:
            file = None
            if artefact.content is not None:
                file = hashlib.sha256(artefact.content).hexdigest() + artefact.suffix
                if artefact.always_retained:
                    self.layout.store_file(file, artefact.content)
                else:
                    directory = self._get_trial_directory(point, trial)
                    directory.mkdir(parents=True, exist_ok=True)
                    (directory / file).write_bytes(artefact.content)
            records.append(artefact.to_record(file))
        return records
