"""`bench.check`, `run`, `rerun` and `score`."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench.runner.options import DEFAULT_RETESTS, MAX_RETESTS, KeepAudio, RunOptions
from bench.runner.plan import Plan, plan_files
from lab.errors import UserError
from lab.notebook.layout import NotebookLayout, get_default_directory

if TYPE_CHECKING:
    from bench.runner.execution import Progress
    from bench.runner.outcome import Outcome


Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
Overrides = Mapping[str, Any] | Sequence[str]


def check(paths: Paths, set: Overrides = ()) -> Plan:
    """Return the plan of what would run. `set` maps dotted keys to values, or lists `key=value`. Raises UserError."""
    if isinstance(set, Mapping):
        set = [f"{key}={json.dumps(value, ensure_ascii=False, default=_convert_to_json)}" for key, value in set.items()]
    return plan_files(_list_paths(paths), [set] if isinstance(set, str) else set)


def _list_paths(paths: Paths) -> list[Path]:
    return [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def _convert_to_json(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    advice = "; name a function as 'file.py:name', so that workers can load it" if callable(value) else ""
    raise UserError(f"a scenario cannot hold {value!r}{advice}")


def run(
    paths: Paths = (),
    set: Overrides = (),
    *,
    notebook: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    cache: bool = True,
    resume: str | None = None,
    against: str | None = None,
    baseline: str | None = None,
    partial: bool = False,
    own_scenarios_only: bool = False,
    retests: int = DEFAULT_RETESTS,
    reports: Paths = (),
    keep_audio: KeepAudio | None = None,
    progress: "Progress" = lambda done, total: None,
) -> "Outcome":
    """Run scenario files or directories, or finish an interrupted run.

    `against` is a run, a baseline or `previous`. `baseline` is the same as `against`, except that a passing run
    becomes that baseline if none covers these scenarios yet. With `partial`, nothing that the reference ran is
    missing if this run leaves it out; with `own_scenarios_only`, that holds only for whole scenarios. An algorithm
    that is `maybe worse` is run again up to `retests` times. `reports` are written whatever happens.

    Bad input raises UserError, and a board that is not ready DeviceError, before
    any work starts. Failed trials and limits are reported in the outcome. Ctrl-C
    stops the workers and raises Interrupted, a KeyboardInterrupt that names the run.
    """
    from bench.runner.failure_reports import Attempt, report_failures
    from lab.report.files import validate_report_path, write_report

    layout = _get_layout(notebook)
    attempt = Attempt(run=resume) if resume else Attempt(scenarios=[path.stem for path in _list_paths(paths)])
    attempt.is_gated = bool(reports) or against is not None or baseline is not None
    with report_failures(attempt, _list_paths(reports), None if resume else layout):
        for path in _list_paths(reports):
            validate_report_path(path)
        if jobs is not None and jobs < 1:
            raise UserError(f"jobs should be at least 1, not {jobs}")
        if not 0 <= retests <= MAX_RETESTS:
            raise UserError(f"retests should be from 0 to {MAX_RETESTS}, not {retests}")
        if keep_audio not in (None, "some", "all", "none"):
            raise UserError(f"keep_audio should be 'some', 'all' or 'none', not '{keep_audio}'")
        if "" in (against, baseline):
            raise UserError("the name after --against or --baseline is empty, so nothing would be compared")
        if baseline and against:
            raise UserError("give either --against or --baseline")
        if resume and against:
            raise UserError("a resumed run is compared with the run that it began with, so leave --against out")
        plan = check(paths, set) if paths or set or resume is None else None

        from bench.runner.run_lifecycle import resume_run, start_run

        options = RunOptions(
            jobs=jobs,
            cluster=cluster,
            cache=cache,
            against=against,
            baseline=baseline,
            partial=partial,
            own_scenarios_only=own_scenarios_only,
            retests=retests,
            keep_audio=keep_audio,
        )
        if resume is not None:
            outcome = resume_run(plan, layout, resume, options, progress)
        else:
            assert plan
            attempt.scenarios = [point.scenario.name for point in plan.points]
            outcome = start_run(plan, layout, attempt.run, options, progress)
        for path in _list_paths(reports):
            write_report(path, outcome.tables, outcome.comparison)
    return outcome


def rerun(
    run: str = "latest",
    *,
    notebook: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    progress: "Progress" = lambda done, total: None,
) -> "tuple[dict[str, list[dict[str, Any]]], Outcome]":
    """Compute a run again from the scenarios that it stored. Return its tables, and the new run's outcome."""
    from bench.runner.resume import build_stored_plan
    from bench.runner.run_lifecycle import start_run
    from lab.notebook.journal import generate_run_id, read_records
    from lab.notebook.reader import Reader
    from lab.notebook.tables import require_start

    with Reader(_get_layout(notebook).root) as reader:
        earlier = reader.read_tables(run := reader.resolve_run(run))
    require_start(earlier["runs"][0], earlier["points"])
    start = read_records(reader.layout, run)[0][0]
    # An interrupted run can be computed again, but is no reference.
    is_complete = earlier["runs"][0]["status"] != "damaged" and earlier["runs"][0]["finished"] and earlier["scores"]
    options = RunOptions(
        jobs=jobs,
        cache=False,
        against=run if is_complete else None,
        retests=0,
        keep_audio=start["options"]["keep_audio"],
    )
    return earlier, start_run(build_stored_plan(start), reader.layout, generate_run_id(), options, progress)


def score(
    run: str, files: Paths, algorithm: str | None = None, *, notebook: str | os.PathLike[str] | None = None
) -> list[dict[str, Any]]:
    """Apply a run's models, or one algorithm's, to new recordings. Return a row for each model and file."""
    from bench.inference import score_files
    from lab.notebook.reader import Reader

    with Reader(notebook) as reader:
        return score_files(reader, run, _list_paths(files), algorithm)


def _get_layout(notebook: str | os.PathLike[str] | None) -> NotebookLayout:
    return NotebookLayout(get_default_directory() if notebook is None else Path(notebook))
