import numpy as np
import pyroomacoustics as pra
import pytest

from bench.acoustics.decay import measure_rt60
from bench.acoustics.shoebox import DELAY_SAMPLES
from bench.acoustics.simulated_rir import simulate_responses
from bench.scenario.geometry import compute_mic_positions, is_inside_room
from bench.scenario.scene_schema import Node, Room

L_SHAPE = {"polygon": [[0, 0], [6, 0], [6, 3], [3, 3], [3, 5], [0, 5]], "height": 2.7}
SOURCES = np.array([[1.0, 1.5, 1.3], [2.5, 0.7, 1.7]])
MICS = np.array([[1.9, 1.1, 0.9], [1.93, 1.1, 0.9], [0.5, 0.4, 2.1], [2.7, 1.6, 1.2]])


@pytest.mark.parametrize("rt60", [0.25, 0.6])
@pytest.mark.parametrize(
    "shape", [{"size": [5, 4, 2.7]}, {"size": [10, 3, 2.5]}, {"size": [25, 2, 2.5]}, {"size": [20, 15, 3]}, L_SHAPE]
)
def test_rt60_is_the_t30_of_the_responses(shape, rt60):
    responses, stored = simulate_responses(Room(**shape, rt60=rt60), SOURCES, MICS, 16000, 1)
    times = []
    for response in responses.reshape(8, -1).astype(float):
        energy = np.cumsum(response[::-1] ** 2)[::-1] / (response**2).sum()
        span = np.flatnonzero((energy < 10**-0.5) & (energy >= 10**-3.5))
        times.append(-60 / np.polyfit(span / 16000, 10 * np.log10(energy[span]), 1)[0])
    assert np.median(times) == pytest.approx(rt60, rel=0.1)
    assert stored == pytest.approx(np.median(times))


@pytest.mark.parametrize("size", [[5, 4, 2.7], [10, 3, 2.5]])
def test_pyroomacoustics_measures_the_same_rt60(size):
    responses, _ = simulate_responses(Room(size=size, rt60=0.6), SOURCES, MICS, 16000, 1)
    measured = [pra.experimental.measure_rt60(response, 16000, decay_db=30) for row in responses for response in row]
    assert measured == pytest.approx([0.6] * 8, rel=0.1)


def test_the_decay_of_a_known_exponential_is_measured():
    decaying = np.random.default_rng(0).normal(size=(4, 16000)) * 10 ** (-3 * np.arange(16000) / 16000 / 0.4)
    assert measure_rt60(decaying, 16000) == pytest.approx(0.4, rel=0.02)


@pytest.mark.parametrize("shape", [{"size": [5, 4, 2.7]}, L_SHAPE])
def test_zero_rt60_renders_only_direct_path(shape):
    responses, rt60 = simulate_responses(Room(**shape, rt60=0), SOURCES[:1], np.array([[4.43, 1.5, 1.3]]), 16000, 1)
    assert rt60 == 0
    assert responses[0, 0].argmax() == DELAY_SAMPLES + 160
    assert (responses**2).sum() == pytest.approx(1 / 3.43**2, rel=0.05)


@pytest.mark.parametrize("shape", [{"size": [5, 4, 2.7]}, L_SHAPE])
def test_higher_absorption_shortens_decay_and_seed_is_reproducible(shape):
    def render_room(materials, seed=1):
        return simulate_responses(Room(**shape, materials=materials), SOURCES, MICS, 16000, seed)

    soft = {"walls": "curtains_velvet", "floor": 0.4, "ceiling": [0.3, 0.4, 0.6, 0.7, 0.7, 0.6]}
    assert 0.1 < render_room(soft)[1] < render_room(0.1)[1] < 1.5
    np.testing.assert_array_equal(render_room(soft)[0], render_room(soft)[0])
    assert not np.array_equal(render_room(soft)[0], render_room(soft, seed=2)[0])


def test_a_ray_traced_tail_is_coherent_across_a_small_array():
    tails = simulate_responses(Room(**L_SHAPE, rt60=0.5), SOURCES, MICS, 16000, 1)[0][0, :, 2000:6000]
    low = np.fft.rfft(tails)[:, 25:250]
    correlation = np.abs(np.corrcoef(low)[0])
    assert correlation[1] > 0.9
    assert correlation[2] < 0.3


def test_is_inside_room_handles_concave_polygon():
    points = np.array([[1, 4, 1], [5, 1, 1], [4, 4, 1], [1, 1, 3], [6, 1, 1], [-1, 3, 1]], float)
    assert is_inside_room(Room(**L_SHAPE, rt60=0.3), points).tolist() == [True, True, False, False, False, False]


@pytest.mark.parametrize(
    ("array", "offsets"),
    [
        ({"kind": "line", "mics": 2, "spacing": 0.2, "heading": 90}, [[0, -0.1, 0], [0, 0.1, 0]]),
        ({"kind": "circle", "mics": 4, "radius": 1}, [[1, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0]]),
        ({"kind": "explicit", "offsets": [[1, 0, 0.5]], "heading": 180}, [[-1, 0, 0.5]]),
        (None, [[0, 0, 0]]),
    ],
)
def test_arrays_are_laid_out_as_documented(array, offsets):
    np.testing.assert_allclose(compute_mic_positions(Node(at=(2, 2, 1), array=array)) - [2, 2, 1], offsets, atol=1e-12)
