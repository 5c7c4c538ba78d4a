"""The blind method on the paper's scene, against FastMNMF2; and how its time grows with a recording's length."""

import tracemalloc
from dataclasses import replace

import numpy as np

from bench.interfaces.task import WorkerContext
from bench.scenario.seeds import Seeds
from bench.tasks.separation.algorithms.baselines import run_fastmnmf2
from bench.tasks.separation.algorithms.dcgmm_iva.method import run_dcgmm_iva
from bench.tasks.separation.algorithms.settings import BlindSettings, FastmnmfSettings
from tests.benchmarks.timing import Measurement, compute_speedup, load_paper_point, time_fastest
from tests.workspace import ROOT


def run_benchmarks():
    point = load_paper_point()
    case = point.task.prepare_case(point.scenario, point.trials[0], WorkerContext(Seeds(1, point.trials[0].name), ROOT))
    mixture = case.build_input(False, np.random.default_rng(0))

    def time_dcgmm_iva(algorithm_input, repeats):
        return time_fastest(lambda: run_dcgmm_iva(algorithm_input, BlindSettings()), repeats)[0]

    # Interleaved, since a shared machine's speed drifts.
    times = [
        (time_dcgmm_iva(mixture, 3), time_fastest(lambda: run_fastmnmf2(mixture, FastmnmfSettings()), 1)[0])
        for _ in range(2)
    ]
    yield compute_speedup("dcgmm-iva against pyroomacoustics' FastMNMF2", *np.min(times, axis=0), min_speedup=10)

    long_mixture = replace(mixture, audio=np.tile(mixture.audio, 100))
    half_seconds, full_seconds = (
        time_dcgmm_iva(replace(long_mixture, audio=long_mixture.audio[:, : long_mixture.audio.shape[1] // 2]), 1),
        time_dcgmm_iva(long_mixture, 1),
    )
    yield Measurement(
        "dcgmm-iva on ten minutes against five",
        full_seconds / half_seconds,
        "x",
        maximum=2.3,
        detail=f"{full_seconds:.3g} s",
    )
    tracemalloc.start()
    time_dcgmm_iva(long_mixture, 1)
    peak = tracemalloc.get_traced_memory()[1] + long_mixture.audio.nbytes
    tracemalloc.stop()
    yield Measurement(
        "dcgmm-iva's arrays for ten minutes of 24 channels, with its input", peak / 1e9, "GB", maximum=1.5
    )
