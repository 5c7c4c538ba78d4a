import numpy as np
import pytest

from lab import Notebook
from lab.notebook.layout import NotebookLayout
from tests.lab.regression import nights


def write_runs(directory, values):
    """Write a run for each row of `values` [runs, trials], and return their ids and the rows of `trends`."""
    runs = [nights.write_night(NotebookLayout(directory), row[None, :, None]) for row in np.array(values, float)]
    with Notebook(directory) as notebook:
        return runs, notebook.trends()[::-1]


def declare_metric(monkeypatch, **fields):
    monkeypatch.setattr(nights, "METRIC", nights.METRIC | fields)


def test_slow_drift_is_named_at_its_first_bad_run(tmp_path):
    runs, (step,) = write_runs(tmp_path, np.random.default_rng(0).normal(size=4) - 0.03 * np.arange(10)[:, None])
    assert (step["verdict"], step["first_run"], step["run_before"]) == ("worse", runs[7], runs[6])


@pytest.mark.parametrize(
    ("better", "expected"),
    [("higher", ["better", "worse"]), ("lower", ["worse", "better"]), ("unchanged", ["worse", "worse"])],
)
def test_verdict_follows_the_metrics_direction(tmp_path, monkeypatch, better, expected):
    declare_metric(monkeypatch, better=better)
    _, steps = write_runs(tmp_path, [[0], [0], [5], [5], [0], [0]])
    assert [step["verdict"] for step in steps] == expected


@pytest.mark.parametrize(
    ("last_run", "smallest_change", "step_count"),
    [([1] * 19 + [0], 0.01, 0), ([1] * 12 + [0] * 8, 0.01, 1), ([1] * 19 + [0], 0, 1), ([0.98] * 20, 0.01, 1)],
    ids=["one count", "many counts", "any loss matters", "not a count"],
)
def test_one_count_of_a_rate_is_scatter(tmp_path, monkeypatch, last_run, smallest_change, step_count):
    declare_metric(monkeypatch, least=0, most=1, smallest_change=smallest_change)
    _, steps = write_runs(tmp_path, [[1] * 20] * 5 + [last_run])
    assert len(steps) == step_count


def test_relative_change_raises_the_smallest_step(tmp_path, monkeypatch):
    declare_metric(monkeypatch, relative_change=0.2)
    runs, (step,) = write_runs(tmp_path, np.repeat([100, 110, 150], 3)[:, None])
    assert step["first_run"] == runs[6]
