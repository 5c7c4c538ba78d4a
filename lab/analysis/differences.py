"""The difference between two sets of scores, with its standard error from a jackknife over independent units."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lab.analysis.reducers import FloatArray, build_sample, compute_statistic, group_units, reduce_resamples

MAX_JACKKNIFE_GROUPS = 200  # more units than this are left out in groups

Scores = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Difference:
    a: float
    b: float
    standard_error: float
    """Of `b - a`. Infinite if there are too few units to estimate it."""
    degrees_of_freedom: float
    unit_count: int
    paired: bool
    identical: bool = False


def compute_t_interval(change: float, standard_error: float, degrees_of_freedom: float) -> tuple[float, float] | None:
    """Return the 95 % interval of `change`, or None if `standard_error` is not finite."""
    from scipy.special import stdtrit  # slow to import, and not needed at start-up

    if not math.isfinite(standard_error):
        return None
    half_width = standard_error * float(stdtrit(degrees_of_freedom, 0.975))
    return change - half_width, change + half_width


def compute_difference(a: Scores, b: Scores, reducer: str, may_pair: bool) -> Difference | None:
    """Return the difference of the statistics of `a` and `b`, or None if either is undefined.

    With `may_pair`, if they have units in common, it is paired and uses only those units.
    """
    a, b = ([row for row in scores if row["value"] is not None] for scores in (a, b))
    shared_units = {row["unit"] for row in a} & {row["unit"] for row in b}
    paired = may_pair and bool(shared_units)
    if paired:
        a, b = ([row for row in scores if row["unit"] in shared_units] for scores in (a, b))
    if not a or not b:
        return None
    value_a, replicates_a, unit_count_a = _run_jackknife(a, reducer)
    value_b, replicates_b, unit_count_b = _run_jackknife(b, reducer)
    if not math.isfinite(value_a + value_b):
        return None
    degrees_of_freedom: float = min(len(replicates_a), len(replicates_b)) - 1
    if paired:
        changes = replicates_b - replicates_a
        variance = _compute_jackknife_variance(changes)
        identical = value_a == value_b and not np.nan_to_num(changes).any()
    else:
        variance_a, variance_b = _compute_jackknife_variance(replicates_a), _compute_jackknife_variance(replicates_b)
        variance = variance_a + variance_b
        identical = False
        if 0 < variance < math.inf:  # the Welch-Satterthwaite equation
            denominator = variance_a**2 / (len(replicates_a) - 1) + variance_b**2 / (len(replicates_b) - 1)
            degrees_of_freedom = variance**2 / denominator
    return Difference(
        a=value_a,
        b=value_b,
        standard_error=math.sqrt(variance),
        degrees_of_freedom=degrees_of_freedom,
        unit_count=min(unit_count_a, unit_count_b),
        paired=paired,
        identical=identical,
    )


def _run_jackknife(scores: Scores, reducer: str) -> tuple[float, FloatArray, int]:
    """Return the statistic, its replicates [groups] with each group of units left out, and the number of units."""
    sample = build_sample(scores)
    group_count = min(sample.unit_count, MAX_JACKKNIFE_GROUPS)
    replicates = reduce_resamples(group_units(sample, group_count), reducer, 1 - np.eye(group_count))
    return compute_statistic(sample, reducer), replicates, sample.unit_count


def _compute_jackknife_variance(replicates: FloatArray) -> float:
    if len(replicates) < 2 or not np.isfinite(replicates).all():
        return math.inf
    return float((len(replicates) - 1) * replicates.var())
