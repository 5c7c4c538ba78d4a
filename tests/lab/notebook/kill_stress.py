"""Kills processes that write to the notebook `sys.argv[1]`. Prints the id of each write that was acknowledged."""

import itertools
import os
import random
import signal
import sys
import time
from pathlib import Path

import numpy.random  # noqa: F401
import scipy.special  # noqa: F401

import lab.analysis.intervals  # noqa: F401  (imported before the fork, so that short-lived writers reach publishing)
from lab.notebook import notes, snapshot
from lab.notebook.journal import generate_run_id
from lab.notebook.layout import NotebookLayout
from lab.notebook.records import Result, Score
from lab.notebook.writer import RunWriter
from tests.lab.regression.nights import PROVENANCE, build_point_record

ROLES = ("notes", "results", "results and publishing")
KILL_COUNT = 200
WRITE_INTERVAL_S = 0.004


def write_notes(layout):
    while True:
        os.write(1, f"{notes.write_note(layout, 'x')}\n".encode())
        time.sleep(WRITE_INTERVAL_S)


def write_results(layout, publishes):
    writer = RunWriter(layout, generate_run_id())
    writer.write_start(PROVENANCE, {}, [build_point_record((1, 99, 1))])
    for index in itertools.count():
        writer.write_result(0, f"t{index}", Result("a0", "ok", seconds=1, scores=[Score("m0", index, "u")]))
        os.write(1, f"{writer.run}/t{index}\n".encode())
        if publishes and index == 3:
            snapshot.publish_database(layout, timeout_s=60)
        time.sleep(WRITE_INTERVAL_S)


def fork_writer(layout, role):
    if pid := os.fork():
        return pid
    try:
        if role == "notes":
            write_notes(layout)
        else:
            write_results(layout, publishes=role == "results and publishing")
    finally:
        os._exit(1)


def kill_writer(pid):
    os.kill(pid, signal.SIGKILL)
    assert os.waitpid(pid, 0)[1] == signal.SIGKILL


def main():
    layout = NotebookLayout(Path(sys.argv[1]))
    layout.create_directories()
    random.seed(0)
    pids = {role: fork_writer(layout, role) for role in ROLES}
    for _ in range(KILL_COUNT):
        time.sleep(random.uniform(0, 0.04))
        role = random.choice(ROLES)
        kill_writer(pids[role])
        pids[role] = fork_writer(layout, role)
    for pid in pids.values():
        kill_writer(pid)


if __name__ == "__main__":
    main()
