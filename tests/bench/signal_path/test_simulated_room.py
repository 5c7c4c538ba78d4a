import os

import numpy as np
import pytest
import soundfile
from scipy.signal import coherence, welch

from bench.acoustics.noise import draw_noise
from bench.scenario.scene_schema import Noise
from bench.scenario.seeds import Seeds
from bench.signal_path.simulated_room import SimulatedRoom
from lab.errors import UserError


def simulate_scene(workspace, *options):
    point = workspace.check(*options).points[0]
    trial = point.trials[0]
    speech = [utterance.read(16000) for utterance in trial.utterances]
    return SimulatedRoom(point.scenario, point.scenario.room, 16000, trial.seats, Seeds(3, trial.name)).transmit_speech(
        speech
    )


def compute_energy_ratio_db(a, b):
    return 10 * np.log10((a**2).sum() / (b**2).sum())


@pytest.mark.parametrize(
    "noise",
    ["white", "pink", "diffuse", "pink, at: [3, 2, 2]", "file, path: hum.wav", "file, path: hum.wav, at: [3, 2, 2]"],
)
def test_snr_is_all_speech_against_the_noise_at_the_first_microphone(workspace, noise):
    soundfile.write(workspace.directory / "hum.wav", np.random.default_rng(0).normal(0, 0.1, (9000, 2)), 22050)
    received = simulate_scene(workspace, f"noise={{kind: {noise}, snr: 7}}")
    assert compute_energy_ratio_db(received.images[:, 0].sum(axis=0), received.noise[0]) == pytest.approx(7, abs=0.01)
    assert abs(compute_energy_ratio_db(received.noise[0, :4000], received.noise[0, -4000:])) < 2


def test_talkers_follow_level_and_start_settings(workspace):
    speakers = "speakers=[{at: [1, 1, 1], seconds: 2}, {at: [3, 1, 1], seconds: 2, level: -6, start: 0.5}]"
    images = simulate_scene(
        workspace, "room.rt60=0", "nodes=[{at: [2, 1, 1]}]", "algorithms=[mixture]", speakers
    ).images
    assert images.shape == (2, 1, 40000)
    assert not images[1, 0, :8000].any()
    assert compute_energy_ratio_db(images[1], images[0]) == pytest.approx(-6, abs=0.2)


def test_pink_noise_falls_three_decibels_an_octave():
    noise = draw_noise(Noise(kind="pink", snr=0), np.zeros((1, 3)), 400_000, 16000, np.random.default_rng(0))
    power = welch(noise[0], 16000, nperseg=160)[1]
    assert 10 * np.log10(power[5] / power[40]) == pytest.approx(9, abs=0.5)


def test_diffuse_noise_has_the_coherence_of_an_isotropic_field():
    mics = np.array([[0, 0, 0], [0.1, 0, 0]])
    noise = draw_noise(Noise(kind="diffuse", snr=0), mics, 400_000, 16000, np.random.default_rng(0))
    frequencies, measured = coherence(*noise, 16000)
    np.testing.assert_allclose(measured[1:], np.sinc(2 * frequencies[1:] * 0.1 / 343) ** 2, atol=0.04)


def test_every_point_has_same_talkers_and_positions(workspace):
    first, second = workspace.check(
        "repeats=30", "sweep=[{room.rt60: 0.2}, {room.size: [6, 6, 3], repeats: 30}]"
    ).points
    assert [trial.utterances for trial in first.trials] == [trial.utterances for trial in second.trials]
    positions = np.array([trial.seats for trial in first.trials])
    np.testing.assert_array_equal(positions, [trial.seats for trial in second.trials])
    assert np.linalg.norm(positions[:, 0] - positions[:, 1], axis=1).min() >= 1
    assert len(np.unique(positions[:, 0, 0])) == 30
    assert all(a.subject != b.subject for a, b in (trial.utterances for trial in first.trials))


def test_two_talkers_never_share_a_position(workspace):
    trials = workspace.check("repeats=20", "speakers.*.at={one_of: [[1, 1, 1], [2, 2, 1]]}").points[0].trials
    assert {tuple(trial.seats[:, 0]) for trial in trials} == {(1, 2), (2, 1)}


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("room={size: [400, 300, 250], materials: 0.3}", "holds 30,000,000 cubic metres.* lengths are in metres"),
        ("room={polygon: [[0, 0], [0.4, 0], [0, 0.3]], height: 0.25, rt60: 0.2}", "holds 0.015 cubic metres"),
        ("noise={kind: file, path: long.wav, snr: 0}", "lasts 3601 s; the maximum is 3600 s"),
    ],
)
def test_oversized_room_or_noise_file_is_rejected(workspace, option, message):
    soundfile.write(workspace.directory / "long.wav", np.zeros(36010), 10)
    with pytest.raises(UserError, match=message):
        workspace.check(option)


def test_a_noise_file_loops_and_is_read_again_when_it_changes(tmp_path):
    for mtime, level in enumerate([0.25, 0.5]):
        soundfile.write(path := tmp_path / "hum.wav", [level, 0, 0], 16000)
        os.utime(path, (mtime, mtime))
        noise = draw_noise(Noise(kind="file", path=path, snr=0), np.zeros((1, 3)), 9, 16000, np.random.default_rng(0))
        assert noise.reshape(3, 3).sum(axis=0).max() == 3 * level
