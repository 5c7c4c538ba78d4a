"""The messages between the runner and a worker."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from bench.interfaces.task import Trial
from bench.plugins.pinned_code import PinnedCode
from bench.runner.resolved_algorithm import ResolvedAlgorithm
from bench.runner.resolved_metrics import ResolvedMetrics
from bench.runner.task_registry import TaskHandle
from bench.scenario.schema import Scenario
from devices.link.connection import Address
from lab.notebook.records import Artefact, Result

BENCH_STEP_TIMEOUT_S = 900
"""For the bench's own steps, which may have kernels to compile."""
REAL_TIME_BAUD = 160_000


@dataclass(frozen=True)
class JobHardware:
    """The hardware that a trial's signal passes through."""

    boards: dict[str, Address]
    """The real ones, by name."""
    room: str | None = None
    """The real room that it plays in."""
    timeout: float = 0
    """For the playback, in seconds."""
    capture: Path | None = None
    """Of an earlier run, which replaces all of the above."""


@dataclass(frozen=True)
class Job:
    """One trial, for the algorithms that have yet to run on it."""

    task: TaskHandle
    """First, so that it is unpickled before the scenario and the trial, whose classes it may define."""
    point: int
    scenario: Scenario
    trial: Trial
    algorithms: tuple[ResolvedAlgorithm, ...]
    metrics: ResolvedMetrics
    frontend: ResolvedAlgorithm | None
    with_files: bool
    scratch: Path
    board: Address | None = None
    """Where all of its algorithms run. Only one job at a time has a board."""
    hardware: JobHardware | None = None

    @property
    def exclusive_resources(self) -> frozenset[str]:
        """The ports and the room that no other job may use meanwhile."""
        hardware = self.hardware or JobHardware({})
        resources = {address.port for address in (self.board, *hardware.boards.values()) if address}
        if hardware.room:
            resources.add(f"room {hardware.room}")
        return frozenset(resources)

    @property
    def timeout(self) -> float:
        """For one algorithm, in seconds."""
        slowdown = max(1, REAL_TIME_BAUD / self.board.baud) if self.board else 1
        return self.scenario.timeout or 60 + 10 * slowdown * self.trial.seconds

    def list_code(self) -> list[PinnedCode]:
        """Return all the code that the job loads."""
        algorithms = [*self.algorithms, self.frontend] if self.frontend else self.algorithms
        return [self.task.code, *(algorithm.code for algorithm in algorithms), *self.metrics.user_code.values()]


@dataclass(frozen=True)
class Prepared:
    conditions: dict[str, float]
    artefacts: list[Artefact]


@dataclass(frozen=True)
class WorkerPhase:
    """The step that a worker has begun."""

    description: str
    timeout: float


@dataclass(frozen=True)
class DeviceLost:
    """The job's board did not reconnect, so its remaining jobs fail without waiting."""

    reason: str


class Executor(Protocol):
    def run(self, jobs: Iterable[Job]) -> Iterator[tuple[Job, Prepared | Result]]:
        """Yield exactly one Result for each algorithm of each job, whatever happens to the workers."""

    def close(self) -> None:
        """Stop the workers now."""
