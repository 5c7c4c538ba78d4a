"""Splitting recordings into segments of cepstra."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import soxr

from bench.dsp.arrays import FloatArray, IntArray
from bench.tasks.screening.algorithms.cepstral_classifiers.endpoints import find_voiced_spans
from bench.tasks.screening.algorithms.cepstral_classifiers.features import compute_feature_image
from bench.tasks.screening.algorithms.cepstral_classifiers.settings import FeatureSettings
from bench.tasks.screening.algorithms.cepstral_classifiers.wavelet_packets import FRAME_SAMPLES, HOP_SAMPLES
from bench.tasks.screening.io_types import Person, Voice


@dataclass(frozen=True)
class Segments:
    images: list[FloatArray]
    """Each [frames, cepstra]."""
    person_indices: IntArray
    """[segments]: the index of each segment's person."""
    weights: FloatArray
    """[segments]. The weights of one person sum to 1, and each of their recordings has an equal total."""

    def compute_statistics(self) -> FloatArray:
        """Return [segments, 2 x cepstra]: the mean and standard deviation over time."""
        return np.array([np.r_[image.mean(axis=0), image.std(axis=0)] for image in self.images])

    def stack_images(self, frame_count: int) -> FloatArray:
        """Return [segments, frame_count, cepstra]. A shorter segment is repeated."""
        return np.array([image[np.arange(frame_count) % len(image)] for image in self.images])


def _compute_voiced_cepstra(voice: Voice, rate: int, feature: str, settings: FeatureSettings) -> FloatArray:
    """Return [frames, cepstra] of the voiced spans, or of the whole recording if endpoint detection finds none."""

    def compute_image() -> FloatArray:
        samples = voice.samples if voice.rate == rate else soxr.resample(voice.samples, voice.rate, rate)
        spans = find_voiced_spans(samples, rate, settings.endpoints)
        # Each part is framed alone, since a frame across a boundary would contain a click.
        parts = [samples[start:end] for start, end in spans if end - start >= FRAME_SAMPLES] or [samples]
        return np.vstack([compute_feature_image(part, rate, name=feature, settings=settings) for part in parts])

    return voice.get_or_compute((feature, rate, settings.endpoints, settings.bands, settings.cepstra), compute_image)


def extract_segments(people: Sequence[Person], rate: int, feature: str, settings: FeatureSettings) -> Segments:
    """Return the segments of all recordings of `people`. Segments overlap as much as needed to cover a recording."""
    max_frames = round(settings.segment * rate / HOP_SAMPLES)
    images, person_indices, weights = [], [], []
    for person_index, person in enumerate(people):
        for voice in person:
            image = _compute_voiced_cepstra(voice, rate, feature=feature, settings=settings)
            length = min(max_frames, len(image))
            count = math.ceil(len(image) / length)
            images += [image[start : start + length] for start in np.linspace(0, len(image) - length, count, dtype=int)]
            person_indices += [person_index] * count
            weights += [1 / count / len(person)] * count
    return Segments(images, np.array(person_indices), np.array(weights))
