import subprocess
import sys

import numpy as np
import pytest
import soxr
from sklearn.svm import SVC

from bench.tasks.screening.algorithms.cepstral_classifiers import svm
from bench.tasks.screening.algorithms.cepstral_classifiers.method import fit_model, score_people
from bench.tasks.screening.algorithms.cepstral_classifiers.segments import extract_segments
from bench.tasks.screening.algorithms.cepstral_classifiers.settings import (
    CLASSIFIERS,
    SETTINGS,
    SvmSettings,
    WdfcnnSettings,
)
from bench.tasks.screening.io_types import Study, Voice
from bench.tasks.screening.vowels import synthesise
from tests.workspace import ROOT

PATIENTS = np.arange(70) % 2 == 1


def synthesise_voice(rng, patient, seconds=0.6):
    perturbations = (0.03, 0.1, 0, 0.3) if patient else (0.003, 0.02, 0, 0.005)
    return Voice(
        synthesise(rng, 8000, seconds, rng.uniform(110, 200), *perturbations, tract=rng.uniform(0.95, 1.05)), 8000
    )


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    return [[synthesise_voice(rng, patient)] for patient in PATIENTS]


def build_study(training, seed=0):
    return Study(training, PATIENTS[: len(training)], [], 8000, np.random.default_rng(seed))


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_each_classifier_learns_a_synthetic_difference_and_scores_from_stored_arrays(people, classifier, tmp_path):
    name, settings = f"mfcc-{classifier}", SETTINGS[classifier]()
    model = fit_model(name, build_study(people[:40]), settings)
    scores = score_people(name, model.arrays, people[40:], settings)
    assert ((scores > 0.5) == PATIENTS[40:]).mean() >= 0.85
    if classifier != "svm":
        assert model.curves["loss"][-1] < model.curves["loss"][0] / 2

    np.savez(tmp_path / "model.npz", allow_pickle=False, **model.arrays)
    smallest = fit_model(name, build_study(people[:4]), settings)
    assert ((score_people(name, smallest.arrays, people[:4], settings) > 0.5) == PATIENTS[:4]).all()
    with np.load(tmp_path / "model.npz") as saved:
        assert score_people(name, dict(saved), people[45:46], settings) == pytest.approx(scores[5:6], abs=1e-5)


def test_network_is_reset_between_folds_without_retracing(people):
    from bench.tasks.screening.algorithms.cepstral_classifiers import networks

    first, other, repeat = (
        fit_model("mfcc-wdfcnn", build_study(people[:6], seed), WdfcnnSettings()) for seed in (1, 2, 1)
    )
    assert all(np.array_equal(first.arrays[key], repeat.arrays[key]) for key in first.arrays)
    assert first.curves != other.curves
    assert networks.get_traced_network(WdfcnnSettings(), 12).training_step.experimental_get_tracing_count() == 1


def test_focal_loss_neutral_logit_and_constraint_match_their_formulas():
    from bench.tasks.screening.algorithms.cepstral_classifiers import networks

    logits = np.linspace(-2, 2, 4001)
    p = 1 / (1 + np.exp(-logits))
    expected = -(0.25 * p**2 * np.log(1 - p) + 0.75 * (1 - p) ** 2 * np.log(p)) / 2
    loss = networks.compute_focal_loss(np.float32([[0], [1]]), np.float32([[2], [2]]), WdfcnnSettings())
    assert float(loss) == pytest.approx(expected[-1], rel=1e-4)
    assert networks.compute_neutral_logit(WdfcnnSettings()) == pytest.approx(logits[expected.argmin()], abs=0.005)
    assert float(networks.compute_class_variance(np.float32([[0], [2], [9], [9]]))) == 0.5


def test_stored_svm_matches_scikit_learn():
    inputs = np.random.default_rng(0).normal(size=(70, 5))
    arrays = svm.train_svm(inputs, PATIENTS, np.ones(70), SvmSettings()).arrays
    assert np.allclose(
        svm.compute_decision_values(arrays, inputs), SVC(gamma=0.2).fit(inputs, PATIENTS).decision_function(inputs)
    )


def test_person_weight_is_independent_of_recording_count(people):
    once, repeated = (
        fit_model("mfcc-svm", build_study([people[0] * copies, *people[1:9]]), SvmSettings()) for copies in (1, 30)
    )
    assert np.allclose(
        *(score_people("mfcc-svm", model.arrays, people[40:], SvmSettings()) for model in (once, repeated)), atol=0.005
    )


def test_minority_class_is_still_predicted(people):
    training = [*people[:40:2], *people[1:9:2]]
    model = fit_model(
        "mfcc-svm", Study(training, np.arange(24) >= 20, [], 8000, np.random.default_rng(0)), SvmSettings()
    )
    assert (score_people("mfcc-svm", model.arrays, people[41::2], SvmSettings()) > 0.5).mean() > 0.7


def test_segments_cover_long_recordings_and_keep_short_ones():
    rng = np.random.default_rng(0)
    segments = extract_segments(
        [[synthesise_voice(rng, False, 5), synthesise_voice(rng, False, 0.01)]], 8000, "mfcc", SvmSettings()
    )
    assert [len(image) for image in segments.images] == [125, 125, 125, 1]
    assert segments.weights == pytest.approx([1 / 6, 1 / 6, 1 / 6, 1 / 2])


def test_recording_without_voiced_spans_is_used_whole():
    tone = Voice(np.sin(np.arange(8000) * 0.3), 8000)
    assert len(extract_segments([[tone]], 8000, "mfcc", SvmSettings(endpoints="classic")).images[0]) == 61


def test_voice_is_resampled_to_the_model_rate(people):
    arrays = fit_model("mfcc-svm", build_study(people[:40]), SvmSettings()).arrays
    upsampled = [[Voice(soxr.resample(person[0].samples, 8000, 44100), 44100)] for person in people[40:]]
    assert np.allclose(
        score_people("mfcc-svm", arrays, upsampled, SvmSettings()),
        score_people("mfcc-svm", arrays, people[40:], SvmSettings()),
        atol=0.05,
    )


def test_only_networks_import_tensorflow_and_write_nothing_to_stderr():
    program = """
import sys
import bench.tasks.screening.algorithms.cepstral_classifiers.method
assert "tensorflow" not in sys.modules
from bench.tasks.screening.algorithms.cepstral_classifiers import networks, settings
networks.compute_neutral_logit(settings.WdfcnnSettings())
"""
    process = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")
