"""Reducers, which pool measurements into one statistic.

Each takes `counts` [resamples, units], how often each unit was drawn, and returns the statistic [resamples], with
NaN where it is undefined.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]

QUANTISATION_LEVELS = 256
"""The number of levels to which each class's values are rounded for resampling. The statistic itself is exact."""


@dataclass(frozen=True)
class Sample:
    """The measurements of one metric, as arrays [measurements]."""

    values: FloatArray
    weights: FloatArray
    truths: FloatArray
    """1 for a positive, which should get the higher value, and 0 for a negative."""
    units: NDArray[np.intp]
    """The index of each measurement's unit."""
    covariates: FloatArray | None = None
    sizes: NDArray[np.intp] | None = None
    """The number of original units in each group, after `group_units`."""

    @property
    def unit_count(self) -> int:
        return int(self.units.max()) + 1


def build_sample(scores: Sequence[Mapping[str, Any]]) -> Sample:
    """Return the sample of one or more rows with `value`, `weight`, `truth` and `unit`, whatever their order."""
    rows = sorted(
        (
            row["unit"],
            row["value"],
            row["weight"],
            -1 if row["truth"] is None else row["truth"],
            row.get("covariate") or 0,
        )
        for row in scores
    )
    names, *columns = zip(*rows, strict=True)
    values, weights, truths, covariates = np.array(columns, float)
    index: dict[str, int] = {}
    units = np.array([index.setdefault(name, len(index)) for name in names])
    return Sample(values=values, weights=weights, truths=truths, units=units, covariates=covariates)


def group_units(sample: Sample, max_groups: int) -> Sample:
    """Return `sample` with its units assigned at random to `max_groups` groups, if it has more units than that.

    The groups are as independent as the units.
    """
    if sample.unit_count <= max_groups:
        return sample
    groups = np.random.default_rng(0).permutation(sample.unit_count) % max_groups
    return replace(sample, units=groups[sample.units], sizes=np.bincount(groups))


def reduce_resamples(sample: Sample, reducer: str, counts: FloatArray) -> FloatArray:
    """Return the statistic [resamples] of the reducer named `reducer`, for `counts` [resamples, units]."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return REDUCERS[reducer](sample, counts)


def compute_statistic(sample: Sample, reducer: str) -> float:
    """Return the statistic of the reducer named `reducer`, with every unit counted once."""
    single_unit = replace(sample, units=np.zeros_like(sample.units), sizes=None)
    return float(reduce_resamples(single_unit, reducer, np.ones((1, 1)))[0])


def _sum_terms(sample: Sample, counts: FloatArray, terms: FloatArray) -> FloatArray:
    return counts @ np.bincount(sample.units, terms, counts.shape[1])


def compute_mean(sample: Sample, counts: FloatArray) -> FloatArray:
    """Return the weighted mean."""
    return _sum_terms(sample, counts, sample.values * sample.weights) / _sum_terms(sample, counts, sample.weights)


def compute_ratio(sample: Sample, counts: FloatArray) -> FloatArray:
    """Return the sum of the values divided by the sum of the weights, such as errors per word."""
    return _sum_terms(sample, counts, sample.values) / _sum_terms(sample, counts, sample.weights)


def compute_sum(sample: Sample, counts: FloatArray) -> FloatArray:
    """Return the sum of the values, scaled to the sample's number of units, however many were drawn."""
    sizes = np.ones(counts.shape[1]) if sample.sizes is None else sample.sizes
    scaled: FloatArray = _sum_terms(sample, counts, sample.values) * (sizes.sum() / (counts @ sizes))
    return scaled


def _compute_class_histograms(sample: Sample, counts: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the fractions of positives and of negatives [resamples, levels] at each value, in ascending order."""
    edges, bins = np.unique(sample.values, return_inverse=True)
    positive: FloatArray
    negative: FloatArray
    classes = [sample.truths == truth for truth in (1, 0)]
    if len(counts) == 1:
        drawn = counts[0, sample.units] * sample.weights
        positive, negative = (np.bincount(bins, drawn * mask, len(edges)).astype(float)[None] for mask in classes)
    else:
        if len(edges) > 2 * QUANTISATION_LEVELS:
            edges = np.concatenate(
                [np.sort(sample.values[mask])[:: 1 + mask.sum() // QUANTISATION_LEVELS] for mask in classes]
            )
            bins = np.searchsorted(np.sort(edges), sample.values, "right")
        unit_count = counts.shape[1]
        level_count = len(edges) + 1
        histograms = (
            np.bincount(sample.units * level_count + bins, sample.weights * mask, unit_count * level_count)
            for mask in classes
        )
        positive, negative = (counts @ histogram.reshape(unit_count, level_count) for histogram in histograms)
    return positive / positive.sum(axis=1, keepdims=True), negative / negative.sum(axis=1, keepdims=True)


def compute_auc(sample: Sample, counts: FloatArray) -> FloatArray:
    """Return the probability that a positive has a higher value than a negative. A tie counts as half."""
    positive, negative = _compute_class_histograms(sample, counts)
    area: FloatArray = (positive * (negative.cumsum(axis=1) - negative / 2)).sum(axis=1)
    return area


def compute_matched_auc(sample: Sample, counts: FloatArray) -> FloatArray:
    """Return the AUC over pairs weighted by similarity: 1 for equal covariates, falling to 0 at a difference of 1."""
    assert sample.covariates is not None
    wins, pairs = np.zeros((2, counts.shape[1], counts.shape[1]))
    negative = sample.truths == 0
    values, covariates, units = sample.values[negative], sample.covariates[negative], sample.units[negative]
    for index in np.flatnonzero(sample.truths == 1):
        similarity = np.maximum(1 - np.abs(covariates - sample.covariates[index]), 0)
        won = (1 + np.sign(sample.values[index] - values)) / 2
        wins[sample.units[index]] += np.bincount(units, similarity * won, len(wins))
        pairs[sample.units[index]] += np.bincount(units, similarity, len(wins))
    area: FloatArray = (counts @ wins * counts).sum(axis=1) / (counts @ pairs * counts).sum(axis=1)
    return area


def compute_permutation_p(sample: Sample, counts: FloatArray) -> FloatArray:
    """Return the fraction of permutations (the negatives, and the one positive) that reach the positive's value."""
    observed = sample.values[sample.truths == 1]
    drawn = counts[:, sample.units] * (sample.truths == 0)
    p_value: FloatArray = (1 + drawn @ (sample.values >= observed.min(initial=np.inf))) / (1 + drawn.sum(axis=1))
    return p_value if len(observed) else p_value * np.nan


def compute_eer(sample: Sample, counts: FloatArray) -> FloatArray:
    """Return the equal error rate, interpolated between thresholds."""
    positive, negative = _compute_class_histograms(sample, counts)
    # As the threshold passes each value, misses rise by `positive` and false accepts fall by `negative`.
    step = positive + negative
    before = step.cumsum(axis=1) - step
    fractions = np.clip((1 - before) / np.maximum(step, 1e-300), 0, 1)
    rate: FloatArray = (positive * fractions).sum(axis=1)
    return rate


REDUCERS: dict[str, Callable[[Sample, FloatArray], FloatArray]] = {
    "mean": compute_mean,
    "ratio": compute_ratio,
    "sum": compute_sum,
    "auc": compute_auc,
    "matched-auc": compute_matched_auc,
    "p": compute_permutation_p,
    "eer": compute_eer,
}
