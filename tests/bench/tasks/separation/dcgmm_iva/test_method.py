import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import soxr

import bench
from bench.interfaces.task import WorkerContext
from bench.metrics.sdr import match_by_sdr
from bench.scenario.seeds import Seeds
from bench.tasks.separation import TASK
from bench.tasks.separation.algorithms.dcgmm_iva.clocks import estimate_clocks
from bench.tasks.separation.algorithms.dcgmm_iva.method import run_dcgmm_iva
from bench.tasks.separation.algorithms.dcgmm_iva.recording import Clock, Recording
from bench.tasks.separation.algorithms.settings import BlindSettings
from tests.workspace import ROOT

PAPER_SCENARIO = ROOT / "scenarios" / "papers" / "_separation-scene.yaml"
SOURCE_POSITIONS = np.array([[1.4, 3.3, 1.5], [3.6, 1.8, 1.5], [3.2, 3.7, 1.5]])
CIRCLE = "array: {kind: circle, mics: 6, radius: 0.05}"


def build_scene(*options, talker_count=2, seconds=4):
    speakers = [{"at": position, "seconds": seconds} for position in SOURCE_POSITIONS[:talker_count].tolist()]
    point = bench.check(
        PAPER_SCENARIO, ["repeats=1", "algorithms=[recommended]", f"speakers={speakers}", *options]
    ).points[0]
    return build_mixture(point, point.trials[0])


def build_mixture(point, trial):
    case = TASK.prepare_case(point.scenario, trial, WorkerContext(Seeds(1, trial.name), ROOT))
    return case.build_input(True, np.random.default_rng(0))


def separate_blindly(mixture, audio=None, **settings):
    blind = replace(mixture, truth=None, audio=mixture.audio if audio is None else audio)
    return run_dcgmm_iva(blind, BlindSettings(**settings))


def compute_mean_sdr(mixture, audio=None, **settings):
    signals = separate_blindly(mixture, audio, **settings).signals
    return match_by_sdr(mixture.truth.images[:, 0].astype(float), signals.astype(float))[1].mean()


def apply_clock_errors(audio, nodes, clocks):
    audio = audio.copy()
    for node, clock in zip(nodes[1:], clocks, strict=True):
        resampled = soxr.resample(audio[node].T, 1, 1 + clock.drift).T
        audio[node] = np.pad(resampled, ((0, 0), (4000, 4000)))[:, 4000 - clock.offset :][:, : audio.shape[1]]
    return audio


CLOCKS = Clock(1600, 50e-6), Clock(-1600, -80e-6), Clock(700, 0)


@pytest.fixture(scope="module")
def paper_mixture():
    return build_scene()


def test_each_talker_is_separated_and_located(paper_mixture):
    separated = separate_blindly(paper_mixture)
    order, scores = match_by_sdr(paper_mixture.truth.images[:, 0].astype(float), separated.signals.astype(float))
    assert scores.min() > 17
    assert np.linalg.norm(separated.positions[order, :2] - SOURCE_POSITIONS[:2, :2], axis=1).max() < 0.3


@pytest.mark.parametrize("gain", [1e-6, 32768])
def test_output_is_invariant_to_input_gain(paper_mixture, gain):
    expected, scaled = (
        separate_blindly(paper_mixture).signals,
        separate_blindly(paper_mixture, paper_mixture.audio * gain).signals / gain,
    )
    assert np.linalg.norm(scaled - expected) < 0.02 * np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("options", "talker_count", "seconds", "min_sdr"),
    [
        ([f"nodes=[{{at: [2.5, 2.4, 1], {CIRCLE}}}]"], 2, 4, 12),
        ([f"nodes=[{{at: [2.5, 2.4, 1], {CIRCLE}}}, {{at: [1, 1, 2]}}]"], 2, 4, 12),
        (["nodes=[{at: [0.5, 0.6, 1]}, {at: [4.4, 0.7, 1.4]}, {at: [4.3, 4.5, 1]}, {at: [0.6, 4.2, 2]}]"], 2, 4, 8),
        ([], 3, 4, 11),
        (["noise.snr=5"], 1, 4, 13),
        (["rate=8000"], 2, 1, 7),
        (["rate=22050"], 2, 2, 10),
    ],
    ids=["one circle", "and a lone microphone", "lone microphones", "three", "one in noise", "a second", "an odd rate"],
)
def test_other_scenes_are_separated(options, talker_count, seconds, min_sdr):
    assert compute_mean_sdr(build_scene(*options, talker_count=talker_count, seconds=seconds)) > min_sdr


def test_clocks_are_estimated_and_shared_clock_is_identity(paper_mixture):
    nodes = tuple(np.arange(node.start, node.stop) for node in paper_mixture.nodes)

    def estimate_node_clocks(audio):
        return estimate_clocks(
            Recording(audio, paper_mixture.rate, nodes=nodes, clocks=(Clock(),) * 4, gain=1), paper_mixture.mics
        )

    assert estimate_node_clocks(paper_mixture.audio) == (Clock(),) * 4
    for estimate, clock in zip(
        estimate_node_clocks(apply_clock_errors(paper_mixture.audio, paper_mixture.nodes, CLOCKS))[1:],
        CLOCKS,
        strict=True,
    ):
        assert estimate.drift == pytest.approx(clock.drift, abs=4e-6)
        assert estimate.offset == pytest.approx(clock.offset, abs=0.015 * paper_mixture.rate)


def test_clock_correction_recovers_sdr(paper_mixture):
    audio = apply_clock_errors(paper_mixture.audio, paper_mixture.nodes, CLOCKS)
    assert compute_mean_sdr(paper_mixture, audio) > max(
        compute_mean_sdr(paper_mixture) - 2, compute_mean_sdr(paper_mixture, audio, synchronise=False) + 5
    )


@pytest.mark.parametrize(
    ("rows", "limit", "min_sdr"),
    [([0], 0, 12), ([0], 0.2, 12), ([8], 0.2, 16), (range(6, 12), 0, 16), (range(24), 0.3, 9)],
    ids=["a dead reference", "a clipping reference", "a clipping microphone", "a lost node", "all clipping"],
)
def test_faulty_microphones_retain_min_sdr(paper_mixture, rows, limit, min_sdr):
    audio, level = paper_mixture.audio.copy(), limit * np.abs(paper_mixture.audio[0]).max()
    audio[rows] = audio[rows].clip(-level, level)
    assert compute_mean_sdr(paper_mixture, audio) > min_sdr


def test_nearest_microphone_is_reference_if_first_node_is_lost(paper_mixture):
    audio = paper_mixture.audio.copy()
    audio[:6] = 0
    nearest = 6 + np.linalg.norm(paper_mixture.mics[6:] - paper_mixture.mics[0], axis=1).argmin()
    signals = separate_blindly(paper_mixture, audio).signals
    assert match_by_sdr(paper_mixture.truth.images[:, nearest].astype(float), signals.astype(float))[1].min() > 15


@pytest.mark.parametrize("samples", [3, 40, 700])
@pytest.mark.parametrize("gain", [0, 1])
def test_silent_and_short_inputs_give_finite_signals(paper_mixture, samples, gain):
    signals = separate_blindly(paper_mixture, gain * paper_mixture.audio[:, 9000 : 9000 + samples]).signals
    assert signals.shape == (2, samples)
    assert np.isfinite(signals).all()


def test_output_is_invariant_to_inserted_digital_silence(paper_mixture):
    indices = np.repeat([0, 30000, paper_mixture.audio.shape[1]], 9000)
    signals = separate_blindly(paper_mixture, np.insert(paper_mixture.audio, indices, 0, axis=1)).signals
    np.testing.assert_allclose(
        signals, np.insert(separate_blindly(paper_mixture).signals, indices, 0, axis=1), atol=1e-4
    )


def test_a_long_recording_with_turns_and_drift_has_no_swaps_and_is_not_copied():
    short = build_scene("rate=8000", "noise=null", "room.rt60=0.2")
    images = np.pad(short.truth.images, ((0, 0), (0, 0), (0, 800)))
    images[:, :, 31000:32000] *= np.linspace(1, 0, 1000)
    turns = [0] * 20 + [1] + [0] * 30 + [1] * 2 + [0] * 7
    audio = apply_clock_errors(np.hstack([images[k] for k in turns]), short.nodes, CLOCKS)
    audio += 3e-4 * np.random.default_rng(0).standard_normal(audio.shape, np.float32)
    tracemalloc.start()
    signals = separate_blindly(short, audio).signals
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < audio.nbytes
    energies = (signals.reshape(2, len(turns), -1) ** 2).sum(axis=2)
    assert energies.argmax(axis=0).tolist() in (turns, [1 - k for k in turns])
    assert (energies.max(axis=0) > 30 * energies.min(axis=0)).all()


def test_reaches_min_sdr_on_real_speech(shared):
    point = bench.check(shared / "scenarios" / "separation-paper.yaml", ["repeats=4", "seed=7"]).points[1]
    assert np.mean([compute_mean_sdr(build_mixture(point, trial)) for trial in point.trials]) > 15.5
