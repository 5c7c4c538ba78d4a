"""Runs the documentation's examples as written."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import soundfile
import typer

import bench
from bench.cli.app import app
from tests.workspace import ROOT, SAMPLES, SPEECHRIG

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def read_examples(page, language):
    """Return the fenced code blocks in `language` from the documentation `page`."""
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def run_shell(script, working_directory, **environment):
    """Run `script` in Bash, with `speechrig` defined to use this Python, and return the `CompletedProcess`."""
    function = f'speechrig() {{ {shlex.join(SPEECHRIG)} "$@"; }}\n'
    pipes = {"capture_output": True, "text": True, "env": os.environ | environment}
    return subprocess.run(["bash", "-c", function + script], cwd=working_directory, **pipes)


@pytest.fixture
def initialised_workspace(workspace):
    assert workspace.run_command("init", ".").returncode == 0
    return workspace


def test_example_scenario_passes(initialised_workspace):
    initialised_workspace.write("example.yaml", read_examples("scenarios.md", "yaml")[0])
    result = initialised_workspace.run_command("run", "example.yaml")
    assert (result.returncode, "1 of 1 limits met" in result.stdout) == (0, True), result.stdout + result.stderr


def test_example_algorithm_runs(initialised_workspace):
    initialised_workspace.write("mine.py", source := read_examples("extending.md", "python")[0])
    assert len((source + read_examples("extending.md", "yaml")[0]).splitlines()) < 20
    initialised_workspace.write("example.yaml", read_examples("extending.md", "yaml")[0])
    assert initialised_workspace.run_command("run", "example.yaml").returncode == 0
    assert initialised_workspace.run_query("FROM summary WHERE algorithm = 'gate' AND metric = 'sdr'")


def test_python_example_runs_as_script(initialised_workspace):
    script = initialised_workspace.write("example.py", read_examples("running.md", "python")[0])
    assert subprocess.check_output([sys.executable, script], cwd=initialised_workspace.directory, text=True).startswith(
        "passed 0"
    )


def test_rig_examples_are_valid(initialised_workspace):
    shutil.copy(SAMPLES / "john" / "1.flac", initialised_workspace.directory / "radio.wav")
    first, *others = read_examples("your-board.md", "yaml")
    rig, processing = read_examples("rigs.md", "yaml")
    texts = {"my-board": first, "rig": rig, "processing": f"extends: rig.yaml\nsweep:\n{processing}"}
    texts |= {f"step-{index}": text for index, text in enumerate(others)}
    points = [
        point
        for name, text in texts.items()
        for point in bench.check(initialised_workspace.write(f"{name}.yaml", text)).points
    ]
    assert Counter(point.task.get_path_kind(point.scenario) for point in points) == {"hardware": 7, "simulated": 1}


def test_links_and_anchors_resolve():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name} links to {name}"
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else [""]
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert anchor in anchors, f"{page.name} links to {name}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_documented_subcommands_and_options_exist(page):
    for line in re.findall(r"`speechrig ([a-z][^`]*)`", page.read_text()):
        command, words = typer.main.get_command(app), shlex.split(line)
        while words and hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        valid_options = {option for parameter in command.params for option in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= valid_options, line


def test_make_demo_passes(workspace):
    bin_directory = Path(sys.executable).parent
    result = run_shell(
        f"make demo --old-file=.venv/installed BIN={bin_directory}", ROOT, SPEECHRIG_NOTEBOOK=str(workspace.notebook)
    )
    assert (result.returncode, "3 of 3 limits met" in result.stdout) == (0, True), result.stdout + result.stderr


@pytest.mark.parametrize("page", ["separation-paper.md", "blind-separation.md"])
def test_documented_measurement_commands_run_on_one_short_scene(workspace, shared, page):
    (workspace.directory / "scenarios").symlink_to(ROOT / "scenarios")
    (workspace.directory / "PATH").symlink_to(shared / "data" / "audio")
    (workspace.directory / "LibriSpeech").symlink_to(shared / "data" / "audio" / "librispeech")
    line = read_examples(page, "sh")[0].strip()
    checked = run_shell(line.replace(" run ", " check ").replace(" --jobs 1", ""), workspace.directory)
    assert (checked.returncode, "subjects: 39" in checked.stdout) == (0, True), checked.stderr
    quick_options = (
        "repeats=1",
        "speakers.*.seconds=1.5",
        "sweep=null",
        "limits=[]",
        "metrics=[sdr]",
        "algorithms=[dcgmm]",
    )
    result = run_shell(f"{line} {shlex.join(f'--set={option}' for option in quick_options)}", workspace.directory)
    assert (result.returncode, "sdr" in result.stdout) == (0, True), result.stdout + result.stderr


def test_scenario_fragments_are_valid(initialised_workspace):
    soundfile.write(
        initialised_workspace.directory / "meeting.wav", np.random.default_rng(0).normal(0, 0.1, (32000, 10)), 16000
    )
    texts = [
        read_examples("separation.md", "yaml")[0],
        "task: silent-speech\n" + read_examples("phantom.md", "yaml")[0],
        "task: screening\nsubjects: {vowels: {people: 20}}\n" + read_examples("screening-methods.md", "yaml")[0],
    ]
    assert [len(bench.check(initialised_workspace.write("example.yaml", text)).points) for text in texts] == [1, 1, 1]


def test_measured_room_examples_run(workspace, shared):
    for path in [shared / "data/audio/surrey-brir", *(shared / "data/audio/polimi-estick-rir").rglob("*.wav")]:
        (workspace.directory / path.name).symlink_to(path)
    header = f"task: separation\nsubjects: {{corpus: {SAMPLES}, pattern: '{{subject}}/{{take}}.flac'}}\n"
    for index, text in enumerate(read_examples("acoustics.md", "yaml")):
        workspace.write(f"room-{index}.yaml", header + text)
    outcome = bench.run(
        sorted(workspace.directory.glob("room-*")),
        ["algorithms=[mixture]", "metrics=[sdr]"],
        notebook=workspace.notebook,
    )
    assert (outcome.status, [point["path_kind"] for point in outcome.tables["points"]]) == ("passed", ["measured"] * 2)


@pytest.mark.parametrize("page", ["commands.md", "voice-remote.md"])
def test_commands_task_examples_pass(initialised_workspace, page):
    initialised_workspace.write("example.yaml", read_examples(page, "yaml")[0])
    result = initialised_workspace.run_command("run", "example.yaml")
    assert (result.returncode, "accuracy" in result.stdout) == (0, True), result.stdout + result.stderr


@pytest.mark.parametrize("page", ["screening.md", "silent-speech.md"])
def test_synthetic_subject_examples_pass(workspace, page):
    workspace.write("example.yaml", read_examples(page, "yaml")[0])
    result = workspace.run_command("run", "example.yaml")
    assert (result.returncode, "accuracy" in result.stdout) == (0, True), result.stdout + result.stderr


def test_nightly_command_matches_scheduler_files_and_passes_twice(initialised_workspace):
    line = read_examples("nightly.md", "sh")[0].strip()
    for scheduler in ("speechrig-nightly.service", "github-actions.yml"):
        assert line in (initialised_workspace.directory / "nightly" / "_schedulers" / scheduler).read_text()
    quick_options = "repeats=1", "sweep=null", "algorithms=[recommended]", "limits=[]"
    for expected in ("now the baseline", " identical"):
        result = initialised_workspace.run_command(
            *shlex.split(line)[1:], *(f"--set={option}" for option in quick_options)
        )
        assert (result.returncode, expected in result.stdout) == (0, True), result.stdout + result.stderr
    assert len(list((initialised_workspace.directory / "reports").iterdir())) == 3
    assert len(initialised_workspace.run_query("SELECT DISTINCT task FROM points")) == 4
    results = [
        initialised_workspace.run_command(*shlex.split(line)[1:])
        for line in read_examples("notebook.md", "sh")[0].splitlines()
    ]
    assert "fan" in results[-1].stdout
