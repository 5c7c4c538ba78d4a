"""Twenty EM iterations on the paper's scene: 4 nodes of 6 microphones, 6 s, an STFT of 1024, three classes."""

from pathlib import Path

import numpy as np
from ssspy.bss.cacgmm import CACGMM

from bench.dsp.stft import compute_stft
from bench.interfaces.task import WorkerContext
from bench.scenario.seeds import Seeds
from bench.tasks.separation.algorithms import cgmm, em_initialisation
from tests.bench.tasks.separation.reference_cgmm import compute_reference_masks
from tests.benchmarks.timing import compute_speedup, load_paper_point, time_fastest

ITERATIONS = 20


def run_benchmarks():
    point = load_paper_point()
    case = point.task.prepare_case(
        point.scenario, point.trials[0], WorkerContext(Seeds(1, point.trials[0].name), Path())
    )
    mixture = case.build_input(True, np.random.default_rng(0))
    spectra = compute_stft(mixture.audio, 1024)
    initial_masks = [em_initialisation.initialise_from_truth(mixture.truth, node, 1024) for node in mixture.nodes]

    # The target applies to NumPy's default precision. The single-precision speedup is lower, and only reported.
    for precision, dtype, min_speedup in (("double", np.complex128, 20), ("single", np.complex64, 0)):
        times = []
        for _ in range(3):  # interleaved, since a shared machine's speed drifts
            our_seconds, model = time_fastest(lambda: cgmm.fit_cgmm(spectra, initial_masks, ITERATIONS), 3)
            numpy_seconds, masks = time_fastest(
                lambda dtype=dtype: compute_reference_masks(spectra, initial_masks, ITERATIONS, dtype=dtype), 1
            )
            times.append((our_seconds, numpy_seconds))
        assert np.abs(model.masks - masks).mean() < 1e-3
        our_seconds, numpy_seconds = np.min(times, axis=0)
        yield compute_speedup(
            f"distributed EM against batched NumPy in {precision} precision",
            our_seconds,
            numpy_seconds,
            min_speedup=min_speedup,
        )

    def run_ssspy():
        method = CACGMM(n_sources=3, permutation_alignment=False, record_loss=False, rng=np.random.default_rng(0))
        return method(spectra.transpose(1, 0, 2), n_iter=ITERATIONS)

    yield compute_speedup(
        "distributed EM against ssspy's CACGMM", our_seconds, time_fastest(run_ssspy, 1)[0], min_speedup=80
    )
