"""What a run gives back."""

from dataclasses import dataclass

from bench.runner.references import load_references
from lab.notebook.journal import read_records
from lab.notebook.layout import NotebookLayout
from lab.notebook.tables import Row, build_tables
from lab.regression.comparison import Comparison, compare_runs
from lab.regression.result_sets import Tables

EXIT_CODES = {"passed": 0, "inconclusive": 0, "failed": 1, "regressed": 1, "error": 3, "damaged": 3, "interrupted": 130}


@dataclass(frozen=True)
class Outcome:
    run: str
    tables: Tables
    """The run's rows of each of the notebook's tables."""
    comparison: Comparison | None = None
    """With its reference."""
    new_baseline: str | None = None
    """The baseline that this run has become."""

    @property
    def status(self) -> str:
        """A key of EXIT_CODES. `failed` is a limit, and `error` a trial."""
        return str(self.tables["runs"][0]["status"])

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status]

    @property
    def summary(self) -> list[Row]:
        return self.tables["summary"]


def load_outcome(layout: NotebookLayout, run: str) -> Outcome:
    """Return a run's tables, and its comparison with its reference, as its journal now stands."""
    tables = build_tables(run, read_records(layout, run)[0])
    if not (references := load_references(layout, tables["runs"][0])):
        return Outcome(run, tables)
    return Outcome(run, tables, compare_runs(references[0], tables, tables["runs"][0]["partial"], references[1:]))
