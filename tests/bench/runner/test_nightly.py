"""Regressions, the cache, reruns, reports, the pytest plug-in and a cluster."""

import functools
import json
import re
import shutil
import socket
import subprocess
import sys
from xml.etree import ElementTree

import psutil
import pytest
import soundfile

import bench
from tests.workspace import ROOT, SAMPLES, SMALL, wait_until

GATE = """
import numpy as np
import bench

class Leak(bench.Settings):
    leak: float = 0.1

def leaky(mixture, settings):
    own = mixture.truth.images[:, 0]
    return own + settings.leak * own[::-1]

cheat = bench.Algorithm("cheat", leaky, Leak, oracle=True, cacheable=True)

def plain(mixture):
    return mixture.audio[:2]
"""
NAME = "<script>x</script> ![y](z.png) | =1"


def list_cached_algorithms(outcome):
    return {row["algorithm"] for row in outcome.tables["trials"] if row["cached"]}


def test_an_unchanged_night_passes_and_a_worse_one_says_what_and_why(workspace):
    workspace.write("mine.py", GATE)
    night = "run", "small.yaml", "--set", "repeats=6", "--baseline", "good", "--set"
    listed = f"algorithms=[mixture, {{use: 'mine.py:cheat', name: '{NAME}', leak: LEAK}}]"
    assert "now the baseline 'good'" in workspace.run_command(*night, listed.replace("LEAK", "0.1")).stdout
    assert workspace.run_command(*night, listed.replace("LEAK", "0.1"), "--no-cache").returncode == 0
    files = "--junit", "out/j.xml", "--report", "out/r.html", "--report", "out/r.md"
    done = workspace.run_command(*night, listed.replace("LEAK", "0.2"), *files)
    assert done.returncode == 1 and "regressed" in done.stdout and "6 from the cache" in done.stdout
    assert any(all(part in line for part in ("worse", NAME, "sdr", "-6.0")) for line in done.stdout.splitlines())
    assert ".leak" in done.stdout

    compared = workspace.run_command("compare", "good", "latest", "--format", "json")
    assert compared.returncode == 1
    rows = [row for row in json.loads(compared.stdout) if row["metric"] == "sdr"]
    assert [(row["verdict"], row["paired"]) for row in rows] == [("worse", True), ("identical", True)]
    assert workspace.run_command("compare", "latest", "--between", "algorithms").stdout.count("better") == 2
    (failure,) = ElementTree.parse(workspace.directory / "out/j.xml").findall(".//testcase[failure]")
    assert NAME in failure.get("name")
    page, summary = ((workspace.directory / "out" / name).read_text() for name in ("r.html", "r.md"))
    assert (
        "<svg" in page
        and "&lt;script&gt;" in page
        and "<script" not in page
        and "http" not in page.replace("http-equiv", "")
    )
    assert r"\<script\>x\</script\> \!\[y\](z.png) \| =1" in summary
    assert workspace.run_command("report", "latest", "again.html").returncode == 0
    assert (workspace.directory / "again.html").read_text().count("<svg") == page.count("<svg")


def test_the_cache_serves_only_what_is_unchanged(workspace):
    shutil.copytree(SAMPLES, workspace.directory / "speech")
    workspace.write("mine.py", GATE)
    options = "subjects.corpus=speech", "repeats=2", "algorithms=[mixture, 'mine.py:cheat', 'mine.py:plain']"
    run = functools.partial(workspace.run, cache=True)
    first, again = run(*options), run(*options)
    assert (list_cached_algorithms(first), list_cached_algorithms(again)) == (set(), {"mixture", "cheat"})
    assert workspace.get_scores(first.run) == workspace.get_scores(again.run)
    assert {row["file"] for row in again.tables["artefacts"]} == {row["file"] for row in first.tables["artefacts"]}
    workspace.write("mine.py", GATE + "# changed")
    assert list_cached_algorithms(run(*options)) == {"mixture"}
    assert list_cached_algorithms(run(*options, "noise.snr=20")) == set()
    for file in (workspace.directory / "speech").rglob("*.flac"):
        sound, rate = soundfile.read(file)
        soundfile.write(file, sound[::-1], rate)
    assert list_cached_algorithms(run(*options)) == set()


def test_rerun_says_whether_the_scores_reproduced(workspace):
    workspace.write("mine.py", GATE)
    run = workspace.run("algorithms=['mine.py:cheat']").run
    workspace.scenario.unlink()
    done = workspace.run_command("rerun", run)
    assert (done.returncode, "Reproduced all 6 scores" in done.stdout) == (0, True)
    workspace.write("mine.py", GATE.replace("own + ", "0.9 * own + "))
    done = workspace.run_command("rerun", run)
    assert (done.returncode, "6 of 6 scores differ" in done.stdout) == (1, True)


def test_pytest_collects_scenario_files(workspace):
    quick = SMALL.replace("[mixture, dcgmm]", "[mixture]").replace("repeats: 3", "repeats: 1")
    workspace.write("test_good.yaml", quick)
    workspace.write("test_bad.yaml", quick + "limits: [{algorithm: mixture, metric: sdr, min: 30}]\n")
    workspace.write("test_other.yaml", "jobs: {}\n")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=workspace.directory, capture_output=True, text=True
    )
    assert "1 failed, 1 passed" in done.stdout and "limit: sdr" in done.stdout


@pytest.fixture
def cluster(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, quiet = f"tcp://127.0.0.1:{port}", {"stderr": subprocess.DEVNULL, "cwd": tmp_path}
    local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    dask = [sys.executable, "-m", "dask"]
    processes = [subprocess.Popen([*dask, "scheduler", "--port", str(port), *local], **quiet)]
    try:
        for n in range(2):
            own = "--nthreads", "1", "--no-nanny", "--local-directory", tmp_path / f"worker{n}"
            processes.append(subprocess.Popen([*dask, "worker", address, *local, *own], **quiet))
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_needs_no_shared_disk_and_survives_a_killed_worker(workspace, cluster):
    address, workers = cluster
    shutil.copytree(SAMPLES, workspace.directory / "speech")
    workspace.write("beside.py", GATE)
    workspace.write("mine.py", "from beside import cheat")
    options = "subjects.corpus=speech", "repeats=12", "algorithms=[dcgmm, 'mine.py:cheat']"
    local = workspace.run(*options)

    def interrupt_run(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        workspace.run(*options, cluster=address, progress=interrupt_run)
    wait_until(lambda: not any(psutil.Process(worker.pid).children() for worker in workers), 10)
    assert not list(workspace.directory.glob("worker*/**/*.flac")), "the workers kept the recordings"

    def kill_worker(done, total):
        if done and workers[0].poll() is None:
            shutil.rmtree(workspace.directory / "speech")
            (workspace.directory / "beside.py").unlink()
            wait_until(lambda: psutil.Process(workers[0].pid).children())
            workers[0].kill()
            workers[0].wait()

    remote = bench.run(
        workspace.scenario, options, notebook=workspace.notebook, cluster=address, cache=False, progress=kill_worker
    )
    assert remote.status == "passed", [row["error"] for row in remote.tables["trials"]]
    assert workspace.get_scores(remote.run) == workspace.get_scores(local.run)


def test_cluster_is_sent_a_users_task_metric_and_dependencies(workspace, cluster):
    source = re.search(r"```python\n(.*?)```", (ROOT / "docs/your-task.md").read_text(), re.DOTALL)[1]
    workspace.write("pitch.py", source)
    workspace.write("data/offset.txt", "7")
    metric = "def offset(item):\n    return float((Path(__file__).parent / 'data/offset.txt').read_text())"
    workspace.write(
        "mine.py", f"import bench\nfrom pathlib import Path\n@bench.metric(better='lower', smallest_change=1)\n{metric}"
    )
    text = "task: pitch.py:TASK\nrepeats: 2\nmetrics: [error, {use: 'mine.py:offset', depends_on: data}]"
    outcome = bench.run(workspace.write("tones.yaml", text), notebook=workspace.notebook, cluster=cluster[0])
    assert [row["error"] for row in outcome.tables["trials"]] == [None, None]
    assert outcome.summary[1]["value"] == 7
    assert all("worker" in path for row in outcome.tables["trials"] for path in row["loaded_files"])
