import itertools
from pathlib import Path

import numpy as np
import pytest

import bench
from bench.interfaces.task import WorkerContext
from bench.runner.job_execution import execute_job
from bench.runner.jobs import Job
from bench.runner.task_registry import TaskHandle
from bench.scenario.seeds import Seeds
from bench.tasks.separation import TASK
from bench.tasks.separation.algorithms import doa
from bench.tasks.separation.bearings import build_apertures
from lab import UserError
from lab.notebook.records import Result

LINE = "{kind: line, mics: 5, spacing: 0.04"
CIRCLE = "{kind: circle, mics: 6, radius: 0.05}"
FOUR_LINES = f"""nodes=[{{at: [2, 0.2, 1.2], array: {LINE}}}}}, {{at: [3.8, 1.5, 1.2], array: {LINE}, heading: 90}}}},
    {{at: [2, 2.8, 1.2], array: {LINE}}}}}, {{at: [0.2, 1.5, 1.2], array: {LINE}, heading: 90}}}}]"""
SPEAKERS = ["{at: [1.2, 2.1, 1.2], seconds: 3}", "{at: [3, 1, 1.2], seconds: 3}", "{at: [2.6, 2.3, 1.2], seconds: 3}"]


def build_speakers_option(count):
    return f"speakers=[{', '.join(SPEAKERS[:count])}]"


def compute_mean_scores(point):
    """Run the trials of `point`, and return each algorithm's mean of each metric."""
    values = {}
    for trial in point.trials:
        job = Job(
            TaskHandle(point.task_code),
            0,
            point.scenario,
            trial,
            tuple(point.algorithms),
            point.metrics,
            None,
            False,
            Path(),
        )
        for result in (message for message in execute_job(job) if isinstance(message, Result)):
            assert result.status == "ok", result
            for score in result.scores:
                values.setdefault(result.algorithm, {}).setdefault(score.metric, []).append(score.value)
    return {name: {metric: np.mean(v) for metric, v in scores.items()} for name, scores in values.items()}


def score_scene(workspace, *options):
    metrics = "metrics=[sdr, doa_error, association_mismatch, bytes_per_node]"
    return compute_mean_scores(workspace.check("repeats=1", metrics, *options).points[0])


def test_every_algorithm_improves_sdr_over_mixture(workspace):
    means = score_scene(workspace, FOUR_LINES, build_speakers_option(2), "algorithms=null")
    assert list(means) == [algorithm.name for algorithm in TASK.algorithms]
    baseline = means.pop("mixture")["sdr"]
    gains = {name: scores["sdr"] - baseline for name, scores in means.items()}
    assert min(gains.values()) > 1, gains
    assert min(gains[name] for name in ("cgmm-oracle", "dcgmm-oracle", "dcgmm")) > 3
    assert means["dcgmm"]["doa_error"] < 3
    assert means["dcgmm"]["association_mismatch"] == 0
    bins = 513 * (48000 // 256 + 4)
    assert means["cgmm-oracle"]["bytes_per_node"] == bins * 5 * 8
    assert means["dcgmm-oracle"]["bytes_per_node"] == (bins + 513) * 3 * 4 * 4


@pytest.mark.parametrize(
    ("nodes", "count"),
    [
        (f"[{{at: [2, 1.5, 1.2], array: {CIRCLE}}}]", 2),
        (f"[{{at: [2, 0.2, 1.2], array: {LINE}}}}}]", 2),
        (f"[{{at: [2, 1.5, 1.2], array: {CIRCLE}}}, {{at: [2, 0.2, 1.2], array: {LINE}}}}}, {{at: [1, 1, 2]}}]", 2),
        (f"[{', '.join(f'{{at: [{xy}, 1.2], array: {CIRCLE}}}' for xy in ('0.5, 0.5', '3.6, 1.7', '1.9, 1.3'))}]", 3),
    ],
    ids=["one circle", "one line", "two arrays and a lone microphone", "three circles, three talkers"],
)
def test_dcgmm_separates_with_any_nodes(workspace, nodes, count):
    algorithms = "algorithms=[mixture, dcgmm, {use: dcgmm, name: true-doas, doa_error: 1, association: exhaustive}]"
    means = score_scene(workspace, f"nodes={nodes}", build_speakers_option(count), algorithms)
    for name in ("dcgmm", "true-doas"):
        assert means[name]["sdr"] > means["mixture"]["sdr"] + 2
        assert means[name]["doa_error"] < 8
        assert means[name]["association_mismatch"] == 0


def test_every_algorithm_runs_on_one_talker_without_noise(workspace):
    means = score_scene(workspace, build_speakers_option(1), "noise=null", "algorithms=null", "speakers.0.seconds=1")
    assert len(means) == len(TASK.algorithms)
    assert means["mixture"]["sdr"] > 90


def test_default_algorithms_are_the_compatible_ones(workspace):
    point = workspace.check("algorithms=null", "nodes=[{at: [1, 1, 2]}]").points[0]
    assert [algorithm.name for algorithm in point.algorithms] == [
        "mixture",
        "cgmm-oracle",
        "dcgmm-oracle",
        "dcgmm-iva",
        "fastmnmf2",
    ]


@pytest.fixture
def case(workspace):
    point = workspace.check().points[0]
    return TASK.prepare_case(point.scenario, point.trials[0], WorkerContext(Seeds(3, point.trials[0].name), Path()))


def test_blind_algorithm_gets_no_truth_and_cannot_corrupt_next_input(case):
    first = case.build_input(False, np.random.default_rng(0))
    assert first.truth is None
    first.audio[:] = 0
    second = case.build_input(True, np.random.default_rng(0))
    assert second.audio.any()
    np.testing.assert_allclose(second.truth.images.sum(axis=0) + second.truth.noise, second.audio, atol=1e-6)


def test_steered_power_is_the_sum_over_pairs():
    rng = np.random.default_rng(0)
    mics, grid, audio = rng.normal(0, 0.05, (5, 3)), np.arange(6.0), rng.normal(size=4000)
    audio = np.outer([1, -1, 1, 1, -1], audio)  # so that every pair has the same onsets

    def compute_power(rows):
        return doa.estimate_bearings(
            audio[rows],
            16000,
            aperture=build_apertures(mics[rows], (slice(None),))[0],
            talker_count=6,
            known_bearings=grid,
        )[1]

    pairs = sum(compute_power(list(pair)) for pair in itertools.combinations(range(5), 2))
    np.testing.assert_allclose(compute_power(slice(None)), pairs, atol=1e-4 * np.abs(pairs).max())


def test_true_doas_mark_dcgmm_as_an_oracle(workspace):
    point = workspace.check("algorithms=[dcgmm, {use: dcgmm, name: true-doas, doa_error: 0}]").points[0]
    assert [(algorithm.name, algorithm.oracle) for algorithm in point.algorithms] == [
        ("dcgmm", False),
        ("true-doas", True),
    ]


@pytest.mark.parametrize("dead", [slice(None), slice(4, 8), slice(1, 2)], ids=["all", "a node", "a microphone"])
def test_dead_microphones_give_no_nan(case, dead):
    for algorithm in TASK.algorithms[1:4]:
        mixture = case.build_input(True, np.random.default_rng(0))
        mixture.audio[dead] = mixture.truth.images[:, dead] = mixture.truth.noise[dead] = 0
        assert np.isfinite(algorithm.function(mixture, algorithm.settings()).signals).all()


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (None, "not None"),
        (np.ones((24000, 2)), r"\(2, 24000\), not float64 of shape \(24000, 2\)"),
        (np.full((2, 24000), np.nan), "NaN"),
        (np.zeros((2, 24000)), "silence"),
    ],
)
def test_invalid_output_is_rejected_with_reason(case, output, message):
    with pytest.raises(UserError, match=message):
        case.score_output(output, ["sdr"])


def test_paper_methods_reach_min_sdr_on_real_speech(shared):
    options = ["repeats=8", "seed=7", "metrics=[sdr]", "algorithms=[mixture, cgmm-oracle, dcgmm-oracle, dcgmm]"]
    means = compute_mean_scores(bench.check(shared / "scenarios" / "separation-paper.yaml", options).points[0])
    assert abs(means["mixture"]["sdr"]) < 0.5
    for name, min_sdr in {"cgmm-oracle": 8.7, "dcgmm-oracle": 8.8, "dcgmm": 2.7}.items():
        assert means[name]["sdr"] > min_sdr
