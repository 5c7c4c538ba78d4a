"""Measures the wall time and peak memory of whole processes."""

import subprocess
import sys
import tempfile
from dataclasses import dataclass

import lab
from tests.workspace import SPEECHRIG

# A child's peak memory starts from its parent's size, so a small parent measures it.
LAUNCHER_SCRIPT = """import os, resource, subprocess, sys, time
cores, cap, *command = sys.argv[1:]
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(cores) or None])
resource.setrlimit(resource.RLIMIT_DATA, (int(float(cap) * 1e9) or resource.RLIM_INFINITY,) * 2)
began = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
print(f"\\n{os.waitstatus_to_exitcode(status)} {time.perf_counter() - began} {usage.ru_maxrss}")"""


@dataclass(frozen=True)
class ProcessUsage:
    seconds: float
    memory: float
    """The peak resident memory of the largest process, in gigabytes."""
    output: str


def measure_process(command, stdin_text="", cores=0, memory_limit_gb=0, repeats=1, statuses=(0,), **process_options):
    """Run `command` `repeats` times, and return the fastest run's `ProcessUsage`.

    `cores` limits its CPU affinity, and `memory_limit_gb` the data that each process may map; 0 means no limit. Its
    exit status must be in `statuses`.
    """

    def run_once():
        launch = [sys.executable, "-S", "-c", LAUNCHER_SCRIPT, str(cores), str(memory_limit_gb), *command]
        result = subprocess.run(launch, input=stdin_text, capture_output=True, text=True, **process_options)
        output, _, last_line = result.stdout.rstrip().rpartition("\n")
        status, seconds, peak_kib = map(float, last_line.split())
        assert status in statuses, (command, output[-2000:], result.stderr[-2000:])
        return ProcessUsage(seconds, peak_kib * 1024 / 1e9, output)

    return min((run_once() for _ in range(repeats)), key=lambda usage: usage.seconds)


def build_set_arguments(options):
    """Return `options` as `--set` arguments, with the scenario's limits removed."""
    return [f"--set={option}" for option in (*options, "limits=[]")]


def measure_fresh_run(file, options, *flags, repeats=1, **process_options):
    """Time `speechrig run` into an empty notebook, and return the fastest repeat's usage and summary."""

    def run_once():
        with tempfile.TemporaryDirectory() as notebook:
            usage = measure_process(
                [*SPEECHRIG, "run", file, *build_set_arguments(options), *flags, f"--notebook={notebook}"],
                **process_options,
            )
            with lab.Notebook(notebook) as reader:
                return usage, reader.summary("latest")

    return min((run_once() for _ in range(repeats)), key=lambda pair: pair[0].seconds)
