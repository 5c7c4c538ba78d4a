"""GMM-HMMs of 5 states, 32 Gaussians and 90 dimensions against hmmlearn, with no band; MFCCs against librosa."""

import librosa
import numpy as np

from bench.dsp import mel
from bench.tasks.silent_speech.hmm import graphs
from bench.tasks.silent_speech.hmm.bands import build_initial_band
from bench.tasks.silent_speech.hmm.emissions import compute_log_likelihoods
from bench.tasks.silent_speech.hmm.expectation import Statistics, accumulate_statistics
from bench.tasks.silent_speech.hmm.model import Example
from bench.tasks.silent_speech.hmm.training import reestimate_model
from tests.bench.tasks.silent_speech.hmmlearn_baseline import (
    build_random_model,
    build_transition_matrix,
    convert_to_hmmlearn,
)
from tests.benchmarks.timing import compute_speedup, time_fastest

STATES, GAUSSIANS, DIMS, PHONES = 5, 32, 90, 40
FRAMES, UTTERANCES = 600, 8


def sample_utterance(rng, model):
    """Return the features [FRAMES, DIMS] of an utterance sampled from the first phone's states, in order."""
    rows = np.arange(FRAMES) * STATES // FRAMES * GAUSSIANS + rng.integers(0, GAUSSIANS, FRAMES)
    return rng.normal(model.means[rows], np.sqrt(model.variances[rows])).astype(np.float32)


def build_hmmlearn_model(model, phone):
    states, matrix = build_transition_matrix(model.topology, [phone])
    matrix = matrix[:-1, :-1]
    baseline = convert_to_hmmlearn(model, states, matrix / matrix.sum(axis=1, keepdims=True), implementation="scaling")
    baseline._init = lambda *_: None  # it would run k-means, which is not part of an iteration
    return baseline


def measure_training(rng):
    model = build_random_model(rng, [STATES], GAUSSIANS, DIMS, 0.5)
    examples = [Example(sample_utterance(rng, model), np.array([0])) for _ in range(UTTERANCES)]
    graph = graphs.build_chain(model.topology, np.array([0]))
    band = build_initial_band(examples[0], model.topology.sizes, None)

    def run_iteration():
        statistics = Statistics.create_empty(model)
        for example in examples:
            accumulate_statistics(statistics, model, example.features, graph, band)
        return reestimate_model(model, statistics, np.full(DIMS, 1e-3), tied=False)

    frames = np.vstack([example.features for example in examples])
    our_seconds, fitted = time_fastest(run_iteration, 10)
    baseline_seconds, baseline = time_fastest(
        lambda: build_hmmlearn_model(model, 0).fit(frames, [FRAMES] * UTTERANCES), 2
    )
    assert np.abs(fitted.means - baseline.means_.reshape(-1, DIMS)).mean() < 1e-3
    return compute_speedup("a Baum-Welch iteration against hmmlearn", our_seconds, baseline_seconds, min_speedup=50)


def measure_scoring(rng):
    model = build_random_model(rng, [STATES] * PHONES, GAUSSIANS, DIMS, 0.5)
    frames = sample_utterance(rng, model)
    baselines = [build_hmmlearn_model(model, phone) for phone in range(PHONES)]
    our_seconds, scores = time_fastest(lambda: compute_log_likelihoods(model, frames), 10)
    baseline_seconds, expected = time_fastest(
        lambda: [baseline._compute_log_likelihood(frames) for baseline in baselines], 2
    )
    assert np.abs(scores - np.hstack(expected)).max() < 1e-2
    return compute_speedup("scoring 40 phones against hmmlearn", our_seconds, baseline_seconds, min_speedup=40)


def measure_mfcc(rng):
    signal = rng.normal(size=160000).astype(np.float32)
    our_seconds, _ = time_fastest(
        lambda: mel.compute_cepstra(
            mel.compute_band_powers(signal, np.hamming(400), 160, mel.build_mel_bank(16000, 512, 26)), 13
        ),
        20,
    )
    settings = {"n_mfcc": 13, "n_fft": 512, "win_length": 400, "hop_length": 160, "n_mels": 26, "center": False}
    baseline_seconds, _ = time_fastest(
        lambda: librosa.feature.mfcc(y=signal, sr=16000, window="hamming", htk=True, **settings), 20
    )
    return compute_speedup("MFCCs of 10 s against librosa", our_seconds, baseline_seconds, min_speedup=2)


def run_benchmarks():
    for benchmark in (measure_training, measure_scoring, measure_mfcc):
        yield benchmark(np.random.default_rng(0))
