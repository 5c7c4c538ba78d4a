"""What a case reports about its trial, and about one algorithm's output."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lab.notebook.records import Artefact, Score


@dataclass(frozen=True)
class MetricItem:
    """One tested talker, word, person or clip, as a user's metric is given it."""

    output: Any
    reference: Any = None
    input: Any = None
    rate: int | None = None
    transcript: str | None = None
    unit: str | None = None
    """The independent scene, person or sentence that it belongs to. None means the trial."""
    subject: str | None = None
    talker: int | None = None
    digest: str | None = None
    """Identifies the item by content, as `Score.item` does."""


@dataclass(frozen=True)
class ScoringResult:
    scores: Sequence[Score]
    artefacts: Sequence[Artefact] = ()
    items: Iterable[MetricItem] = ()
    """Read once, and only if the scenario has a user's metric, so it may be a generator."""


@dataclass(frozen=True)
class SourceRecording:
    """A recording that a trial tests on."""

    subject: str
    path: Path
    transcript: str | None = None
    talker: int = 1
    """The position in the scenario's `speakers`, counted from 1; 0 for a mixture of all talkers."""
