"""Logistic regression with one prior variance per family of features, estimated by maximising the evidence."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bench.dsp.arrays import FloatArray

ITERATION_COUNT = 8
PRIOR_STRENGTH = 1  # a family's initial variance counts as this many well-determined weights


def fit_regression(
    inputs: FloatArray, patients: NDArray[np.bool_], family_sizes: Sequence[int]
) -> tuple[FloatArray, FloatArray]:
    """Return the weights [features] and the bias [1] of the log odds, from z-scores `inputs` [people, features].

    `family_sizes` gives the number of consecutive features in each family. Under the initial prior all families
    contribute equally to the log odds, with a total variance of 1. MacKay's update then re-estimates each family's
    variance. Unlike a hyperparameter search, it varies little between folds, so scores from different folds can be
    pooled. Both classes have equal total weight.
    """
    from sklearn.linear_model import LogisticRegression

    family = np.arange(len(family_sizes)).repeat(family_sizes)
    scales = np.sqrt(len(family_sizes) * np.array(family_sizes))[family]
    sample_weights = len(patients) / 2 / np.bincount(patients)[patients.astype(int)]
    variances = np.ones(len(family_sizes))
    for _ in range(ITERATION_COUNT):
        deviations = np.sqrt(variances)[family]
        design = inputs * (deviations / scales)
        classifier = LogisticRegression(max_iter=1000).fit(design, patients, sample_weights)
        weights = classifier.coef_[0] * deviations
        curvature = sample_weights * classifier.predict_proba(design).prod(axis=1)
        effective_counts = 1 - np.diag(np.linalg.inv((design.T * curvature) @ design + np.eye(len(family))))
        variances = (np.bincount(family, weights**2) + PRIOR_STRENGTH) / (
            np.bincount(family, effective_counts) + PRIOR_STRENGTH
        )
    return weights / scales, classifier.intercept_
