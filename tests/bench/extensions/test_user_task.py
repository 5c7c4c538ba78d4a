"""A task in one directory, from outside the package."""

import pytest

import bench
from bench.runner.run_lifecycle import Interrupted
from lab import Notebook, UserError


@pytest.fixture
def suite(workspace, read_example):
    workspace.write("pitch.py", read_example("your-task.md", "python"))
    workspace.scenario = workspace.write("tones.yaml", read_example("your-task.md", "yaml"))
    return workspace


def test_documented_task_runs_is_cached_and_gates_a_users_algorithm(suite):
    first = suite.run(baseline="good", cache=True)
    assert (first.status, [row["n"] for row in first.summary]) == ("passed", [6, 6])
    assert all(trial["cached"] for trial in suite.run(cache=True).tables["trials"])
    suite.write(
        "mine.py", "from pitch import find_peak\ndef find_octave(samples):\n    return 2 * find_peak(samples)\n"
    )
    broken = suite.run("algorithms=[{use: 'mine.py:find_octave', name: peak}]", "limits=[]", baseline="good")
    assert [row["verdict"] for row in broken.comparison.rows if row["metric"] == "error"] == ["worse", "worse"]
    with Notebook(suite.notebook) as notebook:
        notebook.report(broken.run, suite.directory / "report.html")
        notebook.export(broken.run, suite.directory / "export")
    assert bench.rerun(first.run, notebook=suite.notebook)[1].comparison.changed == []


def test_task_in_a_package_resumes_unless_it_has_changed(suite, read_example):
    source = read_example("your-task.md", "python")
    suite.write("tones/task.py", source)
    suite.write("pitch.py", "from tones.task import TASK")

    def interrupt_run(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(Interrupted):
        suite.run(progress=interrupt_run, jobs=1)
    suite.write("tones/task.py", source + "# edited\n")
    with pytest.raises(UserError, match="the task, the front end or a metric has changed"):
        bench.run(resume="latest", notebook=suite.notebook)
    suite.write("tones/task.py", source)
    assert bench.run(resume="latest", notebook=suite.notebook).status == "passed"


def test_entry_points_name_a_task_and_a_metric(suite, read_example, monkeypatch):
    metric = "@bench.metric(better='lower', smallest_change=1)\n"
    metric += "def hertz(item):\n    return abs(item.output - item.reference)\n"
    suite.write("site/plugged.py", read_example("your-task.md", "python") + metric)
    suite.write("site/plugged-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: plugged\nVersion: 1\n")
    entry_points = "[speechrig.tasks]\npitch = plugged:TASK\n[speechrig.metrics]\nhertz = plugged:hertz\n"
    suite.write("site/plugged-1.dist-info/entry_points.txt", entry_points)
    monkeypatch.setenv("PYTHONPATH", str(suite.directory / "site"), prepend=":")
    done = suite.run_command("run", "tones.yaml", "--set", "task=pitch", "--set", "metrics=[error, hertz]")
    assert done.returncode == 0, done.stderr
    assert [row["value"] for row in suite.run_query("FROM summary WHERE metric = 'hertz'")] == pytest.approx([0.3, 0.3])


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("task=pitch.py:PitchTask", "should be an instance"),
        ("snt=3", "did you mean 'snr'"),
        ("room.rt60=1", "unknown key"),
    ],
)
def test_invalid_task_or_key_is_rejected(suite, option, message):
    with pytest.raises(UserError, match=message):
        suite.check(option)
