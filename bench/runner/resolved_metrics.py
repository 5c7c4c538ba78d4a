"""The metrics that a point measures: the task's, its algorithms' and the user's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from bench.adapters.processed_board import list_processed_metrics
from bench.interfaces.metric import ItemMetric
from bench.interfaces.task import OptionalMetricProvider, ScenarioMetricProvider, Task
from bench.plugins.loader import load_object
from bench.plugins.pinned_code import CodePinner, PinnedCode
from bench.runner.resolved_algorithm import ResolvedAlgorithm
from bench.scenario.code_entries import to_code_entry
from bench.scenario.errors import ScenarioError, error_context
from bench.scenario.schema import Scenario
from lab.errors import UserError
from lab.notebook.records import Metric

ENTRY_POINT_GROUP = "speechrig.metrics"
TIME_METRIC = Metric("seconds", "s", "lower", 0.02, minimum=0, host_dependent=True)
"""The algorithm's own time, which `trials` holds. Limits can use it."""


@dataclass(frozen=True)
class ResolvedMetrics:
    listed: list[Metric]
    guards: list[Metric]
    """The guard metrics that the scenario does not list. Only verdicts use them."""
    omitted: list[Metric]
    user_code: dict[str, PinnedCode]
    """By the name of each listed metric that is a user's."""
    warnings: list[str]

    @property
    def measured_names(self) -> tuple[str, ...]:
        return tuple(metric.name for metric in (*self.listed, *self.guards))


def resolve_metrics(
    task: Task[Any, Any], scenario: Scenario, algorithms: Sequence[ResolvedAlgorithm], pinner: CodePinner
) -> ResolvedMetrics:
    """Return the point's metrics. Raises ScenarioError."""
    declared = _collect_declarations(task, scenario, algorithms)
    names = []
    user_code: dict[str, PinnedCode] = {}
    for index, entry in enumerate(map(to_code_entry, scenario.metrics or declared)):
        name = entry.use.rpartition(":")[2]
        if entry.use not in declared:
            with error_context("metrics", index):
                code = pinner.pin_entry(entry)
                if name in (*declared, TIME_METRIC.name) and user_code.get(name) != code:
                    raise UserError(f"another metric is called '{name}'; rename the function")
                user_code[name] = code
                declared[name] = replace(load_metric(code, list(declared)).declaration, name=name)
        names.append(name)

    unavailable = task.find_unavailable_metrics() if isinstance(task, OptionalMetricProvider) else {}
    listed = [declared[name] for name in dict.fromkeys(names) if name not in unavailable]
    if not listed:
        raise ScenarioError(("metrics",), f"there is nothing left to measure. {unavailable[names[0]]}")
    unlisted = [metric for metric in declared.values() if metric not in listed]
    return ResolvedMetrics(
        listed=listed,
        guards=[metric for metric in unlisted if metric.guard],
        omitted=[metric for metric in unlisted if not metric.guard],
        user_code=user_code,
        warnings=[unavailable[name] for name in names if name in unavailable],
    )


def load_metric(code: PinnedCode, built_in_names: Sequence[str] = ()) -> ItemMetric:
    """Return the user's metric of `code`. Raises UserError."""
    loaded = load_object(code.use, code.digest, kind="metric", group=ENTRY_POINT_GROUP, built_in_names=built_in_names)
    if not isinstance(loaded, ItemMetric):
        raise UserError(
            f"'{code.use}' is not a metric; decorate it with @bench.metric(better=..., smallest_change=...)"
        )
    return loaded


def _collect_declarations(
    task: Task[Any, Any], scenario: Scenario, algorithms: Sequence[ResolvedAlgorithm]
) -> dict[str, Metric]:
    scenario_metrics = task.list_scenario_metrics(scenario) if isinstance(task, ScenarioMetricProvider) else ()
    declared = {metric.name: metric for metric in (*task.metrics, *scenario_metrics, *list_processed_metrics(scenario))}
    reserved = {*declared, TIME_METRIC.name}
    for algorithm in algorithms:
        for metric in algorithm.metrics:
            if metric.name in reserved or declared.setdefault(metric.name, metric) != metric:
                problem = f"{algorithm.name} declares the metric '{metric.name}', which already has another meaning"
                raise ScenarioError(("algorithms",), problem)
    return declared
