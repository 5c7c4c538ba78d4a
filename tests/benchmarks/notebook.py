"""Times a notebook of 1,000 runs and ten million scores, and logging against MLflow if that is installed."""

import importlib.util
import os
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from lab import Notebook
from lab.notebook import snapshot
from lab.notebook.journal import generate_run_id
from lab.notebook.layout import NotebookLayout
from lab.notebook.tables import COLUMNS, NOTE_TABLES
from tests.benchmarks.timing import Measurement, compute_speedup, time_fastest
from tests.lab.app.test_app import serve_lab
from tests.lab.regression.nights import write_night
from tests.workspace import Workspace

RUN_COUNT, SHAPE = 1000, (10, 100, 10)
FINAL_TEXT_BY_PAGE = {
    "": "Against",
    "runs": "runs match",
    "run": "Settings and provenance",
    "compare": "Save the note",
    "trends": "Synthetic data.",
    "devices": "No run has used a device",
    "subjects": "Save the note",
    "notes": "Save the note",
    "sql": "The first 500 rows",
}


def run_benchmarks():
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as directory:
        workspace = Workspace(Path(directory))
        yield from _compare_with_mlflow(workspace.directory, rng.normal(size=SHAPE))
        a, b = _fill_notebook(NotebookLayout(workspace.notebook), rng)
        yield Measurement("compare", time_fastest(lambda: workspace.run_command("compare", a, b), 3)[0], "s", maximum=2)
        yield from _measure_pages(workspace)

        def run_scenario(*options):
            result = workspace.run_command("run", "small.yaml", *options)
            assert result.returncode == 0, result.stderr

        quick_options = "--no-cache", "--set", "repeats=1", "--set", "algorithms=[mixture]"
        full, empty = (
            time_fastest(lambda n=n: run_scenario(*quick_options, "--notebook", n), 3)[0] for n in ("notebook", "empty")
        )
        yield Measurement("what 1,000 runs add to starting and ending one more", full - empty, "s", maximum=1)
        nightly_options = (
            "--notebook",
            "empty",
            "--set",
            "repeats=20",
            "--set",
            "algorithms=null",
            "--set",
            "metrics=null",
        )
        cold = time_fastest(lambda: run_scenario(*nightly_options, "--set", "speakers.*.seconds=3"), 1)[0]
        yield compute_speedup(
            "a cached rerun",
            time_fastest(lambda: run_scenario(*nightly_options, "--set", "speakers.*.seconds=3"), 2)[0],
            cold,
            min_speedup=10,
        )


def _fill_notebook(layout, rng):
    """Write two runs, copy the first with random values up to `RUN_COUNT` runs, and return the ids of the two."""
    a, b = (write_night(layout, rng.normal(size=SHAPE)) for _ in range(2))
    snapshot.publish_database(layout, 10)
    layout.database.chmod(0o644)
    names = [generate_run_id() for _ in range(RUN_COUNT - 2)]
    for name in names:
        os.link(layout.get_journal_path(a), layout.get_journal_path(name))
    changes = {
        "scores": ", random() AS value",
        "summary": ", random() AS value",
        "runs": ", started - to_days(n::INT) AS started",
    }
    with snapshot.attach_database(layout.database, read_only=False) as connection:
        connection.execute(
            "CREATE TEMP TABLE copies AS SELECT unnest($1) AS copy, generate_subscripts($1, 1) AS n", [names]
        )
        for table in (table for table in COLUMNS if table not in NOTE_TABLES):
            connection.execute(
                f"""INSERT INTO {table} SELECT t.* REPLACE (copy AS run {changes.get(table, "")})
                FROM copies, (FROM {table} WHERE run = ?) t ORDER BY n DESC""",
                [a],
            )
        assert connection.execute("SELECT count(*) FROM scores").fetchone() == (10_000_000,)
    return a, b


def _measure_pages(workspace):
    with serve_lab(workspace), sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(f"{workspace.url}/notes")
        titles = "Last night", "Runs", "One run", "Compare", "Trends", "Devices", "Subjects", "Notes", "SQL"
        times = {title: [] for title in titles}
        for _ in range(3):
            for title, final_text in zip(titles, FINAL_TEXT_BY_PAGE.values(), strict=True):
                start_time = time.perf_counter()
                page.get_by_role("link", name=title, exact=True).click()
                page.wait_for_function(
                    """text => document.querySelector('[data-test-script-state=notRunning]')
                        && !document.querySelector('[data-stale=true]') && document.body.innerText.includes(text)""",
                    arg=final_text,
                    polling=30,
                )
                times[title].append(time.perf_counter() - start_time)
                page.wait_for_timeout(700)
        for title, durations in times.items():
            yield Measurement(f"the page '{title}', from the click", max(durations[1:]), "s", maximum=1.5)


def _compare_with_mlflow(directory, values):
    if not importlib.util.find_spec("mlflow"):
        print("       MLflow is skipped: pip install mlflow-skinny sqlalchemy alembic")
        return
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    from mlflow import MlflowClient
    from mlflow.entities import Metric

    client = MlflowClient(f"sqlite:///{directory}/mlflow.db")
    experiment = client.create_experiment("nights", f"{directory}/files")

    def log_to_mlflow():
        """Log one batch for each result, which is as durable as the journal."""
        run = client.create_run(experiment).info.run_id
        for a, t in np.ndindex(values.shape[:2]):
            client.log_batch(run, [Metric(f"a{a}/m{m}", v, 0, t) for m, v in enumerate(values[a, t].tolist())])
        return run

    def log_to_notebook():
        run = write_night(NotebookLayout(directory / "small"), values)
        snapshot.publish_database(NotebookLayout(directory / "small"), 10)
        return run

    def read_scores():
        with Notebook(directory / "small") as notebook:
            return notebook.execute_query("SELECT algorithm, trial, metric, value FROM scores WHERE run = ?", [run])[1]

    seconds, run = time_fastest(log_to_notebook, 3)
    baseline_seconds, mlflow_run = time_fastest(log_to_mlflow, 1)
    yield compute_speedup(
        "logging 10,000 scores in 1,000 results, against MLflow on SQLite", seconds, baseline_seconds, min_speedup=10
    )
    keys = [f"a{a}/m{m}" for a, m in np.ndindex(values.shape[0], values.shape[2])]
    seconds, rows = time_fastest(read_scores, 3)
    baseline_seconds, mlflow_rows = time_fastest(
        lambda: [metric for key in keys for metric in client.get_metric_history(mlflow_run, key)], 3
    )
    assert len(rows) == len(mlflow_rows) == values.size
    yield compute_speedup("reading them back", seconds, baseline_seconds, min_speedup=3)
