import io

import numpy as np
import pytest
import soxr
from sklearn.metrics import roc_auc_score

from bench.scenario.fields import Settings
from bench.tasks.screening.algorithms.voice_ensemble import method
from bench.tasks.screening.algorithms.voice_ensemble.formants import estimate_formants
from bench.tasks.screening.algorithms.voice_ensemble.regression import fit_regression
from bench.tasks.screening.io_types import Study, Voice
from bench.tasks.screening.vowels import synthesise

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def synthesise_people(seed, patients, seconds=1, vowels="a"):
    rng = np.random.default_rng(seed)

    def synthesise_voice(patient, vowel):
        perturbations = np.array([0.005, 0.03, 0.01, 0.01]) * (2.5 if patient else 1) * rng.lognormal(0, 0.2, 4)
        return Voice(synthesise(rng, 8000, seconds, rng.uniform(100, 220), *perturbations, vowel), 8000, vowel)

    return [[synthesise_voice(patient, vowel) for vowel in vowels] for patient in patients]


def train_model(people, patients):
    return method.fit_model("", Study(people, patients, [], 8000, np.random.default_rng(0)), Settings()).arrays


def score_people(arrays, people):
    return method.score_people("", arrays, people, Settings())


IMBALANCED_LABELS = np.arange(24) < 6
BALANCED_LABELS = np.arange(20) % 2 == 0


@pytest.fixture(scope="module")
def model():
    return train_model(synthesise_people(0, IMBALANCED_LABELS, vowels="ai"), IMBALANCED_LABELS)


def test_stored_model_detects_the_minority_class_in_any_trained_vowel(model):
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **model)
    file.seek(0)
    stored = dict(np.load(file))
    for vowels in ("a", "i", "aia"):
        assert (
            np.mean(
                (score_people(stored, synthesise_people(1, BALANCED_LABELS, vowels=vowels)) > 0.5) == BALANCED_LABELS
            )
            >= 0.85
        )


def test_scores_are_robust_to_rate_gain_pauses_and_other_test_people(model):
    people = synthesise_people(2, BALANCED_LABELS[:6])
    changed = [[Voice(soxr.resample(np.pad(p[0].samples, 4000) / 50, 8000, 44100), 44100, "a")] for p in people]
    assert score_people(model, changed) == pytest.approx(score_people(model, people), abs=0.1)
    assert score_people(model, people[:1]) == pytest.approx(score_people(model, people)[:1])


@pytest.mark.parametrize("seconds", [0.08, 0.5])
def test_training_works_with_two_short_recordings_per_class_and_a_silent_one(seconds):
    people = [*synthesise_people(3, BALANCED_LABELS[:4], seconds), [Voice(np.zeros(4000, np.float32), 8000)]]
    scores = score_people(train_model(people, BALANCED_LABELS[:5]), people + synthesise_people(4, [True], vowels="u"))
    assert np.isfinite(scores).all()
    assert roc_auc_score(BALANCED_LABELS[:4], scores[:4]) == 1


def test_informative_family_has_the_smallest_shrinkage():
    rng = np.random.default_rng(0)
    patients = np.arange(60) < 30
    inputs = rng.normal(size=(60, 30))
    inputs[:, :10] += 0.8 * (patients[:, None] - 0.5)
    weights, _ = fit_regression(inputs, patients, [10, 10, 10])
    ungrouped, _ = fit_regression(inputs, patients, [30])
    assert np.linalg.norm(weights[10:]) < 0.7 * np.linalg.norm(ungrouped[10:])
    assert weights[:10].sum() > ungrouped[:10].sum() > 0


def test_formants_match_the_synthesised_tract():
    voice = synthesise(np.random.default_rng(0), 8000, 0.5, 100, 0, 0, 0, 0, "a", 1.1)
    assert np.nanmedian(estimate_formants(voice), axis=0) == pytest.approx([803, 1265], 0.07)
