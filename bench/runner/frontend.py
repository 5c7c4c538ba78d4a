"""A scenario's front end: an algorithm of the task that provides front ends to the scenario's task."""

from typing import Any

from bench.interfaces.algorithm import Measured, ObservedAlgorithm
from bench.interfaces.task import Frontend, FrontendConsumer, FrontendProvider, Task
from bench.plugins.pinned_code import CodePinner
from bench.runner.algorithm_registry import RECOMMENDED, find_algorithm
from bench.runner.resolved_algorithm import ResolvedAlgorithm, resolve_entry
from bench.runner.task_registry import find_task
from bench.scenario.errors import ScenarioError, error_context, validate_model
from bench.scenario.schema import AudioScenario, Scenario
from bench.scenario.seeds import Seeds


def resolve_frontend(task: Task[Any, Any], scenario: Scenario, pinner: CodePinner) -> ResolvedAlgorithm | None:
    """Return the scenario's front end, if it has one. Raises ScenarioError."""
    if not isinstance(scenario, AudioScenario):
        return None
    if not isinstance(task, FrontendConsumer):
        for key in ("frontend", "interferers"):
            if getattr(scenario, key):
                raise ScenarioError((key,), f"the task '{scenario.task_name}' does not use this key")
        return None
    if not scenario.frontend:
        return None
    provider = find_task(task.frontend_task)
    with error_context("frontend"):
        if not scenario.nodes:
            raise ScenarioError((), "requires 'nodes' and a 'room', which give it its microphone signals")
        if scenario.frontend.use == RECOMMENDED and task.frontend_hazard:
            names = [
                algorithm.name for algorithm in provider.algorithms if not algorithm.is_oracle(algorithm.settings())
            ]
            problem = f"no front end is recommended for the task '{scenario.task_name}': {task.frontend_hazard}"
            advice = f"Leave 'frontend' out, or name the algorithm to be measured: {', '.join(names)}"
            raise ScenarioError((), f"{problem}. {advice}")
        frontend = resolve_entry(provider, task.frontend_task, scenario, scenario.frontend, pinner)
        if frontend.oracle or isinstance(
            find_algorithm(provider, task.frontend_task, frontend.code), ObservedAlgorithm
        ):
            raise ScenarioError((), f"a front end has only the microphones, and {frontend.name} needs more")
    return frontend


def open_frontend(task: Task[Any, Any], scenario: Scenario, frontend: ResolvedAlgorithm, seeds: Seeds) -> Frontend:
    """Load `frontend` in a worker, and return it as a stage of the signal path."""
    assert isinstance(task, FrontendConsumer) and isinstance(scenario, AudioScenario)
    provider = find_task(task.frontend_task)
    algorithm = find_algorithm(provider, task.frontend_task, frontend.code)
    settings = validate_model(algorithm.settings, frontend.raw_settings)

    def compute_output(task_input: Any) -> Any:
        output = algorithm.compute_output(task_input, settings)
        return output.output if isinstance(output, Measured) else output

    assert isinstance(provider, FrontendProvider)
    return provider.build_frontend(scenario, compute_output, seeds.create_rng("frontend"))
