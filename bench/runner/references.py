"""What a new run is compared with: `--against` or `--baseline`, resolved before any work starts."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from lab.errors import UserError
from lab.notebook import notes
from lab.notebook.journal import read_records
from lab.notebook.layout import NotebookLayout
from lab.notebook.reader import Reader
from lab.notebook.tables import Row, build_tables
from lab.regression.references import find_previous, find_supplements, require_complete, require_no_baseline
from lab.regression.result_sets import Tables

log = logging.getLogger("speechrig")


@dataclass(frozen=True)
class Reference:
    run: str | None = None
    supplements: tuple[str, ...] = ()
    own_scenarios_only: bool = False
    """Whether the scenarios that only the reference has are left out of the comparison."""
    is_missing: bool = False
    """Whether a comparison was requested, and there is no run to compare with yet."""


def get_baseline_run(layout: NotebookLayout, name: str) -> str | None:
    """Return the run that the baseline `name` points at, or None if there is no such baseline."""
    baselines = notes.build_note_tables(notes.read_notes(layout))["baselines"]
    return next((row["run"] for row in baselines if row["name"] == name), None)


def check_new_baseline(layout: NotebookLayout, name: str, points: Sequence[Row]) -> None:
    """Raise UserError unless a run of `points` may become the new baseline `name`."""
    if notes.build_note_tables(notes.read_notes(layout))["baselines"]:
        with Reader(layout.root) as reader:
            require_no_baseline(reader, name, {point["scenario"] for point in points})


def resolve_reference(layout: NotebookLayout, name: str, points: Sequence[Row], own_scenarios_only: bool) -> Reference:
    """Return the reference that `name` means for a run of `points`: a run, a baseline or `previous`."""
    scenarios = list(dict.fromkeys(point["scenario"] for point in points))
    with Reader(layout.root) as reader:
        if name == "previous":
            if (previous := find_previous(reader, scenarios)) is None:
                log.warning("These scenarios have no passing run yet, so this run is inconclusive; the next uses it.")
                return Reference(is_missing=True)
            name = previous["run"]
            own_scenarios_only |= not previous["is_same_suite"]
        run = require_complete(reader, name)["run"]
        if own_scenarios_only and not any(point["scenario"] in scenarios for point in reader.get_rows("points", run)):
            advice = "run it with the rest of its suite, then move the baseline to that run"
            raise UserError(f"'{name}' has no scenario '{scenarios[0]}' to compare with; {advice}")
        return Reference(run, tuple(find_supplements(reader, run, points)), own_scenarios_only)


def load_references(layout: NotebookLayout, run: Row) -> list[Tables]:
    """Return the tables of what a row of `runs` is compared with: its reference, then any supplements."""
    if not run.get("against"):
        return []
    stored = layout.list_runs()
    if run["against"] not in stored:
        raise UserError(f"run {run['run']} is compared with run {run['against']}, which is no longer in the notebook")
    names = [name for name in (run["against"], *run["supplements"]) if name in stored]
    references = [build_tables(name, read_records(layout, name)[0], with_summary=False) for name in names]
    if not any(row["finished"] and row["status"] != "damaged" for row in references[0]["runs"] if "finished" in row):
        problem = f"{layout.get_journal_path(run['against'])} is damaged or cut short"
        raise UserError(f"run {run['run']} is compared with run {run['against']}, and {problem}")
    return references
