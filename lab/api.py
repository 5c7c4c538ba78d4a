"""`lab.Notebook`: the operations on a notebook, for the command line and for Python."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from lab.errors import UserError, format_suggestion
from lab.notebook import notes
from lab.notebook.layout import NotebookLayout
from lab.notebook.reader import Reader
from lab.notebook.tables import Row
from lab.regression.references import require_baseline_quality, require_complete

if TYPE_CHECKING:
    from lab.regression.comparison import Comparison

PathArgument = str | os.PathLike[str]


class Notebook(Reader):
    """A snapshot of a notebook, taken when it was opened, refreshed, or last changed through this object."""

    def baseline(self, name: str, run: str | None = "latest") -> str | None:
        """Give `run` the baseline name `name` and return its id. With `run=None`, remove the name."""
        notes.read_notes(self.layout)  # raises if a damaged line may define `name`
        if run is None:
            if name not in self.get_baselines():
                raise UserError(f"there is no baseline '{name}'; {format_suggestion(name, self.get_baselines())}")
        else:
            run = require_baseline_quality(self, run)
        notes.set_baseline(self._prepare_write(), name, run)
        return run

    def note(
        self,
        text: str,
        run: str | None = None,
        *,
        trial: str | None = None,
        subject: str | None = None,
        device: str | None = None,
        tags: Sequence[str] = (),
        edit: str | None = None,
    ) -> str:
        """Add a note and return its id. `edit` is the id of a note to replace; an empty `text` withdraws it."""
        run = run and self.resolve_run(run)
        tags = [tags] if isinstance(tags, str) else tags
        if trial and not run:
            raise UserError(f"a note on trial '{trial}' requires a run; name the run that the trial belongs to")
        targets = {"trial": trial, "subject": subject, "device": device}
        for (column, value), table in zip(targets.items(), ("trials", "scores", "trials"), strict=True):
            query = f"SELECT DISTINCT {column} AS name FROM {table} WHERE coalesce(run = ?, true) AND name IS NOT NULL"
            if value and value not in (known_names := [row["name"] for row in self.sql(query, [run])]):
                raise UserError(f"there is no {column} '{value}'; {format_suggestion(value, known_names)}")
        if edit and text and not tags:
            tags = next((row["tags"] for row in self.notes(note=edit)), [])
        note_id = notes.write_note(self._prepare_write(), text, tags, run=run, replaces=edit, **targets)
        return edit or note_id

    def compare(self, a: str, b: str, partial: bool = False) -> "Comparison":
        """Compare run `b` with the reference `a`. With `partial`, results that `b` did not plan are not missing."""
        return self._compare_tables(a, self.read_tables(b, with_summary=False), partial)

    def _compare_tables(self, a: str, candidate: dict[str, list[Row]], partial: bool) -> "Comparison":
        from lab.regression.comparison import compare_runs

        reference = self.read_tables(a, with_summary=False)
        run = reference["runs"][0]
        was_reference = run["run"] == candidate["runs"][0].get("against")
        # An interrupted run can be compared partially, but these runs had finished, so a gap means lost results.
        if was_reference or run["run"] in self.get_baselines().values() or run["status"] == "damaged":
            require_complete(self, a)
        names = candidate["runs"][0]["supplements"] if was_reference else []
        supplements = [self.read_tables(name, with_summary=False) for name in names if name in self.layout.list_runs()]
        return compare_runs(reference, candidate, partial, supplements)

    def trends(self, scenario: str | None = None, metric: str | None = None) -> list[Row]:
        """Return a row for each step in a metric's history, newest first."""
        from lab.regression.trends import find_trends

        series = find_trends(self, scenario, metric)
        if not series and (scenario or metric):
            raise UserError(f"no finished run has results for {' and '.join(filter(None, [scenario, metric]))}")
        return sorted(
            (row for trend in series for row in trend.list_step_rows()), key=lambda row: row["started"], reverse=True
        )

    def report(self, run: str, file: PathArgument, against: str | None = None, partial: bool = False) -> None:
        """Write a report to `file` (.html, .md or .xml). `against` defaults to the run's own reference."""
        from lab.report.files import validate_report_path, write_report

        validate_report_path(Path(file))
        tables = self.read_tables(run)
        run_row = tables["runs"][0]
        if against is None and run_row.get("against") in self.layout.list_runs():
            against = run_row["against"]
            partial = run_row["partial"]
        comparison = self._compare_tables(against, tables, partial) if against and not run_row.get("error") else None
        write_report(Path(file), tables, comparison)

    def export(self, run: str, folder: PathArgument, personal: bool = False) -> int:
        """Write the run's tables and files into a new directory. Return the number of files besides the tables."""
        from lab.report.export import export_run

        return export_run(self, run, Path(folder), personal)

    def merge(self, other: PathArgument, *, yes: bool = False) -> list[str]:
        """Import the notebook `other`, and return the runs that are new or have more records.

        Without `yes`, raises UserError and changes nothing if erasures in `other` would remove data from this
        one.
        """
        from lab.notebook.merging import merge_notebooks

        return merge_notebooks(self._prepare_write(), NotebookLayout(Path(other)), yes)

    def prune(self, keep: int = 30, older_than: float = 0, *, yes: bool = False) -> list[str]:
        """Return the runs to remove, and remove them if `yes` is set. `older_than` is in days."""
        from lab.notebook.pruning import prune_runs

        return prune_runs(self._prepare_write(), keep=keep, days=older_than, confirmed=yes)

    def erase(
        self, subject: str, scenario: str | None = None, *, corpus: PathArgument | None = None, yes: bool = False
    ) -> list[str]:
        """Return the runs that hold `subject`, and erase the subject from them if `yes` is set.

        If several people are called `subject`, `yes` raises UserError unless `corpus` or `scenario` selects one.
        """
        from lab.notebook.erasure.subject_erasure import erase_subject

        directory = None if corpus is None else os.fspath(corpus)
        return erase_subject(self._prepare_write(), subject, scenario=scenario, confirmed=yes, corpus=directory)

    def _prepare_write(self) -> NotebookLayout:
        """Close the snapshot, so that the next query sees the write, and return the layout."""
        self.close()
        return self.layout
