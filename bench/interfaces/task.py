"""A task, its trials and cases, and the optional protocols that a task may implement."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, TypeAlias, TypeVar, runtime_checkable

import numpy as np

from bench.corpus.subjects import Corpus, load_corpus
from bench.dsp.arrays import FloatArray
from bench.interfaces.algorithm import Algorithm
from bench.interfaces.hardware_session import HardwareSession
from bench.interfaces.results import ScoringResult, SourceRecording
from bench.scenario.code_entries import AlgorithmEntry
from bench.scenario.errors import error_context
from bench.scenario.schema import AudioScenario, Scenario
from bench.scenario.seeds import Seeds
from lab.notebook.records import Artefact, Metric

Frontend: TypeAlias = Callable[[FloatArray, int], FloatArray]
"""From [mics, samples] and the rate to streams [talkers, samples], in any order."""


@dataclass(frozen=True)
class Trial:
    """One piece of work at a point. A task's subclass says what it consists of, and is pickled for a worker."""

    name: str
    seconds: float
    """The duration of the signal to process, which sets the default timeout."""


@dataclass(frozen=True)
class WorkerContext:
    """What a worker provides while it prepares one trial."""

    seeds: Seeds
    scratch: Path
    """A directory that the run's workers on this machine share, and that is deleted when the run stops."""
    hardware: HardwareSession | None = None
    frontend: Frontend | None = None


class Case(ABC):
    """A trial's signals, made once and given to every algorithm."""

    subjects: Sequence[str] = ()
    """Whose data it holds."""
    sources: Sequence[SourceRecording] = ()
    conditions: dict[str, float] = {}  # noqa: RUF012 - replaced, never mutated
    artefacts: Sequence[Artefact] = ()
    context: str | None = None
    """Digest of the seed, the draws and the training data, and of no setting. None means the seed and the trial."""
    item: str | None = None
    """Content digest of what is tested, for the scores that name no item of their own."""

    @abstractmethod
    def build_input(self, oracle: bool, rng: np.random.Generator) -> Any:
        """Return an algorithm's own copy of the input. It holds no ground truth unless `oracle`."""

    def run_algorithm(
        self, compute_output: Callable[[Any], Any], algorithm: Algorithm, oracle: bool, rng: np.random.Generator
    ) -> Any:
        """Return what `score_output` is given. A case may call `compute_output` on any number of inputs."""
        return compute_output(self.build_input(oracle, rng))

    @abstractmethod
    def score_output(self, output: Any, metrics: Sequence[str]) -> ScoringResult:
        """Score at least the `metrics` that apply. Raises UserError if `output` is of the wrong form."""


ScenarioT = TypeVar("ScenarioT", bound=Scenario)
TrialT = TypeVar("TrialT", bound=Trial)


class Task(ABC, Generic[ScenarioT, TrialT]):
    schema: type[Scenario] = Scenario
    metrics: Sequence[Metric]
    """The first decides which trials are typical and worst."""
    algorithms: Sequence[Algorithm] = ()
    recommended: str | None = None
    corpus_keys: ClassVar[set[str]] = {"subjects"}
    """The keys that `load_corpus` reads. Points that agree on them share its result."""

    def load_corpus(self, scenario: ScenarioT) -> Corpus:
        """Find the recordings, and check that each can be read. Raises ScenarioError."""
        if scenario.subjects is None:
            return Corpus({}, synthetic=True, warnings=[])
        with error_context("subjects"):
            return load_corpus(scenario.subjects)

    def get_path_kind(self, scenario: ScenarioT) -> str:
        """Return how the signal reaches the algorithm, such as `simulated`."""
        return "direct"

    @abstractmethod
    def plan_trials(self, scenario: ScenarioT, corpus: Corpus) -> Sequence[TrialT]:
        """Validate the scenario and return its trials. It runs in `check`, so it imports nothing slow."""

    @abstractmethod
    def prepare_case(self, scenario: ScenarioT, trial: TrialT, context: WorkerContext) -> Case:
        """Make the trial's signals, in a worker."""


@runtime_checkable
class PrivateTask(Protocol):
    """Its subjects' data is health data, which reports and exports leave out."""

    caution: str
    """Shown with every result."""


@runtime_checkable
class AlgorithmSelector(Protocol):
    def select_algorithms(self, scenario: Any, corpus: Corpus) -> list[AlgorithmEntry]:
        """Return the entries to run: the scenario's own first, or the defaults, and then any controls."""


@runtime_checkable
class ScenarioMetricProvider(Protocol):
    def list_scenario_metrics(self, scenario: Any) -> Sequence[Metric]:
        """Return the metrics that the scenario adds to the task's, or redefines."""


@runtime_checkable
class OptionalMetricProvider(Protocol):
    def find_unavailable_metrics(self) -> dict[str, str]:
        """Return a message for each metric that this installation cannot measure."""


@runtime_checkable
class FrontendProvider(Protocol):
    def build_frontend(
        self, scenario: AudioScenario, compute_output: Callable[[Any], Any], rng: np.random.Generator
    ) -> Frontend:
        """Return one of the task's algorithms as a stage of another task's signal path."""


@runtime_checkable
class FrontendConsumer(Protocol):
    frontend_task: str
    """The name of the FrontendProvider whose algorithms `frontend` may name."""
    frontend_hazard: str
    """How its built-in algorithms harm this task, or empty. `frontend: recommended` is then rejected."""


@runtime_checkable
class PlaybackEstimator(Protocol):
    def estimate_playback_seconds(self, scenario: Any, trial: Any) -> float:
        """Return how long the trial takes to play in a real room."""


@runtime_checkable
class TransferEstimator(Protocol):
    def estimate_transfer_seconds(self, trial: Any, baud: int) -> float:
        """Return how long the trial's signals take to reach a board over its link."""


@dataclass(frozen=True)
class LabelledFrame:
    subject: str
    recording: str
    label: str
    seconds: float
    pixels: Any
    """[rows, columns], or None if the image may show a person's name."""


@runtime_checkable
class FrameSource(Protocol):
    def iterate_frames(self, scenario: Any, trial: Any, context: WorkerContext) -> Iterator[LabelledFrame]:
        """Yield each labelled frame that the trial tests, for export."""
