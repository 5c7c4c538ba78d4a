"""Training and scoring: from recordings to one vector of z-scores per person, and from that to a probability."""

import zlib
from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from bench.dsp.arrays import FloatArray, IntArray
from bench.scenario.fields import Settings
from bench.tasks.screening.algorithms.voice_ensemble.features import FAMILIES, extract_features
from bench.tasks.screening.algorithms.voice_ensemble.regression import fit_regression
from bench.tasks.screening.io_types import Arrays, Model, Person, Study, Voice
from bench.tasks.screening.phonation import pitch

FEATURE_RATE = pitch.RATE
MAX_Z_SCORE = 3  # so that one outlying feature cannot determine the score


def fit_model(name: str, study: Study, settings: Settings) -> Model:
    """Return the model trained on `study.training`. The keys of its arrays are a stored format."""
    rows, vowels, person_indices = _build_feature_table(study.training)
    # Each vowel has its own centre, so that a score does not depend on which vowels a person recorded.
    vowel_codes = np.unique(vowels)
    centres = np.array(
        [*(_compute_column_means(rows[vowels == vowel]) for vowel in vowel_codes), _compute_column_means(rows)]
    )
    arrays: Arrays = {"vowels": vowel_codes, "centres": centres}
    deviations = np.sqrt(_compute_column_means(_subtract_centres(arrays, rows, vowels) ** 2))
    arrays["spread"] = np.where(deviations > 1e-9, deviations, np.inf)
    inputs = _build_inputs(arrays, rows, vowels=vowels, person_indices=person_indices)
    weights, bias = fit_regression(inputs, study.patients, list(FAMILIES.values()))
    return Model(arrays | {"weights": weights, "bias": bias})


def score_people(name: str, arrays: Arrays, people: Sequence[Person], settings: Settings) -> FloatArray:
    """Return [people] from 0 to 1; over 0.5 means patient. An unmeasurable feature takes the training mean."""
    if not people:
        return np.empty(0)
    probabilities: FloatArray = expit(
        _build_inputs(arrays, *_build_feature_table(people)) @ arrays["weights"] + arrays["bias"]
    )
    return probabilities


def _build_feature_table(people: Sequence[Person]) -> tuple[FloatArray, IntArray, IntArray]:
    """Return the features [recordings, features], and each recording's vowel code and person index [recordings]."""
    voices = [voice for person in people for voice in person]
    vowels = np.array([zlib.crc32(voice.vowel.encode()) for voice in voices])
    person_indices = np.arange(len(people)).repeat([len(person) for person in people])
    return np.array([_get_features(voice) for voice in voices]), vowels, person_indices


def _get_features(voice: Voice) -> FloatArray:
    return voice.get_or_compute(__name__, lambda: extract_features(voice.samples, voice.rate))


def _compute_column_means(rows: FloatArray) -> FloatArray:
    """Return the mean of the finite values in each column, or NaN if it has none."""
    counts = np.isfinite(rows).sum(axis=0)
    means: FloatArray = np.nansum(rows, axis=0) / np.where(counts, counts, np.nan)
    return means


def _subtract_centres(arrays: Arrays, rows: FloatArray, vowels: IntArray) -> FloatArray:
    """Return `rows` minus their vowel's centre. A vowel not seen in training takes the last, overall centre."""
    centre_indices = np.where(np.isin(vowels, arrays["vowels"]), np.searchsorted(arrays["vowels"], vowels), -1)
    centred: FloatArray = rows - arrays["centres"][centre_indices]
    return centred


def _build_inputs(arrays: Arrays, rows: FloatArray, vowels: IntArray, person_indices: IntArray) -> FloatArray:
    """Return [people, features]: the mean of each person's clipped z-scores."""
    z_scores = np.clip(_subtract_centres(arrays, rows, vowels) / arrays["spread"], -MAX_Z_SCORE, MAX_Z_SCORE)
    people = np.split(z_scores, np.flatnonzero(np.diff(person_indices)) + 1)
    inputs: FloatArray = np.nan_to_num([*map(_compute_column_means, people)])
    return inputs
