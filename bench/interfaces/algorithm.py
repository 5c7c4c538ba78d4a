"""An algorithm, and the optional protocols that a subclass may implement.

`speechrig check` imports the declarations, so they leave SciPy, Numba and the like to their functions.
"""

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar, runtime_checkable

from pydantic import BaseModel

from bench.interfaces.results import ScoringResult
from bench.scenario.fields import Settings
from bench.scenario.schema import Limit
from lab.notebook.records import Metric

InputT = TypeVar("InputT")


@dataclass(frozen=True)
class Algorithm:
    """A function of the task's input and, if it has a second parameter, of validated settings."""

    name: str
    function: Callable[..., Any]
    settings: type[BaseModel] = Settings
    oracle: bool | Callable[[Any], bool] = False
    """Whether it is given the ground truth, or a function of the settings that says so. Its results are marked."""
    cacheable: bool = False
    """A promise that its output depends only on its input, its settings, its code and the files that it loads."""
    metrics: Sequence[Metric] = ()
    """Declarations of the measurements that it returns, so that limits and verdicts can use them."""

    def is_oracle(self, settings: BaseModel) -> bool:
        return self.oracle(settings) if callable(self.oracle) else self.oracle

    def compute_output(self, task_input: Any, settings: BaseModel) -> Any:
        return self.function(task_input, settings) if self._takes_settings else self.function(task_input)

    @cached_property
    def _takes_settings(self) -> bool:
        try:
            inspect.signature(self.function).bind(None, None)
        except TypeError:
            return False
        return True


@dataclass(frozen=True)
class Measured:
    """An algorithm's output, with measurements of its own by name."""

    output: Any
    measurements: Mapping[str, float]


@dataclass(frozen=True)
class LazyFunction:
    """The function at `reference`, `module:name`. Only the worker that runs it imports that module."""

    reference: str

    def load_function(self) -> Callable[[Any, Any], Any]:
        function: Callable[[Any, Any], Any] = pkgutil.resolve_name(self.reference)
        return function

    def __call__(self, task_input: Any, settings: Any) -> Any:
        return self.load_function()(task_input, settings)


@dataclass(frozen=True)
class BuiltInAlgorithm(Algorithm):
    """One of speechrig's own. Its code is covered by the run's provenance."""

    cacheable: bool = True
    constraint: Callable[[Any, Any], str | None] | None = None
    """Returns, from the scenario and the settings, why it cannot run, or None if it can."""
    slow_imports: tuple[str, ...] = ()

    def check_compatibility(self, scenario: Any, settings: Any) -> str | None:
        return self.constraint(scenario, settings) if self.constraint else None

    def import_dependencies(self) -> None:
        """Import what the function needs, so that the time of its first call is not that of the imports."""
        for module in self.slow_imports:
            importlib.import_module(module)
        if isinstance(self.function, LazyFunction):
            self.function.load_function()


@dataclass(frozen=True)
class LinkedInput(Generic[InputT]):
    """The input of a DeviceAlgorithm."""

    task_input: InputT
    link: Any
    """What the device kind's `open_driver` yields: by default a `devices.link.host.Link`."""


@runtime_checkable
class ConstrainedAlgorithm(Protocol):
    def check_compatibility(self, scenario: Any, settings: Any) -> str | None:
        """Return why the algorithm cannot run on `scenario`, or None if it can."""


@runtime_checkable
class DeviceAlgorithm(Protocol):
    """Drives a board. Its function is given a LinkedInput."""

    def get_device_name(self, settings: Any) -> str:
        """Return the board's key in the scenario's `devices`."""


@runtime_checkable
class ObservedAlgorithm(Protocol):
    """Runs on a board in a real room. Its function is given what that board observed of each playback."""

    def get_observer_name(self, settings: Any) -> str:
        """Return the board's key in the hardware session's observations."""


@runtime_checkable
class SelfScoringAlgorithm(Protocol):
    def score_output(self, output: Any, trial_name: str, subjects: list[str]) -> ScoringResult:
        """Score `output` in place of the task's case."""


@runtime_checkable
class LimitedAlgorithm(Protocol):
    def list_implied_limits(self, name: str) -> list[Limit]:
        """Return the limits that hold without being written, for the entry called `name`."""


@runtime_checkable
class FileScorer(Protocol):
    def score_files(self, arrays: dict[str, Any], settings: Any, paths: Sequence[Path], rate: int) -> Sequence[float]:
        """Return a score for each of `paths` from a stored model's `arrays`. Raises UserError for unsuitable files."""
