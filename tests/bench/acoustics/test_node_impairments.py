import numpy as np
import pytest
from scipy.signal import welch

from bench.acoustics.clock_resampling import resample_to_clock
from bench.dsp.delay import estimate_delay
from bench.signal_path import simulated_room
from lab.errors import UserError
from tests.bench.signal_path.test_simulated_room import simulate_scene


@pytest.mark.parametrize(("ppm", "first"), [(50, 300.37), (-5000, -20.5), (0, 0)])
def test_resampled_tones_match_analytic_values(ppm, first):
    cycles = np.array([[0.003], [0.2], [0.47]])
    resampled = resample_to_clock(np.sin(2 * np.pi * cycles * np.arange(20_000)), ppm, first, 19_000)
    expected = np.sin(2 * np.pi * cycles * (first + np.arange(19_000) / (1 + ppm * 1e-6)))
    np.testing.assert_allclose(resampled[:, 100:], expected[:, 100:], atol=1e-4)


def test_clock_error_affects_only_its_node_and_components_sum_to_mixture(workspace):
    baseline = simulate_scene(workspace)
    received = simulate_scene(workspace, "nodes.west.clock={ppm: 200, offset: 0.05}")
    np.testing.assert_array_equal(received.mixture[:4], baseline.mixture[:4])
    np.testing.assert_allclose(received.images.sum(axis=0) + received.noise, received.mixture, atol=1e-6)
    for middle in (6000, 18000):
        window = slice(middle - 2000, middle + 2000)
        drift = estimate_delay(baseline.mixture[4, 800:][window], received.mixture[4, window]).samples
        assert drift == pytest.approx(200e-6 * middle, abs=0.3)
    assert received.noise[4, -700:].std() > 0.8 * received.noise[4].std()


def test_impairments_mute_clip_and_band_limit(workspace):
    baseline = simulate_scene(workspace)
    received = simulate_scene(workspace, "nodes.south.dead=[0, 2]", "nodes.south.clip=0.05", "nodes.west.lost=true")
    assert received.mixture.any(axis=1).tolist() == [False, True, False, True] + [False] * 4
    assert np.abs(baseline.mixture[1]).max() > 0.05
    np.testing.assert_array_equal(received.mixture[1], baseline.mixture[1].clip(-0.05, 0.05))
    np.testing.assert_array_equal(received.images[:, 0], baseline.images[:, 0])
    gains = (
        welch(simulate_scene(workspace, "nodes.west.band=[300, 3400]").noise[4], nperseg=320)[1]
        / welch(baseline.noise[4], nperseg=320)[1]
    )
    assert gains[20] == pytest.approx(1, abs=0.05)
    assert max(gains[2], gains[120]) < 0.01


def test_mixture_is_independent_of_batch_size(workspace, monkeypatch):
    options = "noise=[{kind: pink, snr: 9}, {kind: white, snr: 5, at: [3, 2, 2]}]", "nodes.*.clock.ppm=30"
    unbatched = simulate_scene(workspace, *options)
    monkeypatch.setattr(simulated_room, "MAX_BATCH_SAMPLES", 1)
    np.testing.assert_allclose(simulate_scene(workspace, *options).mixture, unbatched.mixture, atol=1e-6)


@pytest.mark.parametrize(("option", "message"), [("dead=4", "no microphone 4"), ("band=[3400, 300]", "low, high")])
def test_invalid_impairments_are_rejected(workspace, option, message):
    with pytest.raises(UserError, match=message):
        workspace.check(f"nodes.west.{option}")
