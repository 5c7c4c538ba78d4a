"""HMFCWC against PyWavelets' packet tree, MFCCs against librosa, and a network's training time after its first fold."""

import time

import librosa
import numpy as np
import pywt

from bench.dsp import mel
from bench.tasks.screening.algorithms.cepstral_classifiers import features, method, networks, wavelet_packets
from bench.tasks.screening.algorithms.cepstral_classifiers.settings import FeatureSettings, WdfcnnSettings
from bench.tasks.screening.io_types import Study, Voice
from bench.tasks.screening.vowels import synthesise
from tests.benchmarks.timing import Measurement, compute_speedup, time_fastest

RATE, SECONDS = 44100, 2  # one of the paper's segments
FOLDS, PEOPLE = 4, 43


def measure_hmfcwc(samples):
    framed = mel.split_frames(
        samples, wavelet_packets.FRAME_SAMPLES, wavelet_packets.HOP_SAMPLES
    ) * wavelet_packets.WINDOW.astype(np.float32)

    def compute_packet_tree():
        root = pywt.WaveletPacket(framed, "db4", "periodization", wavelet_packets.LEVELS)
        return [node.data for node in root.get_level(wavelet_packets.LEVELS, "freq")]

    def compute_cepstra_from_tree():
        powers = np.square(compute_packet_tree()).sum(axis=2).T @ features.build_filter_bank("hmfcwc", RATE, 24)
        return mel.compute_cepstra(powers / samples.var(), 13, features.POWER_FLOOR)[:, 1:]

    our_seconds, image = time_fastest(
        lambda: features.compute_feature_image(samples, RATE, "hmfcwc", FeatureSettings()), 100
    )
    baseline_seconds, expected = time_fastest(compute_cepstra_from_tree, 20)
    assert np.abs(image - expected).mean() < 0.01
    yield compute_speedup(
        f"HMFCWC of {len(framed)} frames against the same from PyWavelets' packet tree",
        our_seconds,
        baseline_seconds,
        min_speedup=10,
    )
    yield compute_speedup(
        "all of HMFCWC against that tree alone", our_seconds, time_fastest(compute_packet_tree, 20)[0], min_speedup=0
    )


def measure_mfcc(samples):
    settings = {"n_mfcc": 13, "n_fft": 256, "hop_length": 128, "n_mels": 24, "center": False, "window": "hamming"}
    our_seconds, _ = time_fastest(lambda: features.compute_feature_image(samples, RATE, "mfcc", FeatureSettings()), 50)
    baseline_seconds, _ = time_fastest(lambda: librosa.feature.mfcc(y=samples, sr=RATE, **settings), 50)
    return compute_speedup("screening's MFCCs against librosa", our_seconds, baseline_seconds, min_speedup=2)


def measure_folds(rng):
    people = [[Voice(synthesise(rng, 8000, 3, 150, 0.01, 0.05, 0, 0.05), 8000)] for _ in range(PEOPLE + FOLDS)]
    settings = WdfcnnSettings()
    times = []
    for fold in range(FOLDS):
        training, tests = people[: PEOPLE + fold], people[PEOPLE + fold :]
        start_time = time.process_time()
        model = method.fit_model(
            "hmfcwc-wdfcnn", Study(training, np.arange(len(training)) % 2 == 1, [], 8000, rng), settings
        )
        method.score_people("hmfcwc-wdfcnn", model.arrays, tests, settings)
        times.append(time.process_time() - start_time)
    network = networks.get_traced_network(settings, settings.cepstra)
    for description, function in (("training step", network.training_step), ("forward pass", network.forward_pass)):
        traces = function.experimental_get_tracing_count()
        yield Measurement(f"W-DFCNN's {description} over {FOLDS} folds", traces, "traces", maximum=1)
    later_fold_seconds = float(np.median(times[1:]))
    yield Measurement(
        f"a later fold of {PEOPLE} people",
        later_fold_seconds,
        "CPU s",
        maximum=5,
        detail=f"the first took {times[0]:.3g} s",
    )


def run_benchmarks():
    rng = np.random.default_rng(0)
    samples = synthesise(rng, RATE, SECONDS, 150, 0.01, 0.05, 0, 0.05)
    yield from measure_hmfcwc(samples)
    yield measure_mfcc(samples)
    yield from measure_folds(rng)
