"""A series' level without its scatter, by stepwise regression on steps, pulses and ramps.

Each candidate term is F-tested against the scatter that is left once it is fitted, so a step never counts as scatter.
A p-value is divided by the candidate's fraction of the false alarm rate, and the term is added if that is under 1.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import fdtrc

from lab.analysis.reducers import FloatArray

STEP_ALPHA = 0.002
"""The probability of a false step in a Gaussian series that has none."""
SHORT_SERIES_STEP_ALPHA = {6: 0.015, 7: 0.008, 8: 0.005, 9: 0.003, 10: 0.002}
"""By run count. A short series needs a higher alpha for a power of 0.95 at a step of ten standard deviations."""
OTHER_ALPHA = 0.001
"""The same for each of: a ramp, a pulse, and several steps at once."""
REMOVAL_ALPHA = 0.05
JUMP_COUNT = 8
"""Pulses and groups of steps are sought at this many of the largest changes between consecutive runs."""
OUTLYING_JUMP_RATIO = 7
"""Groups also include every change of over this many times the median change."""


@dataclass(frozen=True)
class _Candidate:
    evidence: float
    """The p-value over the candidate's fraction of the false alarm rate. Under 1 is significant."""
    terms: FloatArray
    """[runs, terms]"""


@dataclass(frozen=True)
class _Fit:
    basis: FloatArray
    """Orthonormal [runs, terms]."""
    residual: FloatArray
    min_variance: float
    """For a fit that leaves no residual."""
    quantisation_variance: float
    """Added to the variance of any other fit, since ties among counts understate their scatter."""

    def compute_p_values(self, explained: FloatArray, term_count: int) -> FloatArray:
        """Return the p-value of each sum of squares in `explained`, if `term_count` more terms explain it."""
        run_count, fitted_count = self.basis.shape
        degrees_of_freedom = run_count - fitted_count - term_count
        total = self.residual @ self.residual
        remaining = total - explained
        exact = remaining < 1e-10 * total
        variance = np.where(exact, self.min_variance, remaining / degrees_of_freedom + self.quantisation_variance)
        return np.asarray(fdtrc(term_count, degrees_of_freedom, explained / term_count / variance))

    def select_term(self, terms: FloatArray, alphas: FloatArray | float) -> _Candidate:
        """Return the most significant column of `terms` [runs, candidates], each tested at its level in `alphas`."""
        squares = np.einsum("ij,ij->j", terms, terms)
        new_squares = squares - np.sum((self.basis.T @ terms) ** 2, axis=0)
        independent = new_squares > 1e-10 * squares
        explained = (self.residual @ terms) ** 2 / np.where(independent, new_squares, np.inf)
        evidence = self.compute_p_values(explained, 1) / alphas
        # The p-values of very large steps underflow to 0, and then tie.
        best = np.lexsort((-explained, evidence))[0]
        return _Candidate(float(evidence[best]), terms[:, [best]])


def fit_levels(values: FloatArray, resolution: float = 0) -> FloatArray:
    """Return the level at each run of `values` [runs]: their mean, unless a change is significant.

    For a rate, `resolution` is the value of one count. With 0, a series without any scatter is taken as deterministic.
    """
    gaps = np.diff(np.unique(values))
    if not len(gaps):
        return values
    run_count = len(values)
    centered = values - values[0]
    rounding_error = 1e-10 * np.abs(values).max()
    has_ties = len(gaps) + 1 < run_count
    quantum = resolution or (float(gaps.min()) if has_ties else 0)
    min_variance = max(resolution / 2, rounding_error) ** 2
    model = np.ones((run_count, 1))
    residual = centered - centered.mean()
    while np.abs(residual).max() > rounding_error and run_count - model.shape[1] > 3:
        fit = _Fit(np.linalg.qr(model)[0], residual, min_variance, quantisation_variance=(quantum / 2) ** 2)
        best = min(_generate_candidates(fit), key=lambda candidate: candidate.evidence)
        if best.evidence >= 1:
            break
        model = _remove_redundant_terms(np.hstack([model, best.terms]), centered, rounding_error)
        new_residual = centered - model @ np.linalg.lstsq(model, centered)[0]
        if new_residual @ new_residual >= (1 - 1e-9) * (residual @ residual):
            break
        residual = new_residual
    return np.asarray(values - residual)


def _generate_candidates(fit: _Fit) -> Iterator[_Candidate]:
    run_count = len(fit.residual)
    steps, ramps = _build_terms(run_count)
    yield fit.select_term(steps, _allocate_step_alpha(run_count))
    yield fit.select_term(ramps, OTHER_ALPHA / ramps.shape[1])

    # Steps hide each other from a test of one at a time. The largest jumps are a shortcut to the best combinations,
    # so the false alarm rate is divided among all combinations.
    changes = np.abs(np.diff(fit.residual))
    jumps = np.argsort(-changes, kind="stable")
    starts, ends = np.array(list(itertools.combinations(jumps[:JUMP_COUNT], 2))).T
    yield fit.select_term(steps[:, starts] - steps[:, ends], OTHER_ALPHA / math.comb(run_count - 1, 2))
    outlying_count = np.count_nonzero(changes > OUTLYING_JUMP_RATIO * np.median(changes))
    # With fewer than three runs a level, ties among counts would fit exactly by chance.
    max_count = (run_count - fit.basis.shape[1]) // 3
    group_size = min(max(JUMP_COUNT, int(outlying_count)), max_count)
    yield from _generate_step_groups(fit, steps[:, jumps[:group_size]])


def _generate_step_groups(fit: _Fit, steps: FloatArray) -> Iterator[_Candidate]:
    """Yield the first 2, 3, ... columns of `steps` [runs, candidates] as candidates."""
    run_count = len(steps)
    basis, triangle = np.linalg.qr(steps - fit.basis @ (fit.basis.T @ steps))
    explained = np.cumsum((fit.residual @ basis) ** 2)
    for count, diagonal in enumerate(np.diag(triangle), 1):
        if abs(diagonal) < 1e-6:  # the model already spans this step
            return
        if count > 1:
            alpha = OTHER_ALPHA / (count * (count - 1)) / math.comb(run_count - 1, count)
            yield _Candidate(float(fit.compute_p_values(explained[count - 1], count)) / alpha, steps[:, :count])


def _remove_redundant_terms(model: FloatArray, values: FloatArray, rounding_error: float) -> FloatArray:
    """Return `model` [runs, terms] without the terms that later ones have made insignificant. The first one stays."""
    while model.shape[1] > 1:
        run_count, term_count = model.shape
        inverse = np.linalg.pinv(model)
        coefficients = inverse @ values
        degrees_of_freedom = run_count - term_count
        variance = np.sum((values - model @ coefficients) ** 2) / degrees_of_freedom + rounding_error**2
        statistics = coefficients**2 / np.sum(inverse**2, axis=1) / variance
        weakest = 1 + int(statistics[1:].argmin())
        if fdtrc(1, degrees_of_freedom, statistics[weakest]) < REMOVAL_ALPHA / run_count:
            break
        model = np.delete(model, weakest, axis=1)
    return model


@lru_cache(maxsize=4)
def _build_terms(run_count: int) -> tuple[FloatArray, FloatArray]:
    """Return a step [runs, runs - 1] and a ramp [runs, runs - 2] that start after each run."""
    runs_since = np.arange(run_count)[:, None] - np.arange(run_count - 1)
    return (runs_since > 0).astype(float), np.maximum(runs_since[:, :-1], 0) / run_count


def _allocate_step_alpha(run_count: int) -> FloatArray:
    """Return the significance level of a step at each index from 1 [runs - 1]."""
    if run_count not in SHORT_SERIES_STEP_ALPHA:
        return np.full(run_count - 1, STEP_ALPHA / (run_count - 1))
    # A step near an end is measured by few runs. These weights give every index about the same power.
    before = np.arange(1, run_count)
    weights = 1 / (before * (run_count - before)) ** 2
    return np.asarray(SHORT_SERIES_STEP_ALPHA[run_count] * weights / weights.sum())
