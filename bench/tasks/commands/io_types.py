"""The input and output types of the commands task's algorithms."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from bench.dsp.arrays import FloatArray

if TYPE_CHECKING:
    from bench.rig.console_detection import ConsoleResponse


@dataclass(frozen=True)
class Session:
    """One subject's enrolment takes and test clips. Each clip is [samples], with a full scale of 1."""

    enrolment: dict[str, list[FloatArray]]
    tests: list[FloatArray]
    """In random order. Some may be of words that were never enrolled."""
    rate: int
    rng: np.random.Generator


@dataclass(frozen=True)
class Decisions:
    """A recogniser's result, with one entry for each test. One that never rejects may return just the words."""

    words: Sequence[str | None]
    """The nearest enrolled word, even where it is rejected."""
    accepted: Sequence[bool] | None = None
    doubt: Sequence[float] | None = None
    """The rejection score: higher for a word that is more likely out of vocabulary. `eer` requires it."""
    distances: Sequence[float] | None = None
    """The distance to the nearest enrolled word."""
    measured: dict[str, list[float]] = field(default_factory=dict)
    """Values of the metrics that only a board's driver can measure, by metric name."""


@dataclass(frozen=True)
class ConsoleOutput:
    """A console's response to each playback of the trial."""

    device: str
    answers: "Sequence[ConsoleResponse]"


@dataclass(frozen=True)
class ScriptResult:
    """A script's result: for each step that has an `expect`, a description of the mismatch, or None."""

    failures: list[str | None]
