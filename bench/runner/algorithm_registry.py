"""Finding an algorithm by what a scenario calls it: built in, in a user's file, or an entry point."""

import inspect
import typing
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel

from bench.adapters.processed_board import PROCESSED
from bench.interfaces.algorithm import Algorithm
from bench.interfaces.task import Task
from bench.plugins.loader import load_object
from bench.plugins.pinned_code import PinnedCode
from bench.scenario.schema import AudioScenario
from lab.errors import UserError

RECOMMENDED = "recommended"


def resolve_alias(task: Task[Any, Any], use: str) -> str:
    """Return the name of the task's recommended algorithm for `recommended`, and any other `use` as it is."""
    return task.recommended if use == RECOMMENDED and task.recommended else use


def list_task_algorithms(task: Task[Any, Any]) -> dict[str, Algorithm]:
    """Return the algorithms that need no loading, by name."""
    shared = [PROCESSED] if issubclass(task.schema, AudioScenario) else []
    return {algorithm.name: algorithm for algorithm in (*task.algorithms, *shared)}


def find_algorithm(task: Task[Any, Any], task_name: str, code: PinnedCode) -> Algorithm:
    """Return the algorithm of `code`. Raises UserError."""
    algorithms = list_task_algorithms(task)
    if algorithm := algorithms.get(resolve_alias(task, code.use)):
        return algorithm
    names = [*algorithms, RECOMMENDED] if task.recommended else list(algorithms)
    loaded = load_object(code.use, code.digest, kind="algorithm", group=f"speechrig.{task_name}", built_in_names=names)
    if isinstance(loaded, Algorithm):
        return loaded
    name = code.use.rpartition(":")[2]
    if not callable(loaded):
        raise UserError(f"'{name}' is not a function")
    return _wrap_function(name, loaded)


def _wrap_function(name: str, function: Callable[..., Any]) -> Algorithm:
    """Return a plain function as an algorithm. Its second parameter takes settings if a pydantic model annotates it."""
    signature = inspect.signature(function)
    parameter_names = list(signature.parameters)
    if len(parameter_names) > 1:
        try:
            model = typing.get_type_hints(function).get(parameter_names[1])
        except (NameError, TypeError) as error:
            raise UserError(f"the annotations of '{name}' cannot be read: {error}") from None
        if inspect.isclass(model) and issubclass(model, BaseModel):
            return Algorithm(name, function, model)
    try:
        signature.bind(None)
    except TypeError:
        raise UserError(f"'{name}' should take the input, then settings annotated with a pydantic model") from None
    return Algorithm(name, lambda task_input: function(task_input))
