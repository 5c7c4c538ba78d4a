"""Choosing the trials whose audio is stored: a typical one and the worst few at each point, or all."""

import math
import statistics

from bench.runner.options import KeepAudio
from bench.runner.point import Point
from lab.notebook.writer import RunWriter

WORST_TRIAL_COUNT = 2
TYPICAL_CANDIDATE_COUNT = 20
"""The typical trial is chosen from this many of the first, which bounds the files staged while a point runs."""


class ArtefactRetention:
    """Ranks one point's trials by the first metric that they have, averaged over the algorithms."""

    def __init__(self, writer: RunWriter, index: int, point: Point, policy: KeepAudio) -> None:
        self._writer = writer
        self._index = index
        self._metrics = point.metrics.listed
        self._policy = policy
        self._values: dict[str, list[float]] = {trial.name: [] for trial in point.trials}
        self._remaining_counts = dict.fromkeys(self._values, len(point.algorithms))
        self._candidates = list(self._values)[:TYPICAL_CANDIDATE_COUNT]
        self._means: dict[str, float] = {}
        self._worst_trials: list[str] = []

    def add_result(self, trial: str, scores: list[tuple[str, float | None]]) -> None:
        """Record one algorithm's `scores`, each a metric and a value, and store or drop the files that they decide."""
        self._values[trial] += self._select_values(scores)
        self._remaining_counts[trial] -= 1
        if self._remaining_counts[trial] or self._policy == "none":
            return
        if values := self._values.pop(trial):
            self._means[trial] = statistics.fmean(values)
        # A trial without a score ranks worst, since its audio is all that there is to inspect.
        ranked = sorted([*self._worst_trials, trial], key=lambda name: (self._means.get(name, -math.inf), name))
        self._worst_trials = ranked[:WORST_TRIAL_COUNT]
        if self._policy == "all":
            self._writer.retain_files(self._index, {trial: "asked"})
        for name in ranked[WORST_TRIAL_COUNT:]:
            if name not in self._candidates:
                self._writer.discard_files(self._index, name)
        if not self._values:
            self._finish_point()

    def _select_values(self, scores: list[tuple[str, float | None]]) -> list[float]:
        """Return the values of the ranking metric, signed so that higher is better."""
        measured = {name for name, _ in scores}
        averaged = (metric for metric in self._metrics if metric.reducer in ("mean", "ratio"))
        metric = next((metric for metric in averaged if metric.name in measured), self._metrics[0])
        sign = 1 if metric.better == "higher" else -1
        values = (value for name, value in scores if name == metric.name and value is not None)
        return [sign * value for value in values if not math.isnan(value)]

    def _finish_point(self) -> None:
        reasons = dict.fromkeys(self._worst_trials, "worst")
        if scored := [name for name in self._candidates if name in self._means]:
            median = statistics.median(self._means.values())
            typical = min(scored, key=lambda name: (name in reasons, abs(self._means[name] - median), name))
            reasons.setdefault(typical, "typical")
        self._writer.retain_files(self._index, reasons)
        for name in {*self._candidates, *self._worst_trials}:
            self._writer.discard_files(self._index, name)
