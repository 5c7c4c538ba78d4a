"""The algorithms that a point runs, with their code pinned and their settings validated."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from bench.corpus.subjects import Corpus
from bench.interfaces.algorithm import (
    Algorithm,
    BuiltInAlgorithm,
    ConstrainedAlgorithm,
    DeviceAlgorithm,
    LimitedAlgorithm,
    ObservedAlgorithm,
)
from bench.interfaces.task import AlgorithmSelector, Task
from bench.plugins.pinned_code import CodePinner, PinnedCode
from bench.plugins.source_files import declares_field
from bench.rig.channel_routing import get_playback_card, list_capture_routes
from bench.runner.algorithm_registry import RECOMMENDED, find_algorithm, list_task_algorithms, resolve_alias
from bench.scenario.code_entries import BUILD_KEYS, AlgorithmEntry, CodeEntry, parse_file_reference
from bench.scenario.errors import ScenarioError, error_context, validate_model
from bench.scenario.schema import AudioScenario, Limit, Scenario
from lab.notebook.records import Metric


@dataclass(frozen=True)
class ResolvedAlgorithm:
    name: str
    code: PinnedCode
    raw_settings: dict[str, Any]
    """As the scenario has them."""
    settings: dict[str, Any]
    """With the defaults filled in."""
    oracle: bool
    device: str | None
    cacheable: bool
    is_built_in: bool
    implied_limits: tuple[Limit, ...]
    metrics: tuple[Metric, ...]

    def to_record(self) -> dict[str, Any]:
        """Return the journal's form."""
        return {
            "name": self.name,
            "use": self.code.use,
            "given": self.raw_settings,
            "settings": self.settings,
            "oracle": self.oracle,
            "code": self.code.digest,
            "dependencies": self.code.dependencies,
            "device": self.device,
            "cacheable": self.cacheable,
        }


def resolve_algorithms(
    task: Task[Any, Any], scenario: Scenario, corpus: Corpus, pinner: CodePinner
) -> list[ResolvedAlgorithm]:
    """Return the point's algorithms, each name once. Raises ScenarioError."""
    if isinstance(task, AlgorithmSelector):
        entries = task.select_algorithms(scenario, corpus)
    else:
        entries = scenario.algorithms or _list_default_entries(task, scenario)
    if not entries:
        raise ScenarioError(("algorithms",), "the task has no algorithm of its own that applies; list at least one")
    names = [entry.name or entry.use for entry in entries]
    resolved: dict[str, ResolvedAlgorithm] = {}
    for index, entry in enumerate(entries):
        with error_context("algorithms", index):
            algorithm = resolve_entry(task, scenario.task_name, scenario, entry, pinner)
        if entry.use == RECOMMENDED and not entry.name and not algorithm.raw_settings and algorithm.name in names:
            continue  # it is listed under its real name too, perhaps with settings
        earlier = resolved.setdefault(algorithm.name, algorithm)
        if (earlier.code.use, earlier.settings) != (algorithm.code.use, algorithm.settings):
            problem = f"another algorithm is called '{algorithm.name}'; give this a 'name'"
            raise ScenarioError(("algorithms", index), problem)
    return list(resolved.values())


def resolve_entry(
    task: Task[Any, Any], task_name: str, scenario: Scenario, entry: AlgorithmEntry, pinner: CodePinner
) -> ResolvedAlgorithm:
    """Build, load and validate one entry of `algorithms`, or the `frontend`. Raises UserError."""
    code_entry, raw_settings = _split_entry(task, entry)
    code = pinner.pin_entry(code_entry)
    algorithm = find_algorithm(task, task_name, code)
    settings = validate_model(algorithm.settings, raw_settings)
    if reason := _check_compatibility(algorithm, scenario, settings):
        raise ScenarioError((), f"{algorithm.name} cannot run here: {reason}")
    name = entry.name or algorithm.name
    is_of_task = code.use in list_task_algorithms(task)
    return ResolvedAlgorithm(
        name=name,
        code=code,
        raw_settings=raw_settings,
        settings=settings.model_dump(mode="json", fallback=repr),
        oracle=algorithm.is_oracle(settings),
        device=algorithm.get_device_name(settings) if isinstance(algorithm, DeviceAlgorithm) else None,
        # The code of an entry point has no digest, so nothing would show that it changed.
        cacheable=algorithm.cacheable and (is_of_task or code.digest is not None),
        is_built_in=is_of_task and isinstance(algorithm, BuiltInAlgorithm),
        implied_limits=tuple(algorithm.list_implied_limits(name)) if isinstance(algorithm, LimitedAlgorithm) else (),
        metrics=tuple(algorithm.metrics),
    )


def _list_default_entries(task: Task[Any, Any], scenario: Scenario) -> list[AlgorithmEntry]:
    on_host = (item for item in task.algorithms if not isinstance(item, DeviceAlgorithm | ObservedAlgorithm))
    return [
        AlgorithmEntry(use=algorithm.name)
        for algorithm in on_host
        if not (
            isinstance(algorithm, ConstrainedAlgorithm)
            and algorithm.check_compatibility(scenario, algorithm.settings())
        )
    ]


def _split_entry(task: Task[Any, Any], entry: AlgorithmEntry) -> tuple[CodeEntry, dict[str, Any]]:
    """Return the entry's code and its settings. A user's settings model may claim `build` or `depends_on`."""
    settings = dict(entry.model_extra or {})
    code = {"use": resolve_alias(task, entry.use), "defined_in": entry.defined_in}
    reference = parse_file_reference(entry.use)
    for key in BUILD_KEYS:
        if key in settings and not (reference and reference.path.is_file() and declares_field(reference.path, key)):
            code[key] = settings.pop(key)
    return validate_model(CodeEntry, code), settings


def _check_compatibility(algorithm: Algorithm, scenario: Scenario, settings: BaseModel) -> str | None:
    if isinstance(algorithm, ConstrainedAlgorithm) and (reason := algorithm.check_compatibility(scenario, settings)):
        return reason
    if not isinstance(scenario, AudioScenario) or not get_playback_card(scenario):
        return None
    if isinstance(algorithm, DeviceAlgorithm) and not scenario.replay:
        return "it is given recorded audio: run the rig without it, then 'replay' that run"
    if not isinstance(algorithm, ObservedAlgorithm) and not list_capture_routes(scenario):
        return "it needs audio, and no node has a 'device' to record the real room with"
    return None
