"""The schema of one point of a scenario, after `extends`, `--set` and `sweep` have been applied."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from bench.scenario.code_entries import AlgorithmOrName, CodeOrName, to_code_entry
from bench.scenario.device_schema import Device
from bench.scenario.errors import InvalidKey
from bench.scenario.fields import FilePath, Name, Settings, accept_single_item
from bench.scenario.scene_schema import Node, Noise, Room, Speaker
from bench.scenario.yaml_tree import convert_to_plain_data

MAX_TRIALS = 100_000

Values = Annotated[list[str], accept_single_item(str | int)]


class MetadataTable(Settings):
    path: str = Field(description="A CSV or xlsx file inside the corpus, with a row for each subject.")
    key: Name = Field("subject", description="The column that names the subject.")
    label: Name | None = Field(None, description="The column that gives the label, overriding the recordings' labels.")


class Subjects(Settings):
    """The recordings to use. A task that generates subjects declares a subclass with one key that replaces these."""

    corpus: FilePath | None = Field(None, description="A directory of recordings.")
    pattern: str | None = Field(None, description="A path in the corpus: '{subject}/{label}_{take}.wav'.")
    manifest: str | None = Field(None, description="A CSV or xlsx file with 'path' and 'subject' columns.")
    table: MetadataTable | None = Field(None, description="Subject metadata, as fields such as 'table.age'.")
    only: dict[str, Values] = Field({}, description="Keeps recordings whose fields have these values.")
    exclude: dict[str, Values] = Field({}, description="Drops recordings with any of these values.")

    @model_validator(mode="after")
    def _validate_source(self) -> Self:
        set_keys = [key for key, value in self if value]
        if generator_keys := [key for key in set_keys if key not in Subjects.model_fields]:
            if conflicts := [key for key in set_keys if key in ("corpus", "pattern", "manifest", "table")]:
                raise InvalidKey(
                    (conflicts[0],), f"'{generator_keys[0]}' makes its own subjects (null removes an inherited key)"
                )
        elif self.corpus is None:
            raise ValueError("'corpus' is required")
        elif (self.pattern is None) == (self.manifest is None):
            raise ValueError("give either 'pattern' or 'manifest'")
        return self


class Folds(Settings):
    count: int | None = Field(None, ge=2, le=1000)
    by: Name | None = Field(None, description="A field; each fold leaves one of its values out.")
    within: Literal["subject"] | None = Field(None, description="Train and test on one subject at a time.")
    first: int | None = Field(None, ge=1, description="Run only the first N folds.")

    @model_validator(mode="after")
    def _validate_split(self) -> Self:
        if self.count and self.by:
            raise ValueError("give either 'count' or 'by'")
        return self


FoldsOrCount = Annotated[
    Folds,
    BeforeValidator(
        lambda value: value if isinstance(value, dict | Folds) else {"count": value}, json_schema_input_type=Folds | int
    ),
]


class Limit(Settings):
    algorithm: Name
    metric: Name
    relative_to: Name | None = Field(None, description="Another algorithm, whose value is subtracted first.")
    min: float | None = None
    max: float | None = None
    where: Annotated[dict[str, Any], BeforeValidator(convert_to_plain_data)] = Field(
        {}, description="Swept keys, or 'name', and the value or values at which the limit holds."
    )
    on: Literal["value", "interval"] = Field(
        "value", description="'interval' tests the worse end of the 95 % interval."
    )

    @model_validator(mode="after")
    def _validate_bounds(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("give 'min', 'max' or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise InvalidKey(("min",), f"{self.min:g} is above the max, {self.max:g}")
        return self


class TaskSelection(Settings):
    """The `task` key alone. It is validated first, because the task supplies the schema of the other keys."""

    task: CodeOrName


class Scenario(TaskSelection):
    """The keys that every task has. A task with keys of its own declares a subclass."""

    name: Name
    seed: int = Field(0, ge=0)
    repeats: int = Field(1, ge=1, le=MAX_TRIALS)
    subjects: Subjects | None = None
    algorithms: list[AlgorithmOrName] | None = Field(
        None, min_length=1, description="Default: every compatible algorithm."
    )
    metrics: list[CodeOrName] | None = Field(None, min_length=1, description="Default: all of the task's metrics.")
    limits: list[Limit] = Field([])
    timeout: float | None = Field(None, gt=0, le=1e6, description="Seconds for one algorithm on one trial.")

    @property
    def task_name(self) -> str:
        return to_code_entry(self.task).use


class AudioScenario(Scenario):
    """The keys of a task whose input passes through a signal path."""

    rate: int | None = Field(None, ge=8000, le=48000, description="The sample rate of the signal path.")
    subjects: Subjects
    room: Room | None = None
    nodes: list[Node] = Field([], max_length=64)
    speakers: list[Speaker] = Field([], max_length=8)
    noise: Annotated[list[Noise], accept_single_item(Noise)] = Field([])
    interferers: Subjects | None = Field(
        None, description="Speech for talkers after the first. Default: other subjects."
    )
    frontend: AlgorithmOrName | None = Field(
        None, description="A separation algorithm that the microphones pass through."
    )
    devices: dict[Name, Device] = Field({})
    replay: Name | None = Field(None, description="A run whose captures replace the devices.")

    @model_validator(mode="after")
    def _validate_node_names(self) -> Self:
        names = [node.name for node in self.nodes]
        for index, name in enumerate(names):
            if name and name in names[:index]:
                raise InvalidKey(("nodes", index, "name"), f"another node is already called '{name}'")
        return self
