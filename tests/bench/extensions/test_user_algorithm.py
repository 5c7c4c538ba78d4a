"""Measurements, build steps and limits of a user's algorithm."""

import pytest

import bench
from bench.interfaces.algorithm import BuiltInAlgorithm, LazyFunction
from bench.runner.task_registry import find_task, list_task_names
from lab import UserError

SOURCE = """
import time
from pathlib import Path
import bench

def copy_channels(mixture):
    time.sleep(0.05)
    count = int(Path(__file__).with_name("count.txt").read_text())
    return bench.Measured(mixture.audio[[0, 0]], {"iterations": count, "cost": 2})

counted = bench.Algorithm("counted", copy_channels, metrics=[bench.Metric("iterations", "", "lower", 1)])

def forge_score(mixture):
    return bench.Measured(mixture.audio[[0, 0]], {"sdr": 99})
"""
QUICK = "repeats=2", "metrics=[sdr, iterations]", "algorithms=['mine.py:counted']"


@pytest.fixture
def suite(workspace):
    workspace.write("mine.py", SOURCE)
    workspace.write("count.txt", "12")
    return workspace


def test_measurements_are_stored_and_declared_ones_are_gated(suite):
    good = suite.run(*QUICK, baseline="good")
    values = {row["metric"]: row["value"] for row in good.summary}
    assert (values["iterations"], values["cost"]) == (12, 2)
    suite.write("count.txt", "40")
    assert [row["metric"] for row in suite.run(*QUICK, baseline="good").comparison.regressions] == ["iterations"]


def test_measurement_cannot_replace_a_metric_of_the_task(suite):
    outcome = suite.run("repeats=1", "algorithms=['mine.py:forge_score']")
    assert "a measurement called 'sdr'" in outcome.tables["trials"][0]["error"]


def test_limits_on_time_and_relative_to_another_algorithm(suite):
    limits = [
        "{algorithm: counted, metric: seconds, max: 0.04}",
        "{algorithm: counted, metric: seconds, min: 0.04}",
        "{algorithm: counted, metric: sdr, relative_to: mixture, min: 2}",
        "{algorithm: counted, metric: sdr, relative_to: mixture, min: -0.1, on: interval}",
        "{algorithm: counted, metric: sdr, relative_to: dcgmm, min: -99}",
    ]
    outcome = suite.run(*QUICK, "algorithms=[mixture, 'mine.py:counted']", f"limits=[{', '.join(limits)}]")
    assert [row["passed"] for row in outcome.tables["limits"]] == [False, True, False, True, False]
    assert outcome.tables["limits"][2]["message"].startswith("minus that of mixture is ")


def test_build_runs_once_and_dependencies_are_compared(suite):
    suite.write("sub/make.sh", "echo built >> log.txt; cp weights.txt built.txt")
    suite.write(
        "sub/mine.py",
        "from pathlib import Path\nGAIN = float(Path(__file__).with_name('built.txt').read_text())\n"
        "def scale(mixture):\n    return GAIN * mixture.audio[[0, 0]]\n",
    )
    suite.write("sub/_part.yaml", "algorithms: [{use: 'mine.py:scale', build: sh make.sh, depends_on: [weights.txt]}]")
    suite.scenario = suite.write("top.yaml", "extends: [small.yaml, sub/_part.yaml]\nrepeats: 1\nsweep: {seed: [1, 2]}")
    suite.write("sub/weights.txt", "1")
    suite.run(baseline="good")
    assert (suite.directory / "sub/log.txt").read_text() == "built\n"
    suite.write("sub/weights.txt", "0.1")
    outcome = bench.rerun("good", notebook=suite.notebook)[1]
    assert "algorithms.scale.depends_on.weights.txt" in {cause["what"] for cause in outcome.comparison.causes}
    assert {row["change"] and round(row["change"]) for row in outcome.comparison.rows if row["metric"] == "level"} == {
        -20
    }
    suite.write("sub/make.sh", "echo 'ns.c:3: error: expected ;'; exit 2")
    with pytest.raises(UserError, match=r"_part.yaml:1: algorithms.0.build: the command exited with 2:\nns.c:3"):
        suite.check()


def test_users_setting_called_build_is_not_run(workspace):
    source = (
        "import bench\nclass Options(bench.Settings):\n    build: str\ndef separate(mixture, settings: Options): ..."
    )
    workspace.write("mine.py", source)
    plan = workspace.check("algorithms=[{use: 'mine.py:separate', build: debug}]")
    assert plan.points[0].algorithms[0].settings == {"build": "debug"}


@pytest.mark.parametrize("name", ["devices", "lab"])
def test_sibling_module_that_speechrig_hides_is_named(workspace, name):
    workspace.write(f"{name}.py", "GAIN = 1")
    workspace.write("mine.py", f"from {name} import GAIN")
    with pytest.raises(UserError, match=f"'{name}' belongs to an installed module, which hides .*{name}.py"):
        workspace.check("algorithms=['mine.py:separate']")
    workspace.write("mine.py", f"import {name}\ndef separate(mixture):\n    return {name}.GAIN")
    assert "rename yours" in workspace.run("repeats=1", "algorithms=['mine.py:separate']").tables["trials"][0]["error"]


@pytest.mark.parametrize("task", list_task_names())
def test_each_built_in_function_resolves(task):
    algorithms = find_task(task).algorithms
    assert all(isinstance(algorithm, BuiltInAlgorithm) for algorithm in algorithms)
    lazy_functions = [algorithm.function for algorithm in algorithms if isinstance(algorithm.function, LazyFunction)]
    assert lazy_functions and all(callable(function.load_function()) for function in lazy_functions)
