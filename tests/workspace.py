"""A temporary working directory with a small scenario, in which tests use speechrig as a user does."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

import bench
import lab
from devices.backends import emulator

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
SAMPLES = ROOT / "scenarios" / "samples" / "speech"
SPEECHRIG = [sys.executable, "-P", "-m", "bench"]

SMALL = f"""\
name: small
task: separation
seed: 3
repeats: 3
subjects:
  corpus: {json.dumps(str(SAMPLES))}
  pattern: "{{subject}}/{{take}}.flac"
room: {{size: [4, 3, 2.5], rt60: 0.15}}
noise: {{kind: white, snr: 30}}
nodes:
  - {{name: south, at: [2, 0.3, 1.2], array: {{kind: line, mics: 4, spacing: 0.04}}}}
  - {{name: west, at: [0.3, 1.5, 1.2], array: {{kind: line, mics: 4, spacing: 0.04, heading: 270}}}}
speakers:
  - {{at: {{within: [[1, 1, 1.2], [3.5, 2.5, 1.2]], apart: 1}}, seconds: 1.5}}
  - {{at: {{within: [[1, 1, 1.2], [3.5, 2.5, 1.2]], apart: 1}}, seconds: 1.5}}
algorithms: [mixture, dcgmm]
metrics: [sdr, doa_error]
"""


class Workspace:
    def __init__(self, directory):
        self.directory = directory
        self.notebook = directory / "notebook"
        self.scenario = self.write("small.yaml", SMALL)

    def write(self, name, text):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def check(self, *options):
        return bench.check(self.scenario, options)

    def run(self, *options, cache=False, **run_options):
        """Run the scenario with `--set` `options`. The cache is off by default, since it makes any two runs agree."""
        return bench.run(self.scenario, options, notebook=self.notebook, cache=cache, **run_options)

    def run_command(self, *arguments):
        """Run `speechrig` with `arguments` in a subprocess, and return its `CompletedProcess`."""
        return subprocess.run([*SPEECHRIG, *arguments], cwd=self.directory, capture_output=True, text=True, timeout=300)

    def start_command(self, *arguments):
        """Start `speechrig` with `arguments` in a new session, and return its `Popen`."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([*SPEECHRIG, *arguments], cwd=self.directory, start_new_session=True, **pipes)

    def run_query(self, query, *parameters):
        with lab.Notebook(self.notebook) as notebook:
            return notebook.sql(query, parameters)

    def get_scores(self, run):
        return self.run_query("SELECT * EXCLUDE (run) FROM scores WHERE run = ? ORDER BY ALL", run)

    def count_journalled_results(self):
        """Return the number of complete result records in all journals."""
        lines = (line for path in self.notebook.glob("journals/*") for line in path.read_bytes().split(b"\n")[:-1])
        return sum(line.startswith(b'{"kind": "result"') for line in lines)


def wait_until(condition, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, f"the condition was still false after {timeout_s} s"
        time.sleep(0.02)


needs_qemu = pytest.mark.skipif(
    not (shutil.which(emulator.QEMU) and shutil.which(emulator.COMPILER)),
    reason=f"needs {emulator.QEMU} and {emulator.COMPILER}",
)
