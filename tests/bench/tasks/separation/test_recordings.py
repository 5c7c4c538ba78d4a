import re

import numpy as np
import pytest
import soundfile
import soxr

from bench.interfaces.task import WorkerContext
from bench.scenario.seeds import Seeds
from bench.tasks.separation import TASK, rendered_case
from bench.tasks.separation.algorithms import baselines
from bench.tasks.separation.algorithms.settings import AuxivaSettings
from bench.tasks.separation.io_types import Separated
from lab.errors import UserError

RECORDED = "room=null", "noise=null", "speakers=null", "subjects=null", "repeats=1"
SCORED = "recordings={mixture: mix.wav, references: [ref0.wav, ref1.wav]}"
BLIND = "recordings={mixture: mix.wav, talkers: 2}"
POSITIONS_ALGORITHM = """\
from bench.tasks.separation import Separated

def report_positions(mixture):
    return Separated(mixture.audio[:2], positions=mixture.mics[:2])
"""
RNG = np.random.default_rng(0)


def prepare_case(workspace, *options):
    point = workspace.check(*options).points[0]
    return TASK.prepare_case(
        point.scenario, point.trials[0], WorkerContext(Seeds(3, point.trials[0].name), workspace.directory)
    )


def score_metric(case, output, metric):
    return [score.value for score in case.score_output(output, [metric]).scores if score.metric == metric]


@pytest.fixture
def scene(workspace):
    scene = prepare_case(workspace)
    soundfile.write(workspace.directory / "mix.wav", scene.received.mixture.T, 16000, "FLOAT")
    for k, reference in enumerate(scene.references):
        soundfile.write(workspace.directory / f"ref{k}.wav", reference, 16000, "FLOAT")
    return scene


def test_recorded_scene_scores_equal_rendered_scene_scores(workspace, scene):
    case = prepare_case(workspace, *RECORDED, SCORED)
    audio = case.build_input(False, RNG).audio
    np.testing.assert_array_equal(audio, scene.received.mixture)
    assert score_metric(case, audio[[0, 5]], "sdr") == score_metric(scene, audio[[0, 5]], "sdr")
    with pytest.raises(UserError, match="an oracle needs"):
        case.build_input(True, RNG)


def test_nodes_may_have_separate_files_at_any_rate(workspace, scene):
    mixture = scene.received.mixture
    soundfile.write(workspace.directory / "south.flac", mixture[:4].T, 16000, "PCM_24")
    soundfile.write(
        workspace.directory / "west.wav", soxr.resample(mixture[4:, :20000].T, 16000, 96000), 96000, "FLOAT"
    )
    audio = (
        prepare_case(workspace, *RECORDED, "recordings.mixture=[south.flac, west.wav]", "talkers=2")
        .build_input(False, RNG)
        .audio
    )
    assert (audio - mixture)[:, :20000].std() < 0.03 * mixture.std()
    assert not audio[4:, 20000:].any()


def test_dc_removal_adds_no_transient_and_preserves_silence(workspace, scene):
    def read_with_offset(offset):
        for name, audio in (("mix", scene.received.mixture.T), ("ref0", scene.references[0])):
            sound = soxr.resample(audio, 16000, 44100) + offset
            soundfile.write(workspace.directory / f"{name}.wav", sound, 44100, "FLOAT")
        case = prepare_case(workspace, *RECORDED, SCORED)
        return np.vstack([case.build_input(False, RNG).audio, case.references])

    np.testing.assert_allclose(read_with_offset(0.2), read_with_offset(0), atol=1e-3)
    soundfile.write(
        workspace.directory / "mix.wav", np.pad(scene.received.mixture.T + 0.2, ((900, 0), (0, 0))), 16000, "FLOAT"
    )
    audio = prepare_case(workspace, *RECORDED, BLIND).build_input(False, RNG).audio
    np.testing.assert_allclose(audio, np.pad(scene.received.mixture, ((0, 0), (900, 0))), atol=1e-3)


def test_faulty_channels_are_reported(workspace, scene, caplog):
    audio = scene.received.mixture.copy()
    audio[0], audio[2], audio[5] = 0, audio[1], audio[5].clip(-audio[5].std(), audio[5].std())
    soundfile.write(workspace.directory / "mix.wav", audio.T, 16000, "FLOAT")
    case = prepare_case(workspace, *RECORDED, BLIND)
    mixture = case.build_input(False, RNG)
    assert re.search(r"\[0\].* silent.*\[5\].* clip.*\[2\].* repeat", caplog.text)
    with pytest.raises(UserError, match="first microphone is silent"):
        case.score_output(mixture.audio[[0, 0]], [])
    with pytest.raises(UserError, match=r"diverged on channels \[0, "):
        baselines.run_auxiva(mixture, AuxivaSettings())


def test_low_rate_and_duration_mismatch_are_noted_and_short_file_is_rejected(workspace):
    options = *RECORDED, "recordings={mixture: [a.wav, b.wav], talkers: 2}"
    soundfile.write(workspace.directory / "a.wav", np.zeros((48000, 4)), 16000)
    soundfile.write(workspace.directory / "b.wav", np.zeros((8000, 4)), 8000)
    rate_note, duration_note = workspace.check(*options).notes[:2]
    assert "b.wav is at 8000 Hz" in rate_note and "b.wav lasts 1.0 s" in duration_note
    soundfile.write(workspace.directory / "a.wav", np.zeros((160, 4)), 16000)
    with pytest.raises(UserError, match=r"a\.wav lasts 0\.01 s"):
        workspace.check(*options)


def test_lossy_mixture_is_noted(workspace, scene):
    soundfile.write(workspace.directory / "mix.ogg", scene.received.mixture.T, 16000)
    assert any(
        "mix.ogg uses the lossy" in note for note in workspace.check(*RECORDED, BLIND.replace("wav", "ogg")).notes
    )
    assert not any("lossy" in note for note in workspace.check(*RECORDED, BLIND).notes)


def test_reference_offset_from_mixture_is_reported(workspace, scene, caplog):
    soundfile.write(workspace.directory / "ref1.wav", np.pad(scene.references[1], (320, 0)), 16000, "FLOAT")
    prepare_case(workspace, *RECORDED, SCORED, "reference=dry")
    assert not caplog.text
    case = prepare_case(workspace, *RECORDED, SCORED)
    assert re.findall(r"(ref\d.wav) is offset from the mixture by (\S+) ms", caplog.text) == [("ref1.wav", "+20.00")]
    assert score_metric(case, scene.references, "delay") == [0, 0]


def test_bearings_accept_lists_and_reject_wrong_shape(workspace, scene):
    case = prepare_case(workspace, *RECORDED, BLIND)
    assert case.score_output(Separated(scene.references, bearings=[[0, 1], [2, 3]]), []).artefacts
    with pytest.raises(UserError, match=r"bearings should be \[talkers, nodes\]"):
        case.score_output(Separated(scene.references, bearings=np.zeros(2)), [])


def test_every_trial_without_references_retains_separated_audio(workspace, scene):
    workspace.write("positions.py", POSITIONS_ALGORITHM)
    recordings = "recordings=[" + ", ".join(["{mixture: mix.wav}"] * 5) + "]"
    workspace.run(*RECORDED, recordings, "talkers=2", "algorithms=[positions.py:report_positions]")
    assert workspace.run_query("SELECT DISTINCT status FROM trials") == [{"status": "ok"}]
    retained = workspace.run_query(
        "SELECT name, count(*) FROM artefacts WHERE file IS NOT NULL AND name != 'mixture' GROUP BY 1 ORDER BY 1"
    )
    assert [list(row.values()) for row in retained] == [["positions", 5], ["talker 1", 5], ["talker 2", 5]]


def test_positions_are_scored_against_known_source_positions(workspace, scene):
    positions = scene.source_positions[::-1] + np.array([[0.3, 0.4, np.nan], [0, 0, 0.1]])
    output = Separated(scene.references[::-1], positions=positions)
    assert score_metric(scene, output, "position_error") == pytest.approx([0.1, 0.5])
    case_with_positions = prepare_case(
        workspace, *RECORDED, BLIND, f"recordings.seats={scene.source_positions.tolist()}"
    )
    assert score_metric(case_with_positions, output, "position_error") == pytest.approx([0.1, 0.5])
    assert score_metric(prepare_case(workspace, *RECORDED, BLIND), output, "position_error") == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["recordings.mixture=mix.wav"], "number of 'talkers'"),
        (["recordings={mixture: ref0.wav, talkers: 2}"], "1 channels in .*ref0.wav, and the nodes have 8"),
        (["recordings={mixture: missing.wav, talkers: 2}"], "cannot read .*missing.wav"),
        ([SCORED, "recordings.talkers=3"], "disagree"),
        ([SCORED, "algorithms=[dcgmm-oracle]"], "an oracle needs"),
        ([SCORED, "nodes.west.clock.ppm=3"], "no effect"),
        ([SCORED, "noise={kind: white, snr: 3}"], "no effect"),
        ([], "'subjects' is required"),
    ],
)
def test_invalid_recording_scenario_is_rejected(workspace, scene, options, message):
    with pytest.raises(UserError, match=message):
        workspace.check(*RECORDED, *options)


def test_oracles_are_excluded_by_default(workspace, scene):
    assert not any(
        algorithm.oracle for algorithm in workspace.check(*RECORDED, SCORED, "algorithms=null").points[0].algorithms
    )


def test_dry_reference_scores_ignore_reference_microphone_delay(workspace):
    for node in ("{at: [0.2, 0.2, 1]}", "{at: [3.8, 2.9, 2], clock: {ppm: 300, offset: -0.1}}"):
        case = prepare_case(workspace, "reference=dry", "room.rt60=0", f"nodes=[{node}]", "algorithms=[mixture]")
        images = case.received.images[:, 0]
        leaky = (images / images.std(axis=1, keepdims=True)).T @ [[0.1, 1], [1, 0.1]]
        assert score_metric(case, leaky.T, "sdr") == pytest.approx([20, 20], abs=0.5)
        assert score_metric(case, leaky.T, "si_sdr") == pytest.approx([20, 20], abs=0.7)


def test_large_scene_is_not_copied_and_renders_images_on_demand(workspace, scene, monkeypatch):
    monkeypatch.setattr(rendered_case, "MAX_COPIED_SAMPLES", 0)
    case = prepare_case(workspace)
    assert case.received.images.shape[:2] == (2, 1)
    mixture = case.build_input(True, RNG)
    assert np.shares_memory(mixture.audio, case.received.mixture)
    assert not mixture.audio.flags.writeable
    np.testing.assert_array_equal(mixture.audio, scene.received.mixture)
    np.testing.assert_array_equal(mixture.truth.images, scene.received.images)
