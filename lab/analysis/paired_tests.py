"""One-sided tests of a loss between paired scores. Values are oriented so that higher is better.

Every test takes `reference` [items] and `candidate` [attempts, items], with NaN where an attempt has no value.
"""

import math

import numpy as np
from scipy.special import betainc, ndtr, stdtr

from lab.analysis.reducers import FloatArray

MAX_EXACT_RANGE = 2000
"""Above this range of the test statistic, the permutation distribution is taken as normal."""


def compute_t_test(reference: FloatArray, candidate: FloatArray) -> float:
    """Return the p-value of a paired t test between `reference` and the mean of the attempts."""
    changes = np.nanmean(candidate, axis=0) - reference
    if len(changes) < 2:
        return 1.0
    return compute_t_probability(float(changes.mean()), compute_standard_error(changes), len(changes) - 1)


def compute_standard_error(changes: FloatArray) -> float:
    """Return the standard error of the mean of `changes` [items], or infinity for one item."""
    return float(changes.std(ddof=1) / math.sqrt(len(changes))) if len(changes) > 1 else math.inf


def compute_t_probability(change: float, standard_error: float, degrees_of_freedom: float) -> float:
    """Return the probability of a change at or below `change` if the true change is zero."""
    if change == 0 or not math.isfinite(standard_error):
        return 1.0
    if standard_error <= 1e-9 * abs(change):
        return float(change > 0)
    return float(stdtr(degrees_of_freedom, change / standard_error))


def compute_permutation_test(reference: FloatArray, candidate: FloatArray) -> float:
    """Return the p-value of the reference's total, if it were any one of each item's integer values.

    For one attempt at binary scores, this is McNemar's exact test.
    """
    values = np.vstack([reference, candidate])
    values = np.round(values - np.nanmin(values, axis=0))
    values = values[:, np.nanmax(values, axis=0) > 0]
    observed = int(values[0].sum())
    if np.nanmax(values, axis=0, initial=0).sum() > MAX_EXACT_RANGE:
        deviation = math.sqrt(np.nanvar(values, axis=0).sum())
        return float(ndtr((np.nanmean(values, axis=0).sum() - observed + 0.5) / deviation))
    distribution = np.ones(1)
    for column in values.T:
        counts = np.bincount(column[np.isfinite(column)].astype(int))
        distribution = np.convolve(distribution, counts / counts.sum())
    return min(1.0, float(distribution[observed:].sum()))


def compute_event_test(reference: FloatArray, candidate: FloatArray) -> float:
    """Return the p-value that the candidate's Poisson rate is higher. Values are negated event counts."""
    reference_events = -float(reference.sum())
    candidate_events = -float(np.nansum(candidate))
    if candidate_events <= 0:
        return 1.0
    exposure = np.isfinite(candidate).sum() / len(reference)
    return float(betainc(candidate_events, reference_events + 1, exposure / (exposure + 1)))


def compute_repeatability_test(reference: FloatArray, candidate: FloatArray) -> float:
    """Return the p-value that `reference` is one more attempt, given the scatter between the attempts."""
    attempt_counts = np.isfinite(candidate).sum(axis=0)
    retested = attempt_counts > 1
    if not retested.any():
        return 1.0
    reference = reference[retested]
    candidate = candidate[:, retested]
    attempt_counts = attempt_counts[retested]
    variances = np.nanvar(candidate, axis=0, ddof=1) * (1 + 1 / attempt_counts)
    change = float((np.nanmean(candidate, axis=0) - reference).sum())
    # Satterthwaite's approximation, since a few items may hold all of the scatter.
    degrees_of_freedom = variances.sum() ** 2 / max((variances**2 / (attempt_counts - 1)).sum(), 1e-300)
    return compute_t_probability(change, math.sqrt(variances.sum()), float(degrees_of_freedom))
