"""Level, delay, polarity and clipping, and quality scores with the delay removed, for each kind of reference."""

import numpy as np
import pytest
import soundfile

from bench.acoustics.clock_resampling import resample_to_clock
from bench.interfaces.task import WorkerContext
from bench.metrics.sdr import compute_si_sdr, match_by_sdr
from bench.scenario.seeds import Seeds
from bench.tasks.separation import TASK
from tests.workspace import Workspace

RATE = 16000
GUARD_METRICS = [metric.name for metric in TASK.metrics if metric.guard]
RECORDED = "room=null", "noise=null", "speakers=null", "subjects=null", "repeats=1"
WITH_REFERENCES = "recordings={mixture: mix.wav, references: [ref0.wav, ref1.wav]}"
CASE_OPTIONS = {
    "simulated": (),
    "dry": ("reference=dry",),
    "recorded": (*RECORDED, WITH_REFERENCES),
    "recorded-dry": (*RECORDED, WITH_REFERENCES, "reference=dry"),
    "no-references": (*RECORDED, "recordings={mixture: mix.wav, talkers: 2}"),
}
CASES_WITH_REFERENCES = [name for name in CASE_OPTIONS if name != "no-references"]


def prepare_case(workspace, options):
    point = workspace.check(*options).points[0]
    return TASK.prepare_case(
        point.scenario, point.trials[0], WorkerContext(Seeds(3, point.trials[0].name), workspace.directory)
    )


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("signal-metrics"))
    scene = prepare_case(workspace, ())
    soundfile.write(workspace.directory / "mix.wav", scene.received.mixture.T, RATE, "FLOAT")
    for k, reference in enumerate(scene.references):
        soundfile.write(workspace.directory / f"ref{k}.wav", reference, RATE, "FLOAT")
    return {name: prepare_case(workspace, options) for name, options in CASE_OPTIONS.items()}


@pytest.fixture(scope="module")
def output(cases):
    """The talkers in reverse order, each with the other at -14 dB."""
    images = cases["simulated"].references
    return images[::-1] + 0.2 * images


def compute_scores(case, output, metrics=GUARD_METRICS):
    scores = case.score_output(output, metrics).scores
    return {name: np.array([score.value for score in scores if score.metric == name]) for name in metrics}


def shift_signals(signals, lag):
    return resample_to_clock(signals, 0, -lag, signals.shape[1])


def test_signal_metrics_are_defaults_and_guards(workspace):
    defaults = {metric.name for metric in workspace.check("metrics=null").points[0].metrics.listed}
    assert set(GUARD_METRICS) == {"level", "delay", "polarity", "clipping"} <= defaults


@pytest.mark.parametrize("name", CASE_OPTIONS)
def test_each_fault_changes_its_metric(cases, output, name):
    case = cases[name]
    baseline = compute_scores(case, output)
    assert [baseline[metric].tolist() for metric in ("delay", "polarity", "clipping")] == [[0, 0], [1, 1], [0, 0]]
    assert compute_scores(case, 0.1 * output)["level"] == pytest.approx(baseline["level"] - 20, abs=0.01)
    overflowing = compute_scores(case, 32768 * output)
    assert overflowing["level"] == pytest.approx(baseline["level"] + 90.31, abs=0.01)
    assert overflowing["clipping"].min() > 0.5
    assert sorted(compute_scores(case, output * [[1], [-1]])["polarity"]) == [0, 1]
    assert compute_scores(case, output.clip(-output.std(), output.std()))["clipping"].min() > 0.05
    delayed = compute_scores(case, shift_signals(output, 3200))
    assert delayed["delay"].tolist() == [200, 200]
    assert delayed["level"] == pytest.approx(baseline["level"], abs=1)


@pytest.mark.parametrize("name", CASE_OPTIONS)
def test_harmless_changes_leave_signal_metrics_unchanged(cases, output, name):
    unseparated = cases["simulated"].received.mixture[[0, 0]]
    dither = np.random.default_rng(0).triangular(-1, 0, 1, output.shape) / 32768
    for signals in (output, unseparated):
        expected = compute_scores(cases[name], signals)
        for changed in (signals + dither, signals.astype(np.float16), signals[::-1]):
            for metric, values in compute_scores(cases[name], changed).items():
                assert values == pytest.approx(expected[metric], abs=0.01 if metric == "level" else 0)


@pytest.mark.parametrize("name", ["simulated", "dry", "recorded"])
def test_level_is_the_gain_of_the_target_at_the_first_microphone(cases, output, name):
    assert compute_scores(cases[name], output * [[0.5], [1]])["level"] == pytest.approx([0, -6], abs=0.2)


@pytest.mark.parametrize("name", CASES_WITH_REFERENCES)
@pytest.mark.parametrize("lag", [160, -160, 15.5])
def test_delay_is_not_scored_as_distortion(cases, output, name, lag):
    # Against dry speech in a room, scores depend on where the reverberation is cut and on 1/32 sample of alignment.
    tolerance_db = 0.7 if name == "dry" else 0.3
    tolerances = {"sdr": tolerance_db, "si_sdr": tolerance_db, "stoi": 0.01}
    expected = compute_scores(cases[name], output, tolerances)
    delayed = compute_scores(cases[name], shift_signals(output, lag), ["delay", *tolerances])
    assert delayed["delay"] == pytest.approx(1000 * lag / RATE, abs=0.005)
    for metric, tolerance in tolerances.items():
        assert delayed[metric] == pytest.approx(expected[metric], abs=tolerance)


@pytest.mark.parametrize("name", ["simulated", "recorded", "recorded-dry"])
def test_speech_truncated_by_per_output_delay_is_not_distortion(cases, name):
    images = cases["simulated"].references
    delayed = np.vstack([shift_signals(images[1:], 8000), shift_signals(images[:1], -8000)])
    scores = compute_scores(cases[name], delayed, ["delay", "sdr", "si_sdr"])
    assert scores["delay"].tolist() == [-500, 500]
    assert min(*scores["sdr"], *scores["si_sdr"]) > 30


@pytest.mark.parametrize("lag", [0, 1600])
@pytest.mark.parametrize("muted", [slice(None, RATE), slice(-RATE, None)])
def test_muted_output_segment_is_distortion(cases, output, lag, muted):
    signals = shift_signals(output, lag)
    signals[:, muted] = 0
    scores = compute_scores(cases["simulated"], signals, ["delay", "si_sdr"])
    assert scores["delay"] == pytest.approx(1000 * lag / RATE)
    assert scores["si_sdr"].mean() < 5


def test_output_without_delay_is_scored_unaligned(cases, output):
    case = cases["simulated"]
    scores = compute_scores(case, output, ["sdr", "si_sdr"])
    assert scores["sdr"].tolist() == match_by_sdr(case.references, output)[1].tolist()
    assert scores["si_sdr"][0] == compute_si_sdr(case.references[0], output[1])


def test_silence_or_noise_without_references_loses_level(cases, output):
    baseline = compute_scores(cases["no-references"], output)["level"]
    noise = output.std() * np.random.default_rng(0).standard_normal(output.shape)
    for signals in (0 * output, noise):
        assert (compute_scores(cases["no-references"], signals)["level"] < baseline - 10).all()
