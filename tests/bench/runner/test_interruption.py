import os
import random
import signal
import subprocess
import sys
import time

import psutil
import pytest

from tests.workspace import wait_until

RUN = ("run", "small.yaml", "--no-cache", "--set", "repeats=12", "--set", "algorithms=[dcgmm, own.py:slow]")
SLOW = "import time\n\ndef slow(mixture):\n    time.sleep(0.15)\n    return mixture.audio[:2]\n"


@pytest.fixture(autouse=True)
def slow_algorithm(workspace):
    workspace.write("own.py", SLOW)


def interrupt_run(workspace, process, after, signal_number):
    """Signal the command's own process group once `after` results are in, and wait for its workers to exit."""
    wait_until(lambda: workspace.count_journalled_results() >= after)
    workers = psutil.Process(process.pid).children()
    assert workers
    os.killpg(process.pid, signal_number)
    output = process.communicate(timeout=60)
    wait_until(lambda: not any(w.is_running() and w.status() != psutil.STATUS_ZOMBIE for w in workers), 20)
    return output


def test_kill_9_loses_nothing_and_resume_gives_the_same_scores(workspace):
    rng = random.Random(1)
    arguments = RUN
    for _ in range(3):
        process, before = workspace.start_command(*arguments), workspace.count_journalled_results()
        wait_until(lambda before=before: workspace.count_journalled_results() > before)
        time.sleep(rng.uniform(0, 0.2))
        interrupt_run(workspace, process, before + 1, signal.SIGKILL)
        (run,) = workspace.run_query("FROM runs")
        assert run["status"] == "interrupted"
        assert before < run["done"] == workspace.count_journalled_results() < 24
        with (workspace.notebook / "journals" / f"{run['run']}.jsonl").open("ab") as journal:
            journal.write(b'{"kind": "result", "poi')
        arguments = ("run", "--resume", run["run"][:5])
    assert workspace.run_command(*RUN, "--resume", "latest").returncode == 0
    assert workspace.run_command(*RUN).returncode == 0

    resumed, uninterrupted = (
        row["run"] for row in workspace.run_query("FROM runs WHERE status = 'passed' ORDER BY started")
    )
    assert workspace.count_journalled_results() == 48
    assert workspace.get_scores(resumed) == workspace.get_scores(uninterrupted)
    audio = "SELECT trial, algorithm, name, file FROM artefacts WHERE run = ? AND kind = 'audio' ORDER BY ALL"
    assert workspace.run_query(audio, resumed) == workspace.run_query(audio, uninterrupted)
    assert {row["file"] for row in workspace.run_query(audio, resumed)} == {
        path.name for path in workspace.notebook.rglob("*.wav")
    }


def test_ctrl_c_stops_cleanly_and_a_changed_run_is_not_resumed(workspace):
    process = workspace.start_command(*RUN)
    _, errors = interrupt_run(workspace, process, 2, signal.SIGINT)
    (run,) = workspace.run_query("FROM runs")
    assert (process.returncode, run["status"]) == (130, "interrupted")
    assert errors == f"Interrupted. The finished trials are kept. To do the rest: speechrig run --resume {run['run']}\n"

    other = workspace.run_command(*RUN, "--set", "seed=9", "--resume", "latest")
    assert (other.returncode, "the scenario has changed" in other.stderr) == (2, True)
    workspace.write("own.py", SLOW + "# edited\n")
    edited = workspace.run_command("run", "--resume", "latest")
    assert (edited.returncode, "an algorithm has changed" in edited.stderr) == (2, True)


@pytest.mark.parametrize("mode", ["read_only=True", "read_only=False"])
def test_two_runs_a_reader_and_an_open_duckdb_shell_work_at_once(workspace, mode):
    if mode == "read_only=False" and os.geteuid():
        pytest.skip("only root can open the read-only file for writing")
    first = workspace.run("repeats=1")
    script = f"import duckdb; c = duckdb.connect('notebook/lab.duckdb', {mode}); print(flush=True); input()"
    script += "; print(c.sql('SELECT run FROM runs').fetchall())"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], cwd=workspace.directory, **pipes) as shell:
        shell.stdout.readline()
        assert len(workspace.run_query("FROM runs")) == 1
        runs = [workspace.start_command(*RUN, "--jobs", "1") for _ in range(2)]
        wait_until(lambda: len(workspace.run_query("FROM runs WHERE status = 'running'")) == 2)
        refused = workspace.run_command("run", "--resume", "latest")
        while any(process.poll() is None for process in runs):
            assert not workspace.run_query("FROM runs WHERE status NOT IN ('running', 'passed')")
            time.sleep(0.3)
        assert shell.communicate("\n")[0].strip() == str([(first.run,)])
    assert [(process.communicate()[1], process.returncode)[1] for process in runs] == [0, 0]
    assert "still in progress" in refused.stderr
    assert [row["done"] for row in workspace.run_query("FROM runs WHERE status = 'passed' ORDER BY started")] == [
        2,
        24,
        24,
    ]
