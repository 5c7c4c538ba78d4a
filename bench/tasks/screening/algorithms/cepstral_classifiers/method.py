"""Trains and applies any pair of feature and classifier, with a name such as `hmfcwc-wdfcnn`."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from bench.dsp.arrays import FloatArray
from bench.tasks.screening.algorithms.cepstral_classifiers import svm
from bench.tasks.screening.algorithms.cepstral_classifiers.segments import Segments, extract_segments
from bench.tasks.screening.algorithms.cepstral_classifiers.settings import (
    DfcnnSettings,
    FeatureSettings,
    NetworkSettings,
    SvmSettings,
    WdfcnnSettings,
)
from bench.tasks.screening.io_types import Arrays, Model, Person, Study


def fit_model(name: str, study: Study, settings: FeatureSettings) -> Model:
    """Return the model `name` trained on `study.training`. `settings` is of the classifier's class in `SETTINGS`."""
    segments = extract_segments(study.training, study.rate, feature=name.partition("-")[0], settings=settings)
    patients = study.patients[segments.person_indices]
    # The mean weight of a person is 1, whatever their recorded duration, and both classes have equal total weight.
    weights = segments.weights * len(study.patients) / 2 / np.bincount(study.patients)[patients.astype(int)]
    frame_count = max(map(len, segments.images))
    inputs = _build_inputs(segments, frame_count, settings)
    mean, scale = _compute_moments(inputs, weights)
    inputs = (inputs - mean) / scale
    if isinstance(settings, SvmSettings):
        model = svm.train_svm(inputs, patients, weights=weights, settings=settings)
    else:
        from bench.tasks.screening.algorithms.cepstral_classifiers import networks

        assert isinstance(settings, NetworkSettings)
        model = networks.train_network(inputs, patients, weights=weights, settings=settings, rng=study.rng)
    preprocessing = {"rate": np.array(study.rate), "frames": np.array(frame_count), "mean": mean, "scale": scale}
    return Model(model.arrays | preprocessing, model.curves)


def score_people(name: str, arrays: Arrays, people: Sequence[Person], settings: FeatureSettings) -> FloatArray:
    """Return [people] from 0 to 1; over 0.5 means patient. `settings` are those that the model was trained with."""
    if not people:
        return np.empty(0)
    segments = extract_segments(people, int(arrays["rate"]), feature=name.partition("-")[0], settings=settings)
    inputs = (_build_inputs(segments, int(arrays["frames"]), settings) - arrays["mean"]) / arrays["scale"]
    if isinstance(settings, SvmSettings):
        logits = svm.compute_decision_values(arrays, inputs)
    else:
        from bench.tasks.screening.algorithms.cepstral_classifiers import networks

        assert isinstance(settings, NetworkSettings)
        logits = networks.compute_logits(arrays, inputs, settings)
    scores: FloatArray = expit(np.bincount(segments.person_indices, segments.weights * logits))
    return scores


def _build_inputs(segments: Segments, frame_count: int, settings: FeatureSettings) -> FloatArray:
    return (
        segments.stack_images(frame_count)
        if isinstance(settings, DfcnnSettings | WdfcnnSettings)
        else segments.compute_statistics()
    )


def _compute_moments(inputs: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the weighted mean and standard deviation [features] of `inputs` [segments, ..., features]."""
    rows = inputs.reshape(len(inputs), -1, inputs.shape[-1])
    mean = np.average(rows.mean(axis=1), 0, weights).astype(np.float32)
    variance = np.average(np.square(rows - mean).mean(axis=1), 0, weights)
    return mean, np.where(variance > 1e-10, np.sqrt(variance), 1).astype(np.float32)
