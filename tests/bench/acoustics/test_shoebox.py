import numpy as np
import pyroomacoustics as pra
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.acoustics import shoebox
from tests.strategies import rngs


def render_reference_responses(size, absorption, order, sources, mics, rate):
    """Return pyroomacoustics' responses, as lists [mic][source]."""
    walls = dict(zip(["west", "east", "south", "north", "floor", "ceiling"], np.repeat(absorption, 2), strict=True))
    room = pra.ShoeBox(size, fs=rate, max_order=order, materials={k: pra.Material(float(a)) for k, a in walls.items()})
    for source in sources:
        room.add_source(source)
    room.add_microphone_array(mics.T)
    room.compute_rir()
    return room.rir


def compute_max_error_db(responses, reference_responses):
    errors = []
    for m, row in enumerate(reference_responses):
        for k, expected in enumerate(row):
            length = max(len(expected), responses.shape[2])
            a, b = (np.pad(response, (0, length - len(response))) for response in (responses[k, m], expected))
            errors.append(10 * np.log10(((a - b) ** 2).sum() / (b**2).sum()))
    return max(errors)


@settings(max_examples=25)
@given(rngs, st.integers(12, 30), st.sampled_from([8000, 16000, 48000]))
def test_responses_equal_those_of_pyroomacoustics(rng, order, rate):
    size, absorption = rng.uniform(2.5, 8, 3), rng.uniform(0.45, 0.9, 3)
    sources, mics = rng.uniform(0.05, 0.95, (2, 3)) * size, rng.uniform(0.05, 0.95, (3, 3)) * size
    responses = shoebox.render_responses(size, absorption, order, np.inf, sources, mics, rate)
    assert (
        compute_max_error_db(responses, render_reference_responses(size, absorption, order, sources, mics, rate)) < -50
    )


def test_shorter_response_is_prefix_of_longer_response():
    scene = np.array([[1.0, 1, 1]]), np.array([[3.0, 2, 1.5]]), 16000
    long, short = (
        shoebox.render_responses(np.array([5.0, 4, 3]), np.full(3, 0.4), 40, s, *scene) for s in (np.inf, 0.3)
    )
    assert short.shape[2] < long.shape[2]
    np.testing.assert_allclose(short[..., :4000], long[..., :4000], atol=2e-4)
