"""Everything that a run will do, worked out and validated before any of it starts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bench.corpus.subjects import Corpus
from bench.interfaces.task import Task, Trial
from bench.plugins.pinned_code import CodePinner, PinnedCode
from bench.rig.validation import validate_rig
from bench.runner.device_manager import check_ports
from bench.runner.frontend import resolve_frontend
from bench.runner.limit_validation import check_limits, find_unsatisfiable_limits
from bench.runner.point import Point
from bench.runner.resolved_algorithm import resolve_algorithms
from bench.runner.resolved_metrics import resolve_metrics
from bench.runner.task_registry import find_task, list_task_names
from bench.scenario.code_entries import to_code_entry
from bench.scenario.errors import ScenarioError, error_context, reject_unknown_keys, validate_model
from bench.scenario.load import UnvalidatedPoint, find_scenario_files, load_points
from bench.scenario.schema import MAX_TRIALS, AudioScenario, Scenario, TaskSelection
from lab.errors import UserError


@dataclass
class Plan:
    points: list[Point] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Warnings for the user, each listed once."""
    _corpora: dict[str, Corpus] = field(default_factory=dict)
    _pinner: CodePinner = field(default_factory=CodePinner)

    def add_scenario(self, unvalidated_points: Sequence[UnvalidatedPoint]) -> None:
        """Validate and append the points of one scenario. Raises UserError with the file and line."""
        points = []
        for unvalidated in unvalidated_points:
            with unvalidated.locate_errors():
                points.append(self._build_point(unvalidated, len(unvalidated_points)))
        with unvalidated_points[0].locate_errors():
            check_limits(points)
            check_ports([*self.points, *points])
            for other in self.points:
                if other.scenario.name == points[0].scenario.name:
                    raise ScenarioError(("name",), f"{other.file} is called '{other.scenario.name}' too")
        self.points += points
        for point in points:
            self._add_notes(find_unsatisfiable_limits(point))

    def _build_point(self, unvalidated: UnvalidatedPoint, point_count: int) -> Point:
        task_code, task = self._resolve_task(unvalidated.tree)
        scenario = validate_model(task.schema, unvalidated.tree)
        if (trial_count := scenario.repeats * point_count) > MAX_TRIALS:
            raise ScenarioError(("repeats",), f"{trial_count:,} trials, and the limit is {MAX_TRIALS:,}")
        corpus_key = scenario.model_dump_json(include={"task", *task.corpus_keys})
        if corpus_key not in self._corpora:
            self._corpora[corpus_key] = task.load_corpus(scenario)
        corpus = self._corpora[corpus_key]
        if isinstance(scenario, AudioScenario):
            validate_rig(scenario)
        algorithms = resolve_algorithms(task, scenario, corpus, self._pinner)
        metrics = resolve_metrics(task, scenario, algorithms, self._pinner)
        self._add_notes([*corpus.warnings, *metrics.warnings])
        return Point(
            file=unvalidated.file,
            values=unvalidated.values,
            name=unvalidated.name,
            swept=unvalidated.swept,
            scenario=scenario,
            task=task,
            task_code=task_code,
            corpus=corpus,
            algorithms=algorithms,
            metrics=metrics,
            trials=_plan_trials(task, scenario, corpus),
            frontend=resolve_frontend(task, scenario, self._pinner),
        )

    def _resolve_task(self, tree: dict[str, Any]) -> tuple[PinnedCode, Task[Any, Any]]:
        if not isinstance(tree.get("task"), str | dict):
            reject_unknown_keys(AudioScenario, tree)
            raise ScenarioError(("task",), f"a scenario names its task: {', '.join(list_task_names())}")
        entry = to_code_entry(validate_model(TaskSelection, {"task": tree["task"]}).task)
        with error_context("task"):
            code = self._pinner.pin_entry(entry)
            return code, find_task(code.use, code.digest)

    def _add_notes(self, notes: Iterable[str]) -> None:
        self.notes = list(dict.fromkeys([*self.notes, *notes]))


def _plan_trials(task: Task[Any, Any], scenario: Scenario, corpus: Corpus) -> list[Trial]:
    trials = list(task.plan_trials(scenario, corpus))
    if not trials or len({trial.name for trial in trials}) < len(trials):
        raise ScenarioError(("task",), "plan_trials should return one or more trials, each with a name of its own")
    return trials


def plan_files(paths: Sequence[Path], overrides: Sequence[str] = ()) -> Plan:
    """Return the plan of scenario files or directories, with `overrides` as `--set` gives them."""
    if not paths:
        raise UserError("name a scenario file or a directory of them; 'speechrig init DIR' copies some out")
    plan = Plan()
    for file in find_scenario_files(paths):
        plan.add_scenario(load_points(file, overrides))
    return plan
