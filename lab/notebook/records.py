"""The values that a run stores in the notebook, and their serialised forms.

The keys of the `*Record` types are the journal's format, and do not follow the names of the dataclass fields.
"""

import math
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

Reducer = Literal["mean", "ratio", "sum", "auc", "matched-auc", "eer", "p"]
Direction = Literal["higher", "lower", "unchanged", "neither"]
TrialStatus = Literal["ok", "error", "timeout", "crashed", "device-error"]
Inventory = dict[str, dict[str, list[str]]]
"""For `subjects` and `interferers`: each subject's name, and the content digests of their recordings."""


class MetricRecord(TypedDict):
    name: str
    units: str
    better: Direction
    smallest_change: float
    reducer: Reducer
    least: float | None
    most: float | None
    relative_change: float
    item_tolerance: float | None
    host_dependent: bool
    counts_events: bool
    guard: bool
    version: int


class ScoreRecord(TypedDict):
    metric: str
    value: float | None
    unit: str
    subject: str | None
    weight: float
    truth: float | None
    covariate: float | None
    fields: dict[str, str] | None
    item: str | None
    talker: int | None


class ArtefactRecord(TypedDict):
    kind: str
    name: str
    data: dict[str, Any]
    subjects: list[str]
    always: bool
    file: str | None


class ResultRecord(TypedDict):
    algorithm: str
    status: TrialStatus
    error: str | None
    seconds: float | None
    scores: list[ScoreRecord]
    artefacts: list[ArtefactRecord]
    device: str | None
    firmware: str | None
    key: str | None
    context: str | None
    output_digest: str | None
    loaded_files: dict[str, str]


@dataclass(frozen=True)
class Metric:
    """A metric's declaration. It is stored with the run, so that `lab` needs no knowledge of the task."""

    name: str
    units: str
    better: Direction
    """With `unchanged`, a change in either direction is a regression. A `neither` metric never regresses."""
    smallest_change: float
    """The smallest difference that matters. With 0, any loss from a perfect reference is a regression."""
    reducer: Reducer = "mean"
    minimum: float | None = None
    maximum: float | None = None
    """The range of possible values. Intervals are clipped to it."""
    relative_change: float = 0
    """Raises `smallest_change` to this fraction of the reference's value."""
    item_tolerance: float | None = None
    """The loss on one talker of one trial that is a regression whatever the mean does. None disables that test."""
    host_dependent: bool = False
    """Whether the value depends on the speed of the computer that runs the bench."""
    counts_events: bool = False
    """Whether `value * weight` is a count of independent events, with `weight` as the exposure."""
    guard: bool = False
    """Whether it is measured for verdicts even if the scenario's `metrics` omits it."""
    version: int = 1
    """Scores of different versions are never compared."""

    def to_record(self) -> MetricRecord:
        """Return the journal's form, in which `minimum` and `maximum` are `least` and `most`."""
        return {
            "name": self.name,
            "units": self.units,
            "better": self.better,
            "smallest_change": self.smallest_change,
            "reducer": self.reducer,
            "least": self.minimum,
            "most": self.maximum,
            "relative_change": self.relative_change,
            "item_tolerance": self.item_tolerance,
            "host_dependent": self.host_dependent,
            "counts_events": self.counts_events,
            "guard": self.guard,
            "version": self.version,
        }


@dataclass(frozen=True)
class Score:
    """One measurement of one metric."""

    metric: str
    value: float | None
    """None where it could not be measured, which the summary counts as a failure."""
    unit: str
    """The independent scene, person or sentence that it belongs to."""
    subject: str | None = None
    weight: float = 1.0
    truth: float | None = None
    covariate: float | None = None
    """For `matched-auc`, scaled so that scores whose covariates differ by 1 or more are not paired."""
    fields: dict[str, str] | None = None
    """The labels by which `show --by` can group scores."""
    item: str | None = None
    """Content digest of the tested recording, person or scene. None means the trial as a whole."""
    talker: int | None = None
    """Its position in the scene, counted from 1, where a trial has several talkers."""

    def to_record(self) -> ScoreRecord:
        """Return the journal's form. JSON has no NaN or infinity, so a score that holds one becomes unmeasured."""
        is_finite = math.isfinite(sum(number or 0 for number in (self.value, self.weight, self.truth, self.covariate)))
        return {
            "metric": self.metric,
            "value": self.value if is_finite else None,
            "unit": self.unit,
            "subject": self.subject,
            "weight": self.weight if is_finite else 1.0,
            "truth": self.truth if is_finite else None,
            "covariate": self.covariate if is_finite else None,
            "fields": self.fields,
            "item": self.item,
            "talker": self.talker,
        }


@dataclass(frozen=True)
class Artefact:
    """Audio, an image or other data that accompanies a result. `artefacts.py` builds each kind."""

    kind: str
    name: str
    data: dict[str, Any] = field(default_factory=dict)
    """Small JSON data, stored in the journal for every trial."""
    content: bytes | None = None
    """Large data, stored as a file only for retained trials."""
    suffix: str = ""
    subjects: tuple[str, ...] = ()
    """The subjects whose data it holds."""
    always_retained: bool = False
    """Whether its file is retained for every trial."""

    def to_record(self, file: str | None) -> ArtefactRecord:
        """Return the journal's form. `file` is the name under which `content` is stored."""
        return {
            "kind": self.kind,
            "name": self.name,
            "data": self.data,
            "subjects": list(self.subjects),
            "always": self.always_retained,
            "file": file,
        }


@dataclass(frozen=True)
class Result:
    """The outcome of one algorithm on one trial."""

    algorithm: str
    status: TrialStatus
    error: str | None = None
    seconds: float | None = None
    scores: list[Score] = field(default_factory=list)
    artefacts: list[Artefact] = field(default_factory=list)
    device: str | None = None
    firmware: str | None = None
    key: str | None = None
    """Cache key: a digest of all its inputs. None if the result must not be cached."""
    context: str | None = None
    """Digest of the trial's random draws and training data. Scores with equal `context` and `item` pair exactly."""
    output_digest: str | None = None
    loaded_files: dict[str, str] = field(default_factory=dict)
    """Content digest by path of the libraries and data files that a user's algorithm loaded."""

    def to_record(self, artefacts: list[ArtefactRecord]) -> ResultRecord:
        """Return the journal's form. `artefacts` are the records of the artefacts that the writer stored."""
        return {
            "algorithm": self.algorithm,
            "status": self.status,
            "error": self.error,
            "seconds": self.seconds,
            "scores": [score.to_record() for score in self.scores],
            "artefacts": artefacts,
            "device": self.device,
            "firmware": self.firmware,
            "key": self.key,
            "context": self.context,
            "output_digest": self.output_digest,
            "loaded_files": self.loaded_files,
        }
