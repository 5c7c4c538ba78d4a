import importlib.util
import os
import statistics

import pytest

from bench.runner import artefact_retention
from lab import UserError

USER_SOURCE = """\
import ctypes, os, time
import numpy as np
import bench

class Mix(bench.Settings):
    channel: int = 0

def pick(mixture, settings: Mix):
    print("chatter on standard output")
    return mixture.audio[[0, settings.channel]]

def dither(mixture):
    assert os.environ["OPENBLAS_NUM_THREADS"] == "1" and mixture.truth is None
    return mixture.audio[:2] + 0.01 * np.random.normal(size=(2, 1)) + 0.01 * mixture.rng.normal(size=24000)

cheat = bench.Algorithm("cheat", lambda mixture, settings: mixture.truth.images[:, 0], oracle=True)

def raises(mixture):
    raise ValueError("no luck")

def hangs(mixture):
    time.sleep(1000)

def crashes(mixture):
    ctypes.string_at(0)

def quits(mixture):
    os._exit(7)
"""


def test_scores_do_not_depend_on_workers_or_on_the_other_algorithms(workspace):
    workspace.write("own.py", USER_SOURCE)
    one = workspace.run("algorithms=[dcgmm, {use: ilrma, iterations: 3}, own.py:dither]", jobs=1)
    three = workspace.run("algorithms=[own.py:dither, {use: ilrma, iterations: 3}, dcgmm]", jobs=3)
    assert (one.status, one.exit_code) == ("passed", 0)
    assert len(workspace.get_scores(one.run)) == 3 * (3 * 2 + 1)
    assert workspace.get_scores(one.run) == workspace.get_scores(three.run)
    assert workspace.get_scores(one.run) != workspace.get_scores(
        workspace.run("seed=4", "algorithms=[own.py:dither]").run
    )


def test_an_algorithm_that_raises_hangs_or_crashes_costs_its_own_trial_only(workspace):
    workspace.write("own.py", USER_SOURCE)
    listed = "[own.py:raises, own.py:hangs, mixture, own.py:crashes, own.py:pick, own.py:quits]"
    outcome = workspace.run(f"algorithms={listed}", "repeats=2", "timeout=1.5")
    assert (outcome.status, outcome.exit_code) == ("error", 3)
    rows = workspace.run_query("SELECT algorithm, status, count(*) AS n, min(error) AS error FROM trials GROUP BY ALL")
    assert {row["algorithm"]: (row["status"], row["n"], (row["error"] or "")[:45]) for row in rows} == {
        "raises": ("error", 2, "ValueError: no luck (own.py:19)"),
        "hangs": ("timeout", 2, "still running after 1.5 s; the scenario's 'ti"),
        "mixture": ("ok", 2, ""),
        "crashes": ("crashed", 2, "the worker died while running (signal 11, Seg"),
        "pick": ("ok", 2, ""),
        "quits": ("crashed", 2, "the worker died while running (exit code 7)"),
    }
    assert workspace.run_query("SELECT n, value, failed FROM summary WHERE algorithm = 'hangs'") == [
        {"n": 0, "value": None, "failed": 2}
    ]
    assert "own.py" in workspace.run_query("SELECT data FROM artefacts WHERE name = 'traceback'")[0]["data"]


def test_users_algorithms_take_settings_and_oracles_are_marked(workspace):
    workspace.write("own.py", USER_SOURCE)
    outcome = workspace.run(
        "repeats=1", "algorithms=[own.py:pick, {use: own.py:pick, name: far, channel: 7}, own.py:cheat]"
    )
    rows_by_name = {row["algorithm"]: row for row in outcome.summary}
    assert rows_by_name["pick"]["value"] != rows_by_name["far"]["value"]
    assert rows_by_name["cheat"]["value"] > 90
    assert [(row["oracle"], row["synthetic"]) for row in rows_by_name.values()] == [
        (False, True),
        (False, True),
        (True, True),
    ]
    with pytest.raises(UserError, match="did you mean 'channel'"):
        workspace.check("algorithms=[{use: own.py:pick, chanel: 7}]")
    workspace.write("own.py", "import numpy\nimport no_such_module\n")
    with pytest.raises(UserError, match=r"own.py:2: ModuleNotFoundError"):
        workspace.check("algorithms=[own.py:pick]")


VERSIONED = """\
from model import CHANNEL

def pick(mixture):
    from parts.gain import GAIN
    raise ValueError(f"{CHANNEL} {GAIN}")
"""


def test_two_versions_of_an_algorithm_each_import_their_own_modules(workspace):
    for directory, number in (("old", 1), ("new", 2)):
        workspace.write(f"{directory}/own.py", VERSIONED)
        workspace.write(f"{directory}/model.py", f"CHANNEL = {number}")
        workspace.write(f"{directory}/parts/gain.py", f"GAIN = {10 * number}")
    listed = "algorithms=[{use: old/own.py:pick, name: old}, {use: new/own.py:pick, name: new}]"
    errors = {
        (row["algorithm"], row["error"][12:16]) for row in workspace.run(listed, "repeats=2", jobs=1).tables["trials"]
    }
    assert errors == {("old", "1 10"), ("new", "2 20")}


def test_an_edit_during_a_run_reaches_none_of_its_results(workspace):
    def edit_source(done, total):
        if done:
            workspace.write("own.py", USER_SOURCE.replace("no luck", "edited"))

    workspace.write("own.py", USER_SOURCE)
    outcome = workspace.run("algorithms=[own.py:raises]", "repeats=4", jobs=1, progress=edit_source)
    assert {row["error"] for row in outcome.tables["trials"]} == {"ValueError: no luck (own.py:19)"}
    outcome = workspace.run(
        "algorithms=[own.py:raises]", "repeats=1", progress=lambda *_: workspace.write("own.py", USER_SOURCE)
    )
    assert "has changed since the run began" in outcome.tables["trials"][0]["error"]


def test_a_python_session_sees_an_edit_to_a_module_beside_the_algorithm(workspace):
    workspace.write("own.py", "from knobs import Mix\ndef pick(mixture, settings: Mix): ...")
    for default in (1, 22):
        workspace.write("knobs.py", f"import bench\nclass Mix(bench.Settings):\n    channel: int = {default}")
        assert workspace.check("algorithms=[own.py:pick]").points[0].algorithms[0].settings == {"channel": default}


def test_an_entry_point_names_an_algorithm(workspace, monkeypatch):
    workspace.write("site/plugged.py", USER_SOURCE)
    workspace.write("site/plugged-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: plugged\nVersion: 1\n")
    workspace.write("site/plugged-1.dist-info/entry_points.txt", "[speechrig.separation]\nplugged-in = plugged:pick\n")
    monkeypatch.setenv("PYTHONPATH", str(workspace.directory / "site"), prepend=os.pathsep)
    done = workspace.run_command("run", "small.yaml", "--set", "algorithms=[plugged-in]", "--set", "repeats=1")
    assert done.returncode == 0, done.stderr
    assert "plugged-in" in done.stdout


def test_limits_evaluate_values_intervals_and_chosen_points(workspace):
    limits = """limits=[{algorithm: dcgmm, metric: sdr, min: -20},
        {algorithm: mixture, metric: sdr, min: -2, where: {noise.snr: [30]}},
        {algorithm: mixture, metric: sdr, min: -2, where: {noise.snr: -5}},
        {algorithm: mixture, metric: doa_error, max: 179, where: {noise.snr: 30}}]"""
    outcome = workspace.run(limits, "sweep={noise.snr: [30, -5]}")
    assert (outcome.status, outcome.exit_code) == ("failed", 1)
    verdicts = workspace.run_query("SELECT algorithm, passed, message FROM limits ORDER BY rowid")
    assert [verdict["passed"] for verdict in verdicts] == [True, True, False, True, False]
    assert (verdicts[0]["algorithm"], verdicts[2]["message"]) == ("dcgmm", "was never measured")
    assert "under the minimum of -2" in verdicts[4]["message"]

    row = next(row for row in outcome.summary if row["algorithm"] == "dcgmm")
    limit = f"algorithm: dcgmm, metric: sdr, min: {(row['low'] + row['value']) / 2}"
    both = workspace.run(f"limits=[{{{limit}}}, {{{limit}, on: interval}}]")
    assert [verdict["passed"] for verdict in both.tables["limits"]] == [True, False]


def test_audio_is_kept_for_the_typical_and_the_worst_trials_or_as_requested(workspace):
    def get_retention_reasons(outcome):
        rows = workspace.run_query(
            "SELECT DISTINCT trial, kept FROM artefacts WHERE run = ? AND kind = 'audio'", outcome.run
        )
        return {row["trial"]: row["kept"] for row in rows}

    options = (
        "algorithms=[mixture]",
        "noise=[{kind: white, snr: 20}]",
        f"repeats={artefact_retention.TYPICAL_CANDIDATE_COUNT + 15}",
    )
    outcome = workspace.run(*options)
    ranked = workspace.run_query("SELECT trial, avg(value) AS sdr FROM scores GROUP BY trial ORDER BY sdr")
    median = statistics.median(row["sdr"] for row in ranked)
    early = [row for row in ranked if int(row["trial"][-3:]) <= artefact_retention.TYPICAL_CANDIDATE_COUNT]
    typical = min(early, key=lambda row: abs(row["sdr"] - median))["trial"]
    assert get_retention_reasons(outcome) == {
        ranked[0]["trial"]: "worst",
        ranked[1]["trial"]: "worst",
        typical: "typical",
    }
    named = {row["file"] for row in workspace.run_query("SELECT file FROM artefacts WHERE file IS NOT NULL")}
    assert {path.name for path in workspace.notebook.rglob("*.wav")} == named
    assert len(get_retention_reasons(workspace.run("repeats=5", keep_audio="all"))) == 5
    assert get_retention_reasons(workspace.run("repeats=1", keep_audio="none")) == {}


def test_without_pesq_it_is_omitted_with_one_warning(workspace, monkeypatch):
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name == "pesq" else find_spec(name))
    plan = workspace.check("metrics=null", "sweep={seed: [1, 2]}")
    assert [note[:16] for note in plan.notes] == ["PESQ is left out"]
    assert "pesq" not in [metric.name for metric in plan.points[0].metrics.listed]


def test_the_hash_of_an_algorithm_covers_what_it_imports_from_beside_it(workspace):
    workspace.write("own.py", "def f(mixture):\n    from parts import inner\n")
    hashes = []
    for name, text in [("parts/inner.py", "a = 1"), ("unrelated.py", "a = 1"), ("parts/inner.py", "a = 2")]:
        workspace.write(name, text)
        hashes.append(workspace.check("algorithms=[own.py:f]").points[0].algorithms[0].code)
    assert hashes[0] == hashes[1] != hashes[2]
