"""A notebook that the release wrote, in format 1."""

import csv
import shutil
import tarfile

import pytest

import bench
from lab import Notebook
from tests.workspace import ROOT

FIXTURE = ROOT / "tests" / "fixtures" / "format_1"
INTERVAL_TOLERANCE = 2e-8
"""The release integrated the t distribution numerically, with a relative error of up to 1e-8 for these few units."""


@pytest.fixture
def suite(tmp_path):
    shutil.copytree(FIXTURE / "suite", tmp_path, dirs_exist_ok=True)
    (tmp_path / "samples").symlink_to(ROOT / "scenarios" / "samples")
    with tarfile.open(FIXTURE / "notebook.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def read_released_table(name):
    """Return the column names and rows, with the release's `accuracy` of commands under its present name."""
    with (FIXTURE / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        if row["scenario"].startswith("commands") and row["metric"] == "accuracy":
            row["metric"] = "top1_accuracy"
    return list(rows[0]), [tuple(map(normalise_cell, row.values())) for row in rows]


def normalise_cell(value):
    try:
        return f"{float(value):.9g}"
    except (TypeError, ValueError):
        return value or ""


def assert_rows_match(columns, rows, expected_rows):
    for row, expected_row in zip(rows, expected_rows, strict=True):
        for column, cell, expected in zip(columns, row, expected_row, strict=True):
            if column in ("low", "high") and expected:
                assert float(cell) == pytest.approx(float(expected), rel=INTERVAL_TOLERANCE, abs=INTERVAL_TOLERANCE)
            else:
                assert cell == expected


def test_notebook_opens_whole_and_its_journals_stay_unchanged(suite):
    journals = {path: path.read_bytes() for path in suite.glob("notebook/journals/*")}
    with Notebook(suite / "notebook") as notebook:
        for table in ("scores", "summary"):
            columns, expected = read_released_table(table)
            is_added = "scenario LIKE 'commands%' AND metric = 'accuracy'"
            query = f"SELECT {', '.join(columns)} FROM {table} WHERE NOT ({is_added})"
            rows = [tuple(map(normalise_cell, row)) for row in notebook.execute_query(query)[1]]
            assert_rows_match(columns, sorted(rows), sorted(expected))
        assert [run["status"] for run in notebook.runs()] == ["passed", "passed"]
        assert [(note["text"], note["run"]) for note in notebook.notes()] == [
            ("The fan was on", notebook.resolve_run("nightly"))
        ]
        assert {row["metric"] for row in notebook.sql("FROM limits")} == {"top1_accuracy"}
        files = notebook.sql("FROM artefacts WHERE file IS NOT NULL")
        assert files and all(notebook.get_artefact_path(row).is_file() for row in files)
    assert journals == {path: path.read_bytes() for path in journals}


def test_stored_accuracy_counts_rejections_with_or_without_false_reject(suite):
    with Notebook(suite / "notebook") as notebook:
        rows = [row for row in notebook.summary("nightly") if row["metric"] == "accuracy"]
    for scenario in ("commands", "commands-accuracy"):
        values = {row["algorithm"]: row["value"] for row in rows if row["scenario"] == scenario}
        assert values == pytest.approx({"lpc-vq": 26 / 36, "noise-matched-dtw": 0})


def test_new_run_passes_against_the_old_baseline(suite):
    outcome = bench.run(sorted(suite.glob("*.yaml")), notebook=suite / "notebook", baseline="nightly")
    assert outcome.status == "passed", outcome.comparison.changed
    compared_rows = [row for row in outcome.comparison.rows if row["change"] is not None and row["metric"] != "seconds"]
    assert len(compared_rows) == 50
    assert all(row["paired"] and abs(row["change"]) < 0.01 for row in compared_rows)


@pytest.mark.parametrize("options", [[], ["seed=2"]])
def test_broken_build_fails_against_the_old_baseline(suite, options):
    broken = ["algorithms=[{use: lpc-vq, codewords: 1}]", "noise.snr=0", "limits=[]", *options]
    outcome = bench.run(suite / "commands.yaml", broken, notebook=suite / "notebook", against="nightly", partial=True)
    assert ("worse", "accuracy") in {(row["verdict"], row["metric"]) for row in outcome.comparison.rows}


def test_fault_in_a_metric_that_the_old_baseline_lacks_is_neither_passed_nor_adopted(suite):
    def run_night(gain):
        (suite / "mine.py").write_text(f"def separate(mixture):\n    return {gain} * mixture.audio[[0, 0]]\n")
        options = ["algorithms=[{use: 'mine.py:separate', name: mixture}]"]
        notebook = suite / "notebook"
        return bench.run(suite / "separation.yaml", options, notebook=notebook, against="nightly", partial=True).status

    assert [run_night(gain) for gain in (0.1, 1, 0.1)] == ["inconclusive", "passed", "regressed"]
