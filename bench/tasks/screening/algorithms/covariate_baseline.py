"""A classifier on one covariate and no audio: the baseline that a voice method must exceed."""

import numpy as np

from bench.dsp.arrays import FloatArray
from bench.tasks.screening.covariates import parse_number
from bench.tasks.screening.io_types import Study
from bench.tasks.screening.schema import CovariateSettings
from lab.errors import UserError, format_suggestion

NUMERIC_COVARIATES = ("age", "duration", "level", "noise floor")
MAX_CATEGORY_CODES = 6  # a covariate with so few distinct numbers, such as a site code, is categorical


def score_covariate(study: Study, settings: CovariateSettings) -> FloatArray:
    """Return a score from 0 to 1 for each test person, from the covariate `settings.fact` only."""
    if settings.fact not in study.covariates:
        suggestion = format_suggestion(settings.fact, study.covariates)
        raise UserError(f"fact: the audit has no covariate '{settings.fact}'; {suggestion}")
    training, tests = study.covariates[settings.fact]
    distinct_values = set(filter(None, training))
    numeric_count = sum(parse_number(value) is not None for value in distinct_values)
    is_numeric = settings.fact in NUMERIC_COVARIATES or numeric_count > max(
        len(distinct_values) / 2, min(MAX_CATEGORY_CODES, len(training) / 2)
    )
    log_odds = (_compute_numeric_log_odds if is_numeric else _compute_categorical_log_odds)(
        training, study.patients, tests
    )
    return np.asarray((1 + np.tanh(log_odds / 2)) / 2)


def _compute_numeric_log_odds(training: list[str], patients: np.ndarray, tests: list[str]) -> FloatArray:
    """Return log odds [tests] from two normal distributions of equal variance. An unknown value gives 0."""
    values, test_values = (np.array([parse_number(value) for value in part], float) for part in (training, tests))
    groups = [values[(patients == label) & ~np.isnan(values)] for label in (False, True)]
    if not all(map(len, groups)):
        return np.zeros(len(tests))
    control_mean, patient_mean = (group.mean() for group in groups)
    variance = np.mean([group.var() for group in groups])
    midpoint = (control_mean + patient_mean) / 2
    return np.asarray(np.nan_to_num((test_values - midpoint) * (patient_mean - control_mean) / (variance + 1e-9)))


def _compute_categorical_log_odds(training: list[str], patients: np.ndarray, tests: list[str]) -> FloatArray:
    """Return log odds [tests] from the smoothed frequency of each test's category in the two classes."""
    matches = np.array(tests)[:, None] == np.array(training)
    controls, cases = (matches[:, patients == label].mean(axis=1) + 1 / len(training) for label in (False, True))
    return np.asarray(np.log(cases / controls))
