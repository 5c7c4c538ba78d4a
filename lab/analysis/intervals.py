"""A pooled statistic and its 95 % interval, from a bootstrap over independent units."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from statistics import NormalDist
from typing import Any

import numpy as np

from lab.analysis.reducers import FloatArray, build_sample, compute_statistic, group_units, reduce_resamples

RESAMPLE_COUNT = 2000
MAX_BOOTSTRAP_GROUPS = 1000  # more units than this are resampled in groups


@dataclass(frozen=True)
class Estimate:
    unit_count: int
    value: float | None
    low: float | None
    high: float | None

    def to_record(self) -> dict[str, Any]:
        """Return the columns `n`, `value`, `low` and `high` of a row of `summary`."""
        return {"n": self.unit_count, "value": self.value, "low": self.low, "high": self.high}


def compute_estimate(scores: Sequence[Mapping[str, Any]], metric: Mapping[str, Any]) -> Estimate:
    """Return the estimate from rows with `value`, `weight`, `truth` and `unit`, in any order.

    `metric` is a `MetricRecord` or a row of `metrics`.
    """
    measured = [row for row in scores if row["value"] is not None]
    if not measured:
        return Estimate(unit_count=0, value=None, low=None, high=None)
    sample = build_sample(measured)
    unit_count = sample.unit_count
    value = compute_statistic(sample, metric["reducer"])
    if unit_count < 2 or metric["reducer"] == "p" or not math.isfinite(value):
        return Estimate(unit_count, value if math.isfinite(value) else None, low=None, high=None)
    group_count = min(unit_count, MAX_BOOTSTRAP_GROUPS)
    statistics = reduce_resamples(
        group_units(sample, group_count), metric["reducer"], _draw_bootstrap_counts(group_count)
    )
    statistics = np.sort(statistics[np.isfinite(statistics)])
    # Equal to np.quantile and five times faster. np.quantile would dominate the time for a small sample.
    ranks = np.array([0.025, 0.975]) * (len(statistics) - 1)
    low, high = np.interp(ranks, np.arange(len(statistics)), statistics).tolist()
    factor = _compute_widening_factor(group_count)
    low = value - factor * max(value - low, 0)
    high = value + factor * max(high - value, 0)
    minimum, maximum = metric["least"], metric["most"]
    if (minimum, maximum) == (0, 1) and round(value, 12) in (0, 1):
        # The bootstrap gives a rate of 0 or 1 an empty interval, so use the exact binomial bound.
        bound = 1 - 0.025 ** (1 / unit_count)
        low, high = value - bound, value + bound
    low, high = np.clip([low, high], minimum, maximum)
    return Estimate(unit_count, value, low=float(low), high=float(high))


@lru_cache(maxsize=4)
def _draw_bootstrap_counts(unit_count: int) -> FloatArray:
    """Return how often each unit is drawn in each resample [resamples, units], with a fixed seed."""
    draws = np.random.default_rng(0).integers(unit_count, size=(RESAMPLE_COUNT, unit_count))
    draws += unit_count * np.arange(RESAMPLE_COUNT)[:, None]
    return np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape).astype(float)


@cache
def _compute_widening_factor(unit_count: int) -> float:
    """Return the ratio of Student's t interval to the normal one. A percentile interval is that much too narrow."""
    from scipy.special import stdtrit  # slow to import, and a run with one unit needs no interval

    t_quantile = float(stdtrit(unit_count - 1, 0.975))
    return math.sqrt(unit_count / (unit_count - 1)) * t_quantile / NormalDist().inv_cdf(0.975)
