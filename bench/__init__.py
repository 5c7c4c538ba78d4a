"""Runs experiments. `bench.run(...)` does what `speechrig run` does."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bench.api import check, rerun, run, score
    from bench.interfaces.algorithm import Algorithm, Measured
    from bench.interfaces.metric import metric
    from bench.interfaces.results import MetricItem, ScoringResult, SourceRecording
    from bench.interfaces.task import Case, Task, Trial, WorkerContext
    from bench.scenario.device_schema import BoardConfig
    from bench.scenario.fields import Settings
    from bench.scenario.schema import Scenario
    from lab.notebook.records import Metric, Score

__all__ = [
    "Algorithm",
    "BoardConfig",
    "Case",
    "Measured",
    "Metric",
    "MetricItem",
    "Scenario",
    "Score",
    "ScoringResult",
    "Settings",
    "SourceRecording",
    "Task",
    "Trial",
    "WorkerContext",
    "check",
    "metric",
    "rerun",
    "run",
    "score",
]

_NAMES_BY_MODULE = {
    "bench.api": ("check", "rerun", "run", "score"),
    "bench.interfaces.algorithm": ("Algorithm", "Measured"),
    "bench.interfaces.metric": ("metric",),
    "bench.interfaces.results": ("MetricItem", "ScoringResult", "SourceRecording"),
    "bench.interfaces.task": ("Case", "Task", "Trial", "WorkerContext"),
    "bench.scenario.device_schema": ("BoardConfig",),
    "bench.scenario.fields": ("Settings",),
    "bench.scenario.schema": ("Scenario",),
    "lab.notebook.records": ("Metric", "Score"),
}


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that `speechrig --help` is quick."""
    from importlib import import_module

    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'bench' has no attribute '{name}'")
