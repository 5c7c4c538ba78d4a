"""Times whole runs at a typical size and at ten times it under a memory limit, and the rejection of oversized input."""

import json
import tempfile
from pathlib import Path

from tests.benchmarks.processes import build_set_arguments, measure_fresh_run, measure_process
from tests.benchmarks.timing import Measurement
from tests.workspace import ROOT, SAMPLES, SPEECHRIG

MEMORY_LIMIT_GB = 3  # for each process
SEPARATION, COMMANDS, SCREENING, SILENT_SPEECH = (
    ROOT / "scenarios" / "nightly" / f"{task}.yaml" for task in ("separation", "commands", "screening", "silent-speech")
)
ONE_TRIAL = ["sweep=null", "repeats=1"]
TINY = [*ONE_TRIAL, "nodes=[{at: [2, 1, 1]}]", "speakers.*.seconds=1", "algorithms=[mixture]", "metrics=[si_sdr]"]
OVERSIZED_OPTIONS = [
    (SEPARATION, "repeats=100000000"),
    (SEPARATION, "sweep={seed: %s, noise.snr: %s}" % (([*range(2000)],) * 2)),
    (SEPARATION, "sweep={room.rt60: [19]}"),
    (SEPARATION, "speakers.*.seconds=100000"),
    (SEPARATION, "nodes.0.array.mics=100000"),
    (SEPARATION, "room=" + "[" * 5000 + "]" * 5000),
    (SCREENING, "subjects.vowels.people=10000000"),
    (SILENT_SPEECH, "subjects.phantom.size=[50000, 50000]"),
    (SILENT_SPEECH, "captures.size=[16000, 16000]"),
]


def run_benchmarks():
    with tempfile.TemporaryDirectory() as directory:
        for dimension, (base_size, file, options) in _list_scaling_cases(Path(directory)).items():
            small, large = (
                measure_fresh_run(
                    file, ["algorithms=[recommended]", *options(n)], memory_limit_gb=MEMORY_LIMIT_GB, repeats=repeats
                )[0]
                for n, repeats in ((base_size, 2), (10 * base_size, 1))
            )
            detail = f"{small.seconds:.3g} to {large.seconds:.3g} s; {small.memory:.2f} to {large.memory:.2f} GB"
            yield Measurement(
                f"{base_size} to {10 * base_size} {dimension}",
                large.seconds / small.seconds,
                "x",
                maximum=12,
                detail=detail,
            )
    rejections = [
        measure_process([*SPEECHRIG, "check", file, *build_set_arguments([option])], memory_limit_gb=1, statuses=(2,))
        for file, option in OVERSIZED_OPTIONS
    ]
    yield Measurement(
        "the slowest rejection, under a memory limit of 1 GB",
        max(usage.seconds for usage in rejections),
        "s",
        maximum=2,
    )


def _list_scaling_cases(directory):
    """Return, for each dimension, its typical size, a scenario file, and a function from a size to options."""
    words = SAMPLES.parent / "words"
    return {
        "trials": (200, SEPARATION, lambda n: [*TINY, f"repeats={n}"]),
        "points": (100, SEPARATION, lambda n: [*TINY, f"sweep={{seed: {[*range(n)]}}}"]),
        "recordings": (3000, SEPARATION, lambda n: [*TINY, _replicate_corpus(SAMPLES, n, directory)]),
        "seconds of a scene": (15, SEPARATION, lambda n: [*ONE_TRIAL, f"speakers.*.seconds={n}"]),
        "takes of commands": (
            720,
            COMMANDS,
            lambda n: [*ONE_TRIAL, "devices={}", _replicate_corpus(words, n, directory)],
        ),
        "people screened": (50, SCREENING, lambda n: [f"subjects.vowels.people={n}"]),
        "seconds of a vowel": (3, SCREENING, lambda n: [f"subjects.vowels.seconds={n}"]),
        "ultrasound talkers": (1, SILENT_SPEECH, lambda n: [f"subjects.phantom.subjects={n}", "folds.within=subject"]),
        "ultrasound sentences": (
            30,
            SILENT_SPEECH,
            lambda n: [f"subjects.phantom={{sentences: {n}}}", "folds={count: 5, first: 1}", "algorithms=[pca]"],
        ),
    }


def _replicate_corpus(corpus, count, directory):
    """Create a corpus of `count` symlinks that repeats the sample subjects, and return the option that selects it."""
    files = sorted(corpus.glob("*/*.flac"))
    target = directory / f"{corpus.name}{count}"
    for n in range(count):
        file = files[n % len(files)]
        (subject := target / f"{file.parent.name}{n // len(files)}").mkdir(parents=True, exist_ok=True)
        (subject / file.name).symlink_to(file)
    return f"subjects.corpus={json.dumps(str(target))}"
