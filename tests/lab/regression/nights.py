"""Synthetic runs, written as the runner writes them."""

import contextlib

import numpy as np

from lab.notebook.journal import generate_run_id
from lab.notebook.records import Metric, Result, Score
from lab.notebook.writer import RunWriter

METRIC = Metric("m", "dB", "higher", 0.2).to_record()
PROVENANCE = {
    "version": "0",
    "code": "c",
    "libraries": {},
    "git_commit": None,
    "host": "h",
    "platform": "p",
    "command": "",
}


def build_point_record(shape, seed=1, scenario="suite"):
    algorithms, trials, metrics = shape
    return {
        "scenario": scenario,
        "values": {},
        "swept": {},
        "label": "",
        "task": "t",
        "path_kind": "simulated",
        "synthetic": True,
        "caution": "",
        "settings": {"seed": seed},
        "corpus": "x",
        "algorithms": [
            {"name": f"a{n}", "use": "u", "code": None, "settings": {}, "oracle": False} for n in range(algorithms)
        ],
        "metrics": [METRIC | {"name": f"m{n}"} for n in range(metrics)],
        "trials": trials,
    }


def write_night(layout, values, seed=1, scenario="suite"):
    """`values` are [algorithms, trials, metrics]. A trial with NaN fails."""
    layout.create_directories()
    with contextlib.closing(RunWriter(layout, generate_run_id())) as writer:
        writer.write_start(PROVENANCE, {}, [build_point_record(values.shape, seed, scenario)])
        for a, t in np.ndindex(values.shape[:2]):
            scores = [Score(f"m{m}", value, f"t{t}", f"s{t % 40}") for m, value in enumerate(values[a, t].tolist())]
            failed = np.isnan(values[a, t]).any()
            writer.write_result(
                0, f"t{t}", Result(f"a{a}", "error", "boom") if failed else Result(f"a{a}", "ok", None, 1, scores)
            )
        writer.write_end("passed", [])
    return writer.run
