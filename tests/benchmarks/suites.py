"""Times `speechrig run` against a reference script built from libraries, each as a whole process on one core.

The scripts receive their file lists as input, validate nothing and store nothing.
"""

import json
import sys
import tempfile
from pathlib import Path

import bench
from bench.scenario.geometry import build_array_layout
from bench.tasks.silent_speech.phantom.corpus import write_corpus
from bench.tasks.silent_speech.phantom.settings import Phantom
from tests.benchmarks.processes import measure_fresh_run, measure_process
from tests.benchmarks.timing import PAPER, compute_speedup
from tests.workspace import SHARED

SCENE_OPTIONS = ["sweep=null", "limits=[]", "metrics=[sdr, si_sdr, stoi]"]
ROOM_OPTIONS = [
    "room={size: [4, 5, 2.7], rt60: 0.3}",
    "nodes=[{at: [2, 1, 0.8]}]",
    "speakers=[{at: [2, 1.4, 1.1]}]",
    "noise.kind=white",
    "sweep={noise.snr: [30, 20, 10]}",
]
TWO_RECOGNISERS, RECOMMENDED_ONLY = "algorithms=[recommended, lpc-vq]", "algorithms=[recommended]"
FSDD, ARABIC, UAMS = (
    SHARED / f"scenarios/{name}.yaml" for name in ("commands-fsdd", "commands-arabic", "screening-uams")
)
SUITES = {
    "4 scenes, the mixture model": (
        PAPER,
        [*SCENE_OPTIONS, "repeats=4", "algorithms=[{use: cgmm-oracle, iterations: 3}]"],
    ),
    "4 scenes, AuxIVA": (PAPER, [*SCENE_OPTIONS, "repeats=4", "algorithms=[{use: auxiva, channels: [0, 12]}]"]),
    "FSDD, two recognisers": (FSDD, [TWO_RECOGNISERS]),
    "FSDD, recommended": (FSDD, [RECOMMENDED_ONLY]),
    "Arabic, two recognisers": (ARABIC, [TWO_RECOGNISERS]),
    "Arabic, recommended": (ARABIC, [RECOMMENDED_ONLY]),
    "Arabic, two recognisers in a room at three SNRs": (ARABIC, [TWO_RECOGNISERS, *ROOM_OPTIONS]),
    "UAMS, two SVMs": (UAMS, ["algorithms=[mfcc-svm, hmfcwc-svm]"]),
}
VIDEOS = {"60 videos of words": {"syllables": 20}, "80 videos of sentences": {"sentences": 80}}
VIDEO_SCENARIO = """task: silent-speech
subjects: {corpus: ., manifest: manifest.csv}
algorithms: [dct, pca, block-dct-pca]
"""


def run_benchmarks():
    for name, (file, options) in SUITES.items():
        if file.exists():
            yield _compare_with_script(name, file, options)
    for name, settings in VIDEOS.items():
        with tempfile.TemporaryDirectory() as directory:
            write_corpus(Phantom(**settings, size=(240, 320), frame_rate=60, seed=7), clips := Path(directory, "clips"))
            (clips / "suite.yaml").write_text(VIDEO_SCENARIO, encoding="utf-8")
            yield _compare_with_script(name, clips / "suite.yaml", [])


def _compare_with_script(name, file, options):
    points = bench.check(file, options).points
    task = points[0].scenario.task_name.replace("-", "_")
    script = [sys.executable, Path(__file__).parent / "reference_scripts" / f"{task}.py"]
    script_input = json.dumps(INPUT_BUILDERS[task](points), default=str)
    bench_usages, script_usages = [], []
    # Interleaved, since a shared machine's speed drifts; and repeated, since Numba compiles after an install.
    while len(bench_usages) < 3 and sum(usage.seconds for usage in script_usages) < 100:
        bench_usage, summary = measure_fresh_run(file, options, cores=1)
        bench_usages.append(bench_usage)
        script_usages.append(measure_process(script, script_input, cores=1))
    first_metric = next(m.name for m in points[0].metrics.listed if any(row["metric"] == m.name for row in summary))
    scores = " ".join(f"{row['value']:.3g}" for row in summary if row["metric"] == first_metric)
    script_scores = " ".join(f"{float(value):.3g}" for value in script_usages[0].output.split())
    times = (min(usage.seconds for usage in side) for side in (bench_usages, script_usages))
    return compute_speedup(f"{name} ({first_metric} {scores}; the script's {script_scores})", *times, min_speedup=5)


def build_separation_input(points):
    scenario, (algorithm,) = points[0].scenario, points[0].algorithms
    return {
        "algorithm": algorithm.use,
        "iterations": algorithm.settings["iterations"],
        "channels": algorithm.settings.get("channels"),
        "size": scenario.room.size,
        "rt60": scenario.room.rt60,
        "snr": scenario.noise[0].snr,
        "seconds": scenario.speakers[0].seconds,
        "microphones": build_array_layout(scenario.nodes)[0].tolist(),
        "scenes": [
            {"positions": s.seats.tolist(), "speech": [u.paths for u in s.utterances]} for s in points[0].trials
        ],
    }


def build_commands_input(points):
    scenario, trials = points[0].scenario, points[0].trials
    positions = scenario.room and {"microphone": scenario.nodes[0].at, "speaker": scenario.speakers[0].at}
    return {
        "algorithms": [entry.use for entry in scenario.algorithms],
        "rate": trials[0].rate,
        "room": positions and positions | {"size": scenario.room.size, "rt60": scenario.room.rt60},
        "snrs": [point.values.get("noise.snr") for point in points],
        "subjects": [
            {
                "enrolment": {word: [take.path for take in takes] for word, takes in trial.enrolment.items()},
                "tests": [(test.path, test.fields["label"]) for test in trial.tests],
            }
            for trial in trials
        ],
    }


def build_screening_input(points):
    return [
        {"path": p.takes[0].origin, "patient": p.patient, "covariates": p.covariates} for p in points[0].corpus.people
    ]


def build_silent_speech_input(points):
    return points[0].scenario.subjects.corpus


INPUT_BUILDERS = {
    "separation": build_separation_input,
    "commands": build_commands_input,
    "screening": build_screening_input,
    "silent_speech": build_silent_speech_input,
}
