"""Times each subcommand and page on synthetic notebooks of several shapes, at a large size and at ten times it.

A page's time is the server's, without the browser's rendering.
"""

import contextlib
import io
import os
import shlex
import shutil
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import soundfile

from lab import Notebook
from lab.notebook import artefacts
from lab.notebook.journal import generate_run_id
from lab.notebook.layout import NotebookLayout
from lab.notebook.records import Result, Score
from lab.notebook.writer import RunWriter
from tests.benchmarks.processes import measure_process
from tests.benchmarks.timing import Measurement, summarise_maximum, time_fastest
from tests.lab.app.pages import PAGES, open_page
from tests.lab.regression.nights import PROVENANCE, build_point_record
from tests.workspace import SPEECHRIG

SMALL = {"runs": 2, "points": 1, "trials": 10, "people": 0, "files": False}
SHAPES = {  # the dimension that grows, its smaller size, and other differences from SMALL
    "runs": ("runs", 100, {}),
    "trials a run": ("trials", 1000, {}),
    "points a run": ("points", 30, {"trials": 4}),
    "people, pooled by AUC and EER": ("people", 1000, {"trials": 5}),
    "trials with audio and confusions": ("trials", 100, {"files": True}),
}


def run_benchmarks(shapes=SHAPES):
    yield from _summarise_timings("a small notebook", _time_operations(SMALL))
    for name, (dimension, size, overrides) in shapes.items():
        large, tenfold = (_time_operations(SMALL | overrides | {dimension: n}) for n in (size, 10 * size))
        yield from _summarise_timings(f"{size:,} {name}", large)
        yield from _summarise_timings(f"{10 * size:,} {name}", tenfold)
        growth = {
            operation: seconds / large["commands"][operation] for operation, seconds in tenfold["commands"].items()
        }
        worst = max(growth, key=growth.get)
        yield Measurement(
            f"ten times the {name}: the most that a command slows", growth[worst], "x", maximum=12, detail=worst
        )


def _summarise_timings(title, timings):
    for interface, values in timings.items():
        yield summarise_maximum(f"{title}, {interface}", values, "GB" if interface == "memory" else "s")


def _time_operations(shape):
    with tempfile.TemporaryDirectory() as name:
        cli_directory, python_directory = Path(name, "commands"), Path(name, "python")
        a, b = fill_notebook(NotebookLayout(cli_directory / "notebook"), **shape)[-2:]
        shutil.copytree(cli_directory, python_directory, copy_function=os.link)
        commands, memory = {}, {}
        for operation, arguments in _list_commands(a, b).items():
            usage = measure_process([*SPEECHRIG, *shlex.split(arguments)], cwd=cli_directory, statuses=(0, 1))
            commands[operation] = usage.seconds
            memory[operation] = usage.memory
        calls = _list_python_calls(python_directory, a, b)
        python = {"first open": time_fastest(calls.pop("first open"), 1)[0]}
        pages = {
            page: [time_fastest(lambda p=page: open_page(p, python_directory / "notebook"), 1)[0] for _ in range(2)]
            for page in PAGES
        }
        python |= {operation: time_fastest(call, 1)[0] for operation, call in calls.items()}
    cold, warm = ({page: times[n] for page, times in pages.items()} for n in (0, 1))
    return {"commands": commands, "memory": memory, "Python": python, "pages cold": cold, "pages warm": warm}


def _list_commands(a, b):
    return {
        "rebuild": "runs",
        "runs": "runs",
        "show": "show",
        "show --by": "show --by subject",
        "compare": f"compare {a} {b}",
        "trends": "trends",
        "sql": "sql 'FROM scores LIMIT 10000'",
        "note": f"note {b} text",
        "baseline": "baseline good",
        "report": f"report {b} report.html --against {a}",
        "export": f"export {b} out",
        "merge": "merge notebook --notebook merged",
        "erase": "erase s1 --yes",
        "prune": "prune --keep 1 --yes",
    }


def _list_python_calls(directory, a, b):
    def call_with_notebook(function):
        with Notebook(directory / "notebook") as notebook:
            return function(notebook)

    calls = {
        "first open": Notebook.runs,
        "runs": Notebook.runs,
        "summary": Notebook.summary,
        "compare": lambda notebook: notebook.compare(a, b),
        "trends": Notebook.trends,
        "sql": lambda notebook: notebook.sql("FROM scores LIMIT 10000"),
        "note": lambda notebook: notebook.note("text", b),
        "baseline": lambda notebook: notebook.baseline("good", b),
        "report": lambda notebook: notebook.report(b, directory / "report.html"),
        "export": lambda notebook: notebook.export(b, directory / "out"),
        "erase": lambda notebook: notebook.erase("s1", yes=True),
        "prune": lambda notebook: notebook.prune(1, yes=True),
    }
    return {operation: partial(call_with_notebook, function) for operation, function in calls.items()}


def fill_notebook(layout, runs, points, trials, people, files):
    """Write runs of three algorithms and three metrics, and return their ids, oldest first."""
    rng = np.random.default_rng(0)
    names = [generate_run_id() for _ in range(runs)]
    point_record = build_point_record((3, trials, 3))
    if people:
        point_record["metrics"] = [
            m | {"reducer": r} for m, r in zip(point_record["metrics"], ("auc", "eer", "mean"), strict=True)
        ]
    layout.create_directories()
    for name in names:
        with mock.patch("os.fsync", int), contextlib.closing(RunWriter(layout, name)) as writer:
            writer.write_start(
                PROVENANCE, {}, [point_record | {"values": {"x": n}, "label": f"x={n}"} for n in range(points)]
            )
            for point_index, trial, algorithm in np.ndindex(points, trials, 3):
                units = range(trial, people, trials) if people else [trial]
                scores = [
                    Score(
                        f"m{m}", rng.normal(unit % 2), f"u{unit}", f"s{unit if people else unit % 40}", truth=unit % 2
                    )
                    for unit in units
                    for m in range(3)
                ]
                result_artefacts = _make_artefacts(rng, f"s{trial % 40}") if files else []
                writer.write_result(
                    point_index, f"t{trial}", Result(f"a{algorithm}", "ok", None, 1, scores, result_artefacts)
                )
            writer.write_end("passed", [])
    return names


def _make_artefacts(rng, subject):
    soundfile.write(wav := io.BytesIO(), rng.normal(0, 0.1, 4000), 8000, format="WAV")
    words = list("abcdefghij")
    return [
        artefacts.retain_always(artefacts.build_audio("heard", wav.getvalue(), [subject])),
        artefacts.build_count_matrix("confusions", words, words, rng.integers(5, size=(10, 10))),
    ]
