"""Checking a scenario's limits for sense, before the run."""

import math
from collections.abc import Sequence

from bench.runner.algorithm_registry import RECOMMENDED
from bench.runner.limits import get_algorithm_name, is_applicable
from bench.runner.point import Point
from bench.runner.resolved_metrics import TIME_METRIC
from bench.scenario.errors import ScenarioError, error_context
from bench.scenario.schema import Limit
from lab.errors import format_suggestion
from lab.notebook.records import Metric


def check_limits(points: Sequence[Point]) -> None:
    """Reject the meaningless limits of one scenario. A valid name that is never measured fails after the run."""
    algorithms = {algorithm.name for point in points for algorithm in point.algorithms}
    algorithms |= {algorithm.name for algorithm in points[0].task.algorithms}
    metrics = {TIME_METRIC.name: TIME_METRIC}
    for point in points:
        metrics |= {
            metric.name: metric for metric in (*point.metrics.omitted, *point.metrics.guards, *point.metrics.listed)
        }
    choices = {
        "algorithm": {RECOMMENDED, *algorithms},
        "relative_to": {RECOMMENDED, *algorithms},
        "metric": set(metrics),
    }
    for index, limit in enumerate(points[0].scenario.limits):
        with error_context("limits", index):
            for key, names in choices.items():
                name = getattr(limit, key)
                if name is not None and name not in names:
                    kind = "metric" if key == "metric" else "algorithm"
                    raise ScenarioError((key,), f"unknown {kind} '{name}'; {format_suggestion(name, names)}")
            _check_bounds(limit, metrics[limit.metric])
            _check_selection(limit, points)


def find_unsatisfiable_limits(point: Point) -> list[str]:
    """Return a warning for each limit that is bound to fail at `point`."""
    algorithms = {algorithm.name for algorithm in point.algorithms}
    metrics = {metric.name for metric in (*point.metrics.listed, TIME_METRIC)}
    warnings = []
    for limit in (limit for limit in point.scenario.limits if is_applicable(limit, point)):
        names = {get_algorithm_name(name, point) for name in (limit.algorithm, limit.relative_to) if name}
        reasons = {
            "that algorithm is not run": not names <= algorithms,
            "that metric is not measured": limit.metric not in metrics,
            "one trial gives no interval": limit.on == "interval" and len(point.trials) < 2,
        }
        subject = f"The limit on {limit.metric} of {limit.algorithm} in {point.scenario.name}"
        warnings += [f"{subject} will fail: {reason}." for reason, holds in reasons.items() if holds]
    return warnings


def _check_bounds(limit: Limit, metric: Metric) -> None:
    """Reject a bound outside the metric's range. A rate given in per cent would always pass, or never."""
    lowest = -math.inf if metric.minimum is None else metric.minimum
    highest = math.inf if metric.maximum is None else metric.maximum
    if limit.relative_to:
        lowest, highest = lowest - highest, highest - lowest
    for key, bound in (("min", limit.min), ("max", limit.max)):
        if bound is not None and (not lowest <= bound <= highest or (bound == highest and limit.min is None)):
            problem = f"{metric.name} runs from {lowest:g} to {highest:g}, so {bound:g} tests nothing"
            if highest == 1 <= bound:
                problem += f"; rates are fractions, so did you mean {bound / 100:g}?"
            raise ScenarioError((key,), problem)


def _check_selection(limit: Limit, points: Sequence[Point]) -> None:
    swept_keys = {key for point in points for key in point.swept}
    overridden_keys = {key for point in points for key in point.swept.keys() - point.values.keys() - {"name"}}
    for key in limit.where:
        if key not in swept_keys:
            hint = (
                format_suggestion(key, swept_keys)
                if swept_keys
                else "with --set sweep=null, give --set 'limits=[]' too"
            )
            raise ScenarioError(("where", key), f"this key is not swept; {hint}")
    if not any(is_applicable(limit, point) for point in points) and not overridden_keys & limit.where.keys():
        raise ScenarioError(("where",), "no point of the sweep has these values")
