"""One run never mixes two builds, and a comparison names the file that changed."""

import shutil
import subprocess

import pytest
import soundfile

import bench
from bench.runner.run_lifecycle import Interrupted
from lab import UserError
from tests.workspace import SAMPLES

ALGORITHM = """
import ctypes, subprocess, sys, tempfile
from pathlib import Path
import bench

HERE = Path(__file__).parent

def get_gain_from_library():
    return ctypes.CDLL(str(HERE / "libouter.so")).get_gain()

def get_gain_from_program():
    return int(subprocess.check_output([HERE / "gain.sh"]))

def get_gain_from_data():
    return int((HERE / "weights.txt").read_text())

def get_gain_from_module():
    sys.path.append(str(HERE / "src"))
    import constants
    return constants.GAIN

def scale(mixture, settings):
    with tempfile.NamedTemporaryFile() as scratch:
        Path(scratch.name).read_bytes()
    return mixture.audio[:2] * get_gain_from_SOURCE()

separate = bench.Algorithm("separate", scale, cacheable=True)
"""
OPTIONS = "algorithms=['mine.py:separate']", "metrics=[sdr]", "repeats=2"
CHANGED_FILES = {"library": "libinner.so", "program": "gain.sh", "data": "weights.txt", "module": "constants.py"}


def build_dependencies(workspace, gain):
    """The user's function loads `libouter.so`, which never changes, and that loads `libinner.so`."""
    workspace.write("inner.c", f"int inner(void) {{ return {gain}; }}")
    workspace.write("outer.c", "int inner(void); int get_gain(void) { return inner(); }")
    commands = [
        "cc -shared -fPIC inner.c -o libinner.so",
        "cc -shared -fPIC outer.c -o libouter.so -L. -linner -Wl,-rpath,$ORIGIN",
    ]
    for command in commands:
        subprocess.run(command.split(), cwd=workspace.directory, check=True)
    workspace.write("gain.sh", f"#!/bin/sh\necho {gain}\n").chmod(0o755)
    workspace.write("weights.txt", str(gain))
    workspace.write("src/constants.py", f"GAIN = {gain}")


def start_and_interrupt(workspace, *options):
    def interrupt_run(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(Interrupted) as raised:
        workspace.run(*options, jobs=1, progress=interrupt_run)
    return raised.value.run


@pytest.mark.parametrize("source", CHANGED_FILES)
def test_changed_dependency_blocks_resume_and_cache_and_is_named(workspace, source):
    workspace.write("mine.py", ALGORITHM.replace("SOURCE", source))
    build_dependencies(workspace, 1)
    workspace.run(*OPTIONS, baseline="good", jobs=1)
    interrupted = start_and_interrupt(workspace, *OPTIONS)
    build_dependencies(workspace, 10)
    with pytest.raises(UserError, match=f"{CHANGED_FILES[source]} has changed since it began"):
        bench.run(resume=interrupted, notebook=workspace.notebook)
    outcome = workspace.run(*OPTIONS, baseline="good", cache=True, jobs=1)
    assert outcome.status == "regressed"
    assert [cause["what"] for cause in outcome.comparison.causes] == [
        f"algorithms.separate.loaded.{CHANGED_FILES[source]}"
    ]
    build_dependencies(workspace, 1)
    assert bench.run(resume=interrupted, notebook=workspace.notebook).status == "passed"


def test_program_rebuilt_during_a_run_fails_the_later_trials(workspace):
    workspace.write("mine.py", ALGORITHM.replace("SOURCE", "program"))
    build_dependencies(workspace, 1)

    def rebuild_program(done, total):
        if done == 1:
            program = workspace.write("new.sh", "#!/bin/sh\necho 2\n")
            program.chmod(0o755)
            program.replace(workspace.directory / "gain.sh")

    outcome = workspace.run(*OPTIONS, "repeats=6", jobs=1, progress=rebuild_program)
    assert outcome.status == "error"
    assert "gain.sh has changed since the run began" in outcome.tables["trials"][-1]["error"]


def test_other_audio_of_the_same_names_and_lengths_blocks_resume(workspace):
    shutil.copytree(SAMPLES, workspace.directory / "speech")
    interrupted = start_and_interrupt(workspace, "subjects.corpus=speech", "algorithms=[mixture]")
    for path in workspace.directory.glob("speech/*/*.flac"):
        samples, rate = soundfile.read(path)
        soundfile.write(path, samples[::-1], rate)
    with pytest.raises(UserError, match="the content of a recording"):
        bench.run(resume=interrupted, notebook=workspace.notebook)
