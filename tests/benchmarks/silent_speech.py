"""Times fitted feature extraction, and the pipeline from raw frames to decoded phones."""

import numpy as np
import scipy.fft

from bench.tasks.silent_speech.algorithms import delta_features, extractors
from bench.tasks.silent_speech.algorithms.transforms import BlockTransform, build_dct_matrix, build_zigzag_order
from bench.tasks.silent_speech.clip import BLOCK_FRAMES, interpolate_rows
from bench.tasks.silent_speech.hmm.decoding import decode
from bench.tasks.silent_speech.hmm.model import Example
from bench.tasks.silent_speech.hmm.training import train_model
from bench.tasks.silent_speech.phantom.rendering import render_utterance
from bench.tasks.silent_speech.phantom.script import generate_utterances
from bench.tasks.silent_speech.phantom.settings import Phantom
from devices.ultrasound.capture import Capture
from devices.ultrasound.standard import standardise
from devices.ultrasound.view import View
from tests.benchmarks.timing import Measurement, compute_speedup, time_fastest

COEFFICIENTS_PER_BLOCK = 10


class InMemoryCapture(Capture):
    def __init__(self, capture):
        self.times = capture.times
        self.shape = capture.shape
        self.blocks = list(capture.read_frames())

    def read_frames(self):
        return iter(self.blocks)


def run_benchmarks():
    rng = np.random.default_rng(0)
    settings = Phantom(sentences=1, size=(480, 640))
    utterance = generate_utterances(settings)[0]
    raw = InMemoryCapture(render_utterance(settings, utterance))
    view = View(crop=(0, 0, 600, 480))
    frames = np.concatenate([block for _, block in standardise(raw, view)])
    transform = BlockTransform((128, 160), build_dct_matrix(16), build_dct_matrix(16), COEFFICIENTS_PER_BLOCK)
    axes = extractors.compute_principal_axes(transform.transform_frames(frames), 30)
    extractor = extractors.fuse_extractor(transform, axes)
    coefficient_indices = build_zigzag_order(16, 16)[:COEFFICIENTS_PER_BLOCK]

    def extract_with_scipy(block):
        tiles = block.astype(np.float32).reshape(-1, 8, 16, 10, 16).swapaxes(2, 3)
        spectra = scipy.fft.dctn(tiles, axes=(3, 4), norm="ortho").reshape(len(block), 80, 256)
        return spectra[:, :, coefficient_indices].reshape(len(block), -1) @ axes.T

    (our_seconds, features), (baseline_seconds, expected) = (
        time_fastest(
            lambda f=f: np.concatenate([f(frames[n : n + BLOCK_FRAMES]) for n in range(0, len(frames), BLOCK_FRAMES)]),
            7,
        )
        for f in (extractor, extract_with_scipy)
    )
    assert np.allclose(features, expected, atol=0.1)
    yield compute_speedup(
        "fitted extraction against scipy.fft.dctn and a projection", our_seconds, baseline_seconds, min_speedup=3
    )

    # Only the model's size matters here: 40 phones of 5 states and 32 Gaussians.
    phones = np.arange(40)
    examples = [Example(rng.normal(size=(1000, 90)).astype(np.float32), phones, 25 * phones) for _ in range(20)]
    model = train_model(examples, 40, 5, 32, iterations=1, frames_per_gaussian=1)
    assert len(model.weights) > 0.9 * 40 * 5 * 32
    mean, deviation = delta_features.compute_mean_and_std([features])

    def decode_capture():
        times, block_features = zip(*((t, extractor(block)) for t, block in standardise(raw, view)), strict=True)
        times = np.concatenate(times)
        resampled = interpolate_rows(np.concatenate(block_features), times, np.arange(times[0], times[-1], 0.01))
        return decode(model, delta_features.build_observations(resampled, mean, deviation))

    yield Measurement(
        "raw 480 x 640 frames to phones",
        utterance.seconds / time_fastest(decode_capture, 5)[0],
        "x real time",
        minimum=10,
    )
