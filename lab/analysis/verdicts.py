"""Verdicts on differences over independent units, such as people: for `compare --between`, and for times."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import stdtr

from lab.analysis.differences import Difference, compute_t_interval
from lab.analysis.evidence import get_smallest_change

FAMILYWISE_ALPHA = 0.01
"""The probability that any one of a comparison's statistics is classified as worse by chance."""


@dataclass(frozen=True)
class Verdict:
    verdict: Literal["better", "worse", "differs", "maybe worse", "same", "too few"]
    low: float | None
    high: float | None
    """The change's 95 % interval, not adjusted for the number of comparisons."""


def apply_holm(p_values: Sequence[float], family_size: int) -> set[int]:
    """Return the indices of the p-values that Holm's procedure finds significant at FAMILYWISE_ALPHA."""
    order = np.argsort(p_values, kind="stable")
    thresholds = FAMILYWISE_ALPHA / np.maximum(family_size - np.arange(len(order)), 1)
    passed = np.array(p_values, float)[order] <= thresholds
    return set(order[np.logical_and.accumulate(passed)].tolist())


def classify_differences(differences: Sequence[Difference], metrics: Sequence[Mapping[str, Any]]) -> list[Verdict]:
    """Return a verdict for each difference. Identical results do not count towards the family size."""
    pairs = list(zip(differences, metrics, strict=True))
    family_size = max(1, sum(not difference.identical for difference in differences))
    significant = apply_holm([_compute_p_value(*pair) for pair in pairs], family_size)
    return [_classify_difference(*pair, index in significant) for index, pair in enumerate(pairs)]


def _compute_p_value(difference: Difference, metric: Mapping[str, Any]) -> float:
    """Return the one-sided p-value in the direction of the change."""
    magnitude = abs(difference.b - difference.a)
    if magnitude == 0 or not math.isfinite(difference.standard_error):
        return 1
    if difference.standard_error <= 1e-9 * magnitude:
        # The rates of a few units can all move by the same step by chance.
        return 0.5**difference.unit_count if (metric["least"], metric["most"]) == (0, 1) else 0
    return float(stdtr(difference.degrees_of_freedom, -magnitude / difference.standard_error))


def _classify_difference(difference: Difference, metric: Mapping[str, Any], is_significant: bool) -> Verdict:
    change = difference.b - difference.a
    smallest_change = get_smallest_change(metric, difference.a)
    if difference.identical:
        return Verdict("same", 0, 0)
    interval = compute_t_interval(change, difference.standard_error, difference.degrees_of_freedom)
    if interval is None:
        return Verdict("too few", None, None)
    low, high = interval
    is_large_enough = abs(change) >= smallest_change
    if is_significant and is_large_enough:
        if metric["better"] == "unchanged":
            return Verdict("differs", low, high)
        return Verdict("better" if (change > 0) == (metric["better"] == "higher") else "worse", low, high)
    if -smallest_change <= low and high <= smallest_change:
        return Verdict("same", low, high)
    excludes_zero = {"higher": high < 0, "lower": low > 0}.get(metric["better"], False)
    return Verdict("maybe worse" if is_large_enough and excludes_zero else "too few", low, high)
