"""Times each task through the command line, Python and the lab at two sizes, and the other subcommands."""

import os
import tempfile
from pathlib import Path

import bench
from tests.benchmarks.processes import build_set_arguments, measure_fresh_run, measure_process
from tests.benchmarks.timing import PAPER, Measurement, compute_speedup, summarise_maximum, time_fastest
from tests.lab.app.pages import PAGES, open_page
from tests.workspace import ROOT, SHARED, SPEECHRIG

NIGHTLY = ROOT / "scenarios" / "nightly"
SMALL_SCENARIOS = {
    "separation, 2 scenes": (NIGHTLY / "separation.yaml", ["repeats=1"]),
    "commands, 3 voices in a room": (NIGHTLY / "commands.yaml", ["repeats=1", "sweep=null"]),
    "screening, 40 synthetic people": (NIGHTLY / "screening.yaml", []),
    "silent speech, 15 clips": (NIGHTLY / "silent-speech.yaml", ["subjects.phantom.syllables=5"]),
}
LARGER_SCENARIOS = {
    "separation, 24 scenes": (NIGHTLY / "separation.yaml", []),
    "commands, Arabic": (SHARED / "scenarios" / "commands-arabic.yaml", []),
    "screening, UAMS": (SHARED / "scenarios" / "screening-uams.yaml", []),
    "silent speech, 150 clips": (NIGHTLY / "silent-speech.yaml", ["subjects.phantom.syllables=50"]),
}


def run_benchmarks():
    with tempfile.TemporaryDirectory() as directory:
        for arguments in (["--help"], ["check", PAPER], ["schema"], ["init", directory], ["devices", "list"]):
            yield Measurement(
                f"speechrig {arguments[0]}",
                measure_process([*SPEECHRIG, *arguments], repeats=5).seconds,
                "s",
                maximum=1,
            )
    for name, (file, options) in (SMALL_SCENARIOS | LARGER_SCENARIOS).items():
        if file.exists():
            with tempfile.TemporaryDirectory() as directory:
                yield from _measure_task(
                    name, file, options=[*options, "algorithms=[recommended]"], directory=Path(directory)
                )

    memory = measure_fresh_run(PAPER, ["repeats=1", "algorithms=null"])[0].memory
    yield Measurement("the largest worker, with every algorithm", memory, "GB", maximum=1)
    one_job_seconds, two_job_seconds = (
        measure_fresh_run(PAPER, ["repeats=8"], f"--jobs={jobs}")[0].seconds for jobs in (1, 2)
    )
    yield compute_speedup("--jobs 2 against --jobs 1, on 24 scenes", two_job_seconds, one_job_seconds, min_speedup=1.7)


def _measure_task(name, file, options, directory):
    def time_command(*arguments, **keywords):
        return measure_process([*SPEECHRIG, *arguments], cwd=directory, **keywords).seconds

    def time_call(function, *arguments, **keywords):
        return time_fastest(lambda: function(*arguments, **keywords), 2)[0]

    scenario = [file, *build_set_arguments(options)]
    notebook = directory / "notebook"
    commands = {"check": time_command("check", *scenario, repeats=2)}
    if name in SMALL_SCENARIOS:
        commands["first run"] = time_command(
            "run", *scenario, env=os.environ | {"NUMBA_CACHE_DIR": str(directory / "kernels")}
        )
    commands["run"] = time_command("run", *scenario, "--no-cache", repeats=2)
    commands |= {"cached": time_command("run", *scenario), "rerun": time_command("rerun")}
    python = {"check": time_call(bench.check, file, options := [*options, "limits=[]"])}
    for label, cache in (("run", False), ("cached", True)):
        python[label] = time_call(bench.run, file, options, notebook=notebook, cache=cache)
    if name == "screening, UAMS":
        vowel = bench.check(file).points[0].corpus.recordings[0].path
        commands["score"] = time_command("score", "latest", vowel, repeats=2)
        python["score"] = time_call(bench.score, "latest", vowel, notebook=notebook)
    yield summarise_maximum(f"{name}, commands", commands)
    yield summarise_maximum(f"{name}, Python", python)
    for state in ("cold", "warm"):
        yield summarise_maximum(
            f"{name}, pages {state}", {p: time_fastest(lambda p=p: open_page(p, notebook), 1)[0] for p in PAGES}
        )
