import csv
import io
import json
import re
import subprocess
import sys

import pytest
import soundfile

from tests.workspace import ROOT, Workspace

FORMULA = "=1+1 [red]x"


@pytest.fixture(scope="module")
def populated_workspace(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("used"))
    git = ["git", "-C", workspace.directory, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *arguments], check=True)
    workspace.commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    algorithms_option = f"algorithms=[{{use: mixture, name: '{FORMULA}'}}, dcgmm-oracle]"
    workspace.run_result = workspace.run_command(
        "run", "small.yaml", "--set", algorithms_option, "--set", "metrics=null"
    )
    return workspace


def test_run_prints_summary_with_intervals_and_flags(populated_workspace):
    assert populated_workspace.run_result.returncode == 0
    assert re.fullmatch(r"(\d+/6 results\n)*", populated_workspace.run_result.stderr)  # a slow run logs progress
    for expected in ("synthetic data", "measured rt60 0.1", "dcgmm-oracle (oracle)", FORMULA, "pesq", "speechrig lab"):
        assert expected in populated_workspace.run_result.stdout
    row = populated_workspace.run_query("FROM summary WHERE metric = 'sdr' AND oracle")[0]
    assert f"{row['value']:.2f} [{row['low']:.2f}, {row['high']:.2f}]" in populated_workspace.run_result.stdout
    assert populated_workspace.run_result.stdout.startswith(populated_workspace.run_command("show", "latest").stdout)


def test_runs_lists_provenance(populated_workspace):
    (run,) = json.loads(populated_workspace.run_command("runs", "--format", "json").stdout)
    assert (run["status"], run["git_commit"], run["done"]) == ("passed", populated_workspace.commit, 6)
    assert {"python", "numpy", "pyroomacoustics", "duckdb"} <= json.loads(run["libraries"]).keys()
    assert run["run"] in populated_workspace.run_command("runs").stdout


def test_show_and_sql_agree_in_every_format(populated_workspace):
    summary = json.loads(populated_workspace.run_command("show", "latest", "--format", "json").stdout)
    query = "SELECT algorithm, avg(value) AS sdr FROM scores WHERE metric = 'sdr' GROUP BY ALL ORDER BY sdr"
    rows = list(csv.DictReader(io.StringIO(populated_workspace.run_command("sql", query, "--format", "csv").stdout)))
    assert [row["algorithm"] for row in rows] == [f"'{FORMULA}", "dcgmm-oracle"]
    assert [float(row["sdr"]) for row in rows] == pytest.approx(
        [row["value"] for row in summary if row["metric"] == "sdr"]
    )
    by_subject = json.loads(
        populated_workspace.run_command("show", "latest", "--by", "subject", "--format", "json").stdout
    )
    assert {row["subject"] for row in by_subject} == {
        row["subject"] for row in populated_workspace.run_query("FROM scores")
    } - {None}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["show", "zzz"], "there is no run 'zzz'"),
        (["show", "--by", "subjet"], "did you mean 'subject'"),
        (["runs", "--notebook", "elsewhere"], "elsewhere; run a scenario first"),
        (["sql", "SELEC 1"], "syntax error"),
        (["sql", "DELETE FROM runs"], "read-only"),
        (["sql", "COPY runs TO 'out.csv'"], "disabled"),
        (["export", "latest", "."], "not an empty"),
        (["run", "gone.yaml"], "gone.yaml: there is no such file"),
        (["run"], "name a scenario file"),
        (["run", "small.yaml", "--notebook", "small.yaml"], "cannot create a notebook"),
    ],
)
def test_bad_input_exits_with_2(populated_workspace, arguments, message):
    result = populated_workspace.run_command(*arguments)
    assert (result.returncode, "Traceback" in result.stderr) == (2, False)
    assert message in result.stderr


def test_export_writes_tables_and_audio(populated_workspace):
    # Not 'latest': the bad-input tests add runs that did not start to this notebook.
    (passed,) = populated_workspace.run_query("SELECT run FROM runs WHERE status = 'passed'")
    assert populated_workspace.run_command("export", passed["run"], "out").returncode == 0
    with (populated_workspace.directory / "out" / "scores.csv").open() as file:
        assert len(list(csv.DictReader(file))) == len(populated_workspace.run_query("FROM scores"))
    with (populated_workspace.directory / "out" / "artefacts.csv").open() as file:
        files = [row["file"] for row in csv.DictReader(file) if row["kind"] == "audio"]
    assert len(set(files)) == 3 * 7
    assert "small/1/scene-001/dcgmm-oracle-talker_1-oracle-synthetic.wav" in files
    assert {soundfile.info(populated_workspace.directory / "out" / file).duration for file in files} == {1.5}


def test_init_copies_valid_scenarios_and_never_overwrites(workspace):
    assert workspace.run_command("init", "mine").returncode == 0
    checked = workspace.run_command("check", "mine/demo")
    assert (checked.returncode, "algorithms: mixture, dcgmm" in checked.stdout) == (0, True)
    edited = workspace.write("mine/demo/two-talkers.yaml", "# mine")
    assert workspace.run_command("init", "mine").returncode == 2
    assert edited.read_text() == "# mine"


def test_check_does_not_import_slow_libraries():
    script = "import sys, bench; bench.check('scenarios'); print(*{name.split('.')[0] for name in sys.modules})"
    imported = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    assert "pydantic" in imported
    assert not {"scipy", "numba", "pyroomacoustics", "duckdb", "pandas", "streamlit"} & set(imported)


def test_run_sets_baseline_when_stdout_is_closed(workspace):
    limit = "limits=[{algorithm: mixture, metric: sdr, min: 99, where: {noise.snr: 30}}]"
    options = "repeats=1", "algorithms=[mixture]", "sweep={noise.snr: [30, 20]}", "noise.snr=10", limit
    with workspace.start_command(
        "run", "small.yaml", "--baseline", "piped", *(f"--set={option}" for option in options)
    ) as process:
        process.stdout.close()
        process.wait(120)
    assert [row["name"] for row in workspace.run_query("FROM baselines")] == ["piped"]
