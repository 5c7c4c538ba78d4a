"""Notes, baselines, pruning and merging, and durability under SIGKILL and a full disk."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from lab import Notebook, UserError
from lab.notebook.erasure.subject_erasure import erase_subject
from lab.notebook.layout import NotebookLayout
from lab.notebook.merging import merge_notebooks
from lab.notebook.notes import set_baseline, write_note
from lab.notebook.pruning import prune_runs
from tests.bench.signal_path.test_virtual_nodes import VIRTUAL
from tests.lab.regression.nights import write_night
from tests.workspace import ROOT, SPEECHRIG

VALUES = np.arange(3.0).reshape(1, 3, 1)


def test_notes_have_history_tags_and_search(workspace):
    run = write_night(NotebookLayout(workspace.notebook), VALUES)
    note = workspace.run_command("note", "latest", "The *fan* was on", "--trial", "t1", "--tag", "rig").stdout.split()[
        -1
    ]
    assert workspace.run_command("note", "--subject", "s2", "=hoarse").returncode == 0
    assert workspace.run_command("note", "--edit", note, "The heater was on").returncode == 0

    def list_notes(*options):
        return json.loads(workspace.run_command("note", *options, "--format", "json").stdout)

    assert [(n["run"], n["trial"], n["tags"]) for n in list_notes("--search", "HEATER #rig")] == [(run, "t1", ["rig"])]
    assert [note["text"] for note in list_notes(run, "--history")] == ["The heater was on", "The *fan* was on"]
    assert "'=hoarse" in workspace.run_command("note", "--format", "csv").stdout
    assert "there is no trial 't9'" in workspace.run_command("note", run, "x", "--trial", "t9").stderr


def test_notebook_api_sees_its_own_writes(tmp_path):
    first, second = (write_night(NotebookLayout(tmp_path / "ours"), VALUES) for _ in range(2))
    third = write_night(NotebookLayout(tmp_path / "theirs"), VALUES)
    with Notebook(tmp_path / "ours") as notebook:
        assert notebook.baseline("good", first) == notebook.resolve_run("good") == first
        assert notebook.merge(tmp_path / "theirs") == [third] == [notebook.resolve_run("latest")]
        notebook.note("hoarse", subject="s1", tags="voice")
        assert notebook.notes()[0]["tags"] == ["voice"]
        assert notebook.prune(keep=1) == [second] and len(notebook.runs()) == 3
        with pytest.raises(UserError, match="0 or more runs"):
            notebook.prune(keep=-1, yes=True)
        assert notebook.prune(keep=1, yes=True) == [second] and len(notebook.runs()) == 2
        assert notebook.erase("s1") and notebook.notes()
        notebook.erase("s1", yes=True)
        assert not notebook.notes() and not notebook.sql("FROM scores WHERE subject = 's1'")
        notebook.report("latest", str(tmp_path / "report.md"), against="good")
        notebook.export("good", str(tmp_path / "out"))
    assert first in (tmp_path / "report.md").read_text(encoding="utf-8")
    assert (tmp_path / "out" / "summary.csv").exists()


def test_pruning_retains_baselines_and_annotated_runs(tmp_path):
    layout = NotebookLayout(tmp_path)
    rare = write_night(layout, VALUES, scenario="rare")
    runs = [write_night(layout, VALUES) for _ in range(5)]
    set_baseline(layout, "good", runs[0])
    write_note(layout, "", ["odd"], run=runs[2])
    assert prune_runs(layout, keep=1, days=1) == []
    assert prune_runs(layout, keep=1, days=0, confirmed=False) == [runs[1], runs[3]]
    assert len(layout.list_runs()) == 6
    prune_runs(layout, keep=1, days=0)
    with Notebook(tmp_path) as notebook:
        assert {row["run"] for row in notebook.sql("FROM scores")} == {rare, runs[0], runs[2], runs[4]}
        assert notebook.resolve_run("good") == runs[0]


def test_merge_imports_runs_and_notes_once_and_applies_erasures(tmp_path):
    local, remote = NotebookLayout(tmp_path / "ours"), NotebookLayout(tmp_path / "theirs")
    write_night(local, VALUES)
    run = write_night(remote, VALUES)
    write_note(remote, "about the run", run=run)
    write_note(remote, "about a person", subject="s0")
    erase_subject(local, "s0")
    erase_subject(remote, "s1")
    assert (merge_notebooks(local, remote, yes=True), merge_notebooks(local, remote)) == ([run], [])
    with Notebook(local.root) as notebook:
        assert notebook.sql("SELECT subject, count(*) AS n FROM scores GROUP BY 1") == [{"subject": "s2", "n": 2}]
        assert [note["text"] for note in notebook.notes(history=True)] == ["about the run"]
    last_passed = write_night(local, VALUES[:, :0])
    prune_runs(local, keep=0, days=0)
    write_note(local, "", replaces=get_newest_note_id(local))
    prune_runs(local, keep=0, days=0)
    assert merge_notebooks(local, remote) == []
    assert local.list_runs() == [last_passed]
    with pytest.raises(UserError, match="is this notebook"):
        merge_notebooks(local, local)


def get_newest_note_id(layout):
    with Notebook(layout.root) as notebook:
        return notebook.notes()[0]["note"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_acknowledged_writes_survive_200_kills(tmp_path):
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "tests.lab.notebook.kill_stress", tmp_path]
    acknowledged = subprocess.check_output(command, cwd=ROOT, env=env, text=True).split()
    with Notebook(tmp_path) as notebook:
        stored = notebook.sql("SELECT run || '/' || trial AS id FROM scores UNION ALL SELECT id FROM notes")
        assert {run["status"] for run in notebook.runs()} == {"interrupted"}
    assert len(acknowledged) > 200 and any("/" not in name for name in acknowledged)
    assert set(acknowledged) <= {row["id"] for row in stored}


@pytest.mark.skipif(not shutil.which("prlimit"), reason="needs prlimit")
def test_full_disk_stops_the_run_and_leaves_the_notebook_resumable(workspace):
    first = write_night(NotebookLayout(workspace.notebook), VALUES)
    limit = "--fsize=12000"
    options = "--set", "repeats=14", "--set", "algorithms=[mixture]", "--keep-audio", "none"
    result = subprocess.run(
        ["prlimit", limit, *SPEECHRIG, "run", "small.yaml", *options],
        cwd=workspace.directory,
        capture_output=True,
        text=True,
    )
    assert (
        result.returncode == 3 and "cannot write to the notebook" in result.stderr and "Traceback" not in result.stderr
    )
    runs = workspace.run_query("SELECT run, status, done FROM runs ORDER BY started")
    assert [run["status"] for run in runs] == ["passed", "interrupted"] and runs[0]["run"] == first
    assert workspace.run_command("run", "--resume", runs[1]["run"]).returncode == 0


def test_pruning_retains_a_run_that_was_replayed_as_latest(workspace):
    overrides = "repeats=1", "algorithms=[mixture]", VIRTUAL % ""
    live = workspace.run(*overrides, jobs=1)
    workspace.run(*overrides, "replay=latest", jobs=1)
    assert prune_runs(NotebookLayout(workspace.notebook), keep=1, days=0) == []
    workspace.run(*overrides, jobs=1)
    assert live.run in prune_runs(NotebookLayout(workspace.notebook), keep=0, days=0)
