"""One point of a scenario, validated and ready to run."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.corpus.subjects import Corpus
from bench.interfaces.task import PrivateTask, Task, Trial
from bench.plugins.pinned_code import PinnedCode
from bench.runner.resolved_algorithm import ResolvedAlgorithm
from bench.runner.resolved_metrics import ResolvedMetrics
from bench.scenario.load import format_point_label
from bench.scenario.schema import AudioScenario, Scenario

MAX_WARNINGS = 20


@dataclass(frozen=True)
class Point:
    file: Path
    values: dict[str, Any]
    name: str | None
    swept: dict[str, Any]
    """The keys and values that a limit's `where` can select."""
    scenario: Scenario
    task: Task[Any, Any]
    task_code: PinnedCode
    corpus: Corpus
    algorithms: list[ResolvedAlgorithm]
    metrics: ResolvedMetrics
    trials: Sequence[Trial]
    frontend: ResolvedAlgorithm | None

    @property
    def label(self) -> str:
        return format_point_label(self.values, self.name)

    @property
    def audio_scenario(self) -> AudioScenario | None:
        """The scenario, if it has a signal path and may have devices."""
        return self.scenario if isinstance(self.scenario, AudioScenario) else None

    def list_code_digests(self) -> dict[str, str]:
        """Return the digests of the user's task, front end and metrics, and of what those depend on."""
        digests = self.task_code.list_digests("task")
        if self.frontend:
            digests |= self.frontend.code.list_digests("frontend")
        for name, code in self.metrics.user_code.items():
            digests |= code.list_digests(f"metrics.{name}")
        return digests

    def to_record(self) -> dict[str, Any]:
        """Return the journal's form: enough to plan the point again, and to tell whether anything has changed."""
        record = {
            "scenario": self.scenario.name,
            "values": self.values,
            "name": self.name,
            "swept": self.swept,
            "label": self.label,
            "file": str(self.file.resolve()),
            "task": self.scenario.task_name,
            "path_kind": self.task.get_path_kind(self.scenario),
            "synthetic": self.corpus.synthetic,
            "private": isinstance(self.task, PrivateTask),
            "caution": self.task.caution if isinstance(self.task, PrivateTask) else "",
            "warnings": self.corpus.warnings[:MAX_WARNINGS],
            "recommended": self.task.recommended,
            "settings": self.scenario.model_dump(mode="json"),
            "code": self.list_code_digests(),
            "corpus": self.corpus.fingerprint,
            "algorithms": [algorithm.to_record() for algorithm in self.algorithms],
            "metrics": [metric.to_record() for metric in self.metrics.listed],
            "guards": [metric.to_record() for metric in self.metrics.guards],
            "trials": len(self.trials),
        }
        return dict(json.loads(json.dumps(record)))
