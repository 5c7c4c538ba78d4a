"""What paired scores say about a loss: its size, its p-values, and the trials that collapsed."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from lab.analysis import paired_tests
from lab.analysis.differences import MAX_JACKKNIFE_GROUPS, Difference, compute_t_interval
from lab.analysis.reducers import FloatArray, Sample, compute_statistic, group_units, reduce_resamples

Indices = NDArray[np.intp]
MetricRow = Mapping[str, Any]

LINEAR_REDUCERS = ("mean", "ratio", "sum")
EQUALITY_TOLERANCE = 1e-9
MIN_POOLED_ITEMS = 20
OUTLIER_SIGMAS = 6
INEXACT_LOSS_FACTOR = 15
"""Times the smallest change: a loss that other folds or recordings seldom explain."""
INEXACT_TOLERANCE_FACTOR = 3
"""Times the metric's `item_tolerance`, where a talker's input differs between the runs."""
MIN_REFERENCE_SCORES = 8
MIN_RECURRENCES = 3
MAX_GLITCH_RATE = 0.04
"""The fraction of trials that a healthy rig may lose, as to a dropout or a slammed door."""
GLITCH_ALPHA = 0.005
MIN_COLLAPSED_DECISIONS = 5
"""A talker's rate collapses only by this many more wrong decisions."""


@dataclass(frozen=True)
class PairedScores:
    """One metric's scores on the same items. `reference.units` numbers the independent items."""

    reference: Sample
    candidate: FloatArray
    """[attempts, pairs]; NaN where an attempt has no value. The first attempt is complete."""
    trials: Indices
    """[pairs]: the index of each pair's trial."""
    talkers: Indices
    """[pairs]: an index for each combination of trial and subject."""


@dataclass(frozen=True)
class Collapses:
    """Talkers whose loss is over the metric's `item_tolerance`, and far outside the scatter of the others."""

    trial_count: int = 0
    """In the first attempt."""
    recurs: bool = False
    """Whether collapses are too frequent, or too persistent on one talker, to be a rig's glitches."""
    largest_loss: float = 0
    worst_pair: int = 0
    others_identical: bool = False
    """Whether most other scores equal the reference's to the last digit, which rules out run-to-run noise."""


@dataclass(frozen=True)
class Evidence:
    reference: float
    candidate: float
    loss: float
    """In the metric's units; negative for a gain."""
    smallest_change: float
    interval: tuple[float, float] | None
    """The 95 % interval of `candidate - reference`."""
    item_count: int
    p_loss: float = 1
    p_gain: float = 1
    p_pooled: float = 1
    """As `p_loss`, from the mean of all attempts."""
    p_retest: float = 1
    """That the reference is one more attempt by the candidate."""
    exact: bool = False
    """Whether both sides had the same draws and data."""
    may_reproduce: bool = False
    """Whether the loss counts if it reproduces: the pairs are exact, or it is too large for other data to explain."""
    equal: bool = False
    retest_count: int = 0
    deterministic: bool = False
    """Whether it was retested, and every retest gave the same scores."""
    widespread: bool = False
    """Whether every score lost at least the smallest change."""
    lost_perfection: bool = False
    collapses: Collapses = Collapses()


def get_smallest_change(metric: MetricRow, reference: float) -> float:
    """Return the least change that matters from a `reference` value."""
    return float(max(metric["smallest_change"], metric["relative_change"] * abs(reference)))


def get_direction(metric: MetricRow, change: float) -> int:
    """Return 1 if a higher value is better, else -1. For an `unchanged` metric, `change` is the loss."""
    if metric["better"] == "unchanged":
        return -1 if change > 0 else 1
    return 1 if metric["better"] == "higher" else -1


def assess_difference(difference: Difference, metric: MetricRow) -> Evidence:
    """Return the evidence of a comparison over independent units, where the items do not pair."""
    change = difference.b - difference.a
    gain = get_direction(metric, change) * change
    p_loss = paired_tests.compute_t_probability(gain, difference.standard_error, difference.degrees_of_freedom)
    p_gain = paired_tests.compute_t_probability(-gain, difference.standard_error, difference.degrees_of_freedom)
    if (metric["least"], metric["most"]) == (0, 1) and difference.standard_error <= EQUALITY_TOLERANCE:
        # The rates of a few units can all move by the same step by chance.
        p_loss, p_gain = np.maximum([p_loss, p_gain], 0.5**difference.unit_count)
    return Evidence(
        reference=difference.a,
        candidate=difference.b,
        loss=-gain,
        smallest_change=get_smallest_change(metric, difference.a),
        interval=compute_t_interval(change, difference.standard_error, difference.degrees_of_freedom),
        item_count=difference.unit_count,
        p_loss=_count_sides(metric) * p_loss,
        p_gain=p_gain,
    )


def assess_pairs(pairs: PairedScores, metric: MetricRow, exact: bool) -> Evidence | None:
    """Return the evidence of paired scores, or None if they give no figure, as one class gives no AUC."""
    sample = pairs.reference
    reference = compute_statistic(sample, metric["reducer"])
    if not math.isfinite(reference):
        return None
    smallest_change = get_smallest_change(metric, reference)
    retest_count = len(pairs.candidate) - 1
    common: dict[str, Any] = {
        "reference": reference,
        "smallest_change": smallest_change,
        "item_count": sample.unit_count,
        "exact": exact,
        "may_reproduce": exact,
        "retest_count": retest_count,
    }
    if _are_equal(pairs.candidate, sample.values):
        return Evidence(candidate=reference, loss=0, interval=(0, 0), equal=True, **common)

    candidate = _pool_attempts(pairs, metric["reducer"])
    direction = get_direction(metric, candidate - reference)
    contributions, scale = _compute_contributions(pairs, metric["reducer"])
    changes = np.nanmean(contributions[1:], axis=0) - contributions[0]
    standard_error = paired_tests.compute_standard_error(changes) * scale
    is_discrete = _is_discrete(contributions, metric)
    evidence = Evidence(
        candidate=candidate,
        loss=direction * (reference - candidate),
        interval=compute_t_interval(candidate - reference, standard_error, len(changes) - 1),
        deterministic=retest_count > 0 and _are_equal(pairs.candidate[1:], pairs.candidate[0]),
        **_compute_p_values(direction * contributions, metric, is_discrete),
        **common,
    )
    return _add_item_losses(evidence, pairs, metric, is_discrete) if exact else evidence


def add_inexact_findings(evidence: Evidence, pairs: PairedScores, metric: MetricRow) -> Evidence:
    """Return the evidence of loose pairs, with the findings that hold in spite of the changed data."""
    evidence = replace(evidence, may_reproduce=evidence.loss >= INEXACT_LOSS_FACTOR * evidence.smallest_change > 0)
    if evidence.equal or metric["item_tolerance"] is None or metric["reducer"] != "mean":
        return evidence
    changes = pairs.candidate - pairs.reference.values
    losses = np.abs(changes) if metric["better"] == "unchanged" else -get_direction(metric, 0) * changes
    tolerance = INEXACT_TOLERANCE_FACTOR * metric["item_tolerance"]
    is_discrete = _is_discrete(pairs.candidate[0], metric)
    return replace(evidence, collapses=_find_collapses(losses, pairs, tolerance, is_discrete))


def find_unpaired_collapses(
    reference: FloatArray, candidate: FloatArray, trials: Indices, metric: MetricRow
) -> Collapses:
    """Find the `candidate` scores [n] that lie beyond the reference's worst by more than its whole range."""
    if metric["item_tolerance"] is None or len(reference) < MIN_REFERENCE_SCORES:
        return Collapses()
    below = reference.min() - candidate
    above = candidate - reference.max()
    losses = {"higher": below, "lower": above}.get(metric["better"], np.maximum(below, above))
    threshold = max(INEXACT_TOLERANCE_FACTOR * metric["item_tolerance"], float(np.ptp(reference)))
    trial_count = len(set(trials[losses >= threshold]))
    is_frequent = trial_count >= max(MIN_RECURRENCES, 2 * MAX_GLITCH_RATE * len(set(trials)))
    return Collapses(trial_count, is_frequent, float(losses.max()), int(losses.argmax()))


def _count_sides(metric: MetricRow) -> int:
    return 2 if metric["better"] == "unchanged" else 1


def _are_equal(attempts: FloatArray, values: FloatArray) -> bool:
    """Return whether every value of `attempts` [attempts, pairs] that is not NaN equals `values` [pairs]."""
    return not (np.abs(attempts - values) > EQUALITY_TOLERANCE * (1 + np.abs(values))).any()


def _fill_attempts(pairs: PairedScores) -> list[Sample]:
    """Return a sample for each attempt, with a pair's mean in place of any value that the attempt lacks."""
    filled = np.where(np.isnan(pairs.candidate), np.nanmean(pairs.candidate, axis=0), pairs.candidate)
    return [replace(pairs.reference, values=values) for values in filled]


def _pool_attempts(pairs: PairedScores, reducer: str) -> float:
    return float(np.mean([compute_statistic(sample, reducer) for sample in _fill_attempts(pairs)]))


def _compute_contributions(pairs: PairedScores, reducer: str) -> tuple[FloatArray, float]:
    """Return each item's contribution [1 + attempts, items], the reference first, and the figure per mean one.

    For a linear reducer these are the items' totals. For any other, they are jackknife pseudo-values.
    """
    sample = pairs.reference
    if reducer in LINEAR_REDUCERS:
        terms = np.vstack([sample.values, pairs.candidate])
        if reducer == "mean":
            terms *= sample.weights
        totals = np.array([np.bincount(sample.units, row) for row in terms], float)
        return totals, sample.unit_count / (1 if reducer == "sum" else float(sample.weights.sum()))
    group_count = min(sample.unit_count, MAX_JACKKNIFE_GROUPS)
    rows = []
    for attempt in (sample, *_fill_attempts(pairs)):
        figure = compute_statistic(attempt, reducer)
        left_out = reduce_resamples(group_units(attempt, group_count), reducer, 1 - np.eye(group_count))
        left_out = np.where(np.isfinite(left_out), left_out, figure)
        rows.append(figure + (group_count - 1) * (left_out.mean() - left_out))
    return np.array(rows), 1.0


def _is_discrete(contributions: FloatArray, metric: MetricRow) -> bool:
    """Return whether the scores count decisions or errors, for which a t test fails on few items."""
    counts_decisions = metric["reducer"] in ("ratio", "sum") or (metric["reducer"] == "mean" and metric["most"] == 1)
    return counts_decisions and _are_equal(contributions, np.round(contributions))


def _compute_p_values(contributions: FloatArray, metric: MetricRow, is_discrete: bool) -> dict[str, Any]:
    """Return the `p_` fields of Evidence from contributions [1 + attempts, items] in which higher is better."""
    reference, attempts = contributions[0], contributions[1:]
    if metric["counts_events"]:
        p_loss = paired_tests.compute_event_test(reference, attempts)
        p_gain = paired_tests.compute_event_test(attempts[0], reference[None])
        return {"p_loss": p_loss, "p_gain": p_gain, "p_pooled": p_loss, "p_retest": p_loss}
    if is_discrete:
        p_loss = paired_tests.compute_permutation_test(reference, attempts[:1])
        p_gain = paired_tests.compute_permutation_test(-reference, -attempts[:1])
        p_retest = paired_tests.compute_permutation_test(reference, attempts)
        # Scaled to integers: the mean of up to 6 attempts is a multiple of 1/60.
        means = np.nanmean(attempts, axis=0, keepdims=True)
        p_pooled = p_loss if len(attempts) == 1 else paired_tests.compute_permutation_test(60 * reference, 60 * means)
    else:
        p_loss = paired_tests.compute_t_test(reference, attempts[:1])
        p_gain = paired_tests.compute_t_test(-reference, -attempts[:1])
        p_pooled = p_loss if len(attempts) == 1 else paired_tests.compute_t_test(reference, attempts)
        p_retest = paired_tests.compute_repeatability_test(reference, attempts)
        if len(reference) >= MIN_POOLED_ITEMS:
            # This test does not assume that the reference is as noisy as the candidate.
            p_retest = min(p_retest, p_pooled)
    sides = _count_sides(metric)
    return {"p_loss": sides * p_loss, "p_gain": p_gain, "p_pooled": sides * p_pooled, "p_retest": sides * p_retest}


def _add_item_losses(evidence: Evidence, pairs: PairedScores, metric: MetricRow, is_discrete: bool) -> Evidence:
    """Return `evidence` with the findings that need the same input on both sides."""
    if metric["reducer"] not in LINEAR_REDUCERS:
        return evidence
    changes = pairs.candidate - pairs.reference.values
    if metric["reducer"] == "ratio":
        changes /= np.maximum(pairs.reference.weights, EQUALITY_TOLERANCE)
    threshold = max(evidence.smallest_change, EQUALITY_TOLERANCE) * (1 - EQUALITY_TOLERANCE)
    if metric["better"] == "unchanged":
        losses = np.abs(changes)
        # Changes in both directions cancel in the mean.
        typical_loss = float(np.median(np.abs(np.nanmean(changes, axis=0))))
        evidence = replace(evidence, loss=max(evidence.loss, typical_loss), widespread=typical_loss >= threshold)
    else:
        losses = -get_direction(metric, 0) * changes
        all_lost = bool((np.nanmean(losses, axis=0) >= threshold).all())
        evidence = replace(evidence, widespread=all_lost and not metric["counts_events"])
    best_value = metric["most"] if metric["better"] == "higher" else metric["least"]
    if evidence.smallest_change == 0 and best_value is not None:
        was_perfect = math.isclose(evidence.reference, best_value, abs_tol=EQUALITY_TOLERANCE)
        evidence = replace(evidence, lost_perfection=was_perfect and evidence.loss > 0)
    if metric["item_tolerance"] is None:
        return evidence
    return replace(evidence, collapses=_find_collapses(losses, pairs, metric["item_tolerance"], is_discrete))


def _find_collapses(losses: FloatArray, pairs: PairedScores, tolerance: float, is_discrete: bool) -> Collapses:
    """Find the talkers that collapsed, from each pair's loss [attempts, pairs]."""
    weights = pairs.reference.weights
    talker_weights = np.maximum(np.bincount(pairs.talkers, weights), EQUALITY_TOLERANCE)
    first_pairs = np.unique(pairs.talkers, return_index=True)[1]
    trials = pairs.trials[first_pairs]
    totals = np.array([np.bincount(pairs.talkers, weights * row) for row in np.nan_to_num(losses)])
    means = totals / talker_weights

    centre = min(float(np.median(means[0])), 0)
    sigma = _estimate_sigma(means[0] - centre)
    if len(means) > 1:
        sigma = max(sigma, _estimate_sigma(np.diff(means, axis=0)), _estimate_sigma(means - centre))
    threshold = max(tolerance, centre + OUTLIER_SIGMAS * sigma)
    is_outlier = np.abs(means) >= threshold
    if is_discrete:
        is_outlier &= np.abs(totals) >= MIN_COLLAPSED_DECISIONS
    collapsed = is_outlier & (means > 0)
    recovered = (means < centre - threshold) & is_outlier
    # An unstable algorithm gains as many talkers as it loses.
    if not collapsed[0].any() or collapsed.sum() <= 2 * recovered.sum():
        return Collapses()
    trial_counts = [len(set(trials[row])) for row in collapsed]
    p_glitches = float(bdtrc(sum(trial_counts) - 1, len(set(trials)) * len(collapsed), MAX_GLITCH_RATE))
    is_frequent = sum(trial_counts) >= MIN_RECURRENCES and p_glitches <= GLITCH_ALPHA
    # The reference's one attempt may have been lucky, so a single talker must lose twice the tolerance.
    always_collapsed = collapsed.all(axis=0) & (means.mean(axis=0) >= 2 * tolerance)
    is_persistent = len(collapsed) >= MIN_RECURRENCES and bool(always_collapsed.any())
    worst = int(np.where(collapsed[0], means[0], -np.inf).argmax())
    return Collapses(
        trial_count=trial_counts[0],
        recurs=is_frequent or is_persistent,
        largest_loss=float(means[0, worst]),
        worst_pair=int(first_pairs[worst]),
        others_identical=not is_discrete and np.mean(np.abs(losses[0]) <= EQUALITY_TOLERANCE).item() >= 0.5,
    )


def _estimate_sigma(deviations: FloatArray) -> float:
    """Return a standard deviation that ignores outliers, up to half of `deviations`."""
    return float(np.quantile(np.abs(deviations), 0.5, method="lower")) / 0.6745
