"""The keys of a separation scenario."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from bench.scenario.errors import InvalidKey
from bench.scenario.fields import FilePath, Name, Position, Settings, accept_single_item
from bench.scenario.scene_schema import Node, Speaker
from bench.scenario.schema import AudioScenario, Subjects

Files = Annotated[list[FilePath], accept_single_item(str)]
Talkers = Annotated[int, Field(ge=1, le=8)]


class RecordedMixture(Settings):
    """One entry of `recordings`: a mixture that was recorded elsewhere."""

    mixture: Files = Field(min_length=1, description="A file or several, whose channels are the nodes' microphones.")
    references: Files = Field([], max_length=8, description="Each talker alone at the first microphone.")
    talkers: Talkers | None = Field(None, description="The number of talkers, if there are no references.")
    seats: list[Position] = Field([], max_length=8, description="Each talker's position in metres, if known.")
    name: Name | None = Field(None, description="Default: the name of the first file.")

    @model_validator(mode="after")
    def _validate_talker_count(self) -> Self:
        if len({self.talkers or 0, len(self.references), len(self.seats)} - {0}) > 1:
            raise ValueError(
                "'references', 'seats' and 'talkers' disagree on the number of talkers: "
                f"got {len(self.references)}, {len(self.seats)} and {self.talkers}; make those that are set equal"
            )
        return self


class SeparationScenario(AudioScenario):
    rate: int = Field(16000, ge=8000, le=48000)
    subjects: Subjects | None = None  # type: ignore[assignment]
    nodes: list[Node] = Field(min_length=1, max_length=64)
    recordings: Annotated[list[RecordedMixture], accept_single_item(RecordedMixture)] = Field(
        [], description="Mixtures to separate, instead of subjects, a room and speakers."
    )
    talkers: Talkers | None = Field(None, description="The default number of talkers in each recording.")
    reference: Literal["microphone", "dry"] = Field(
        "microphone", description="Score against each talker at the first microphone, or against the speech itself."
    )

    def get_talker_count(self, recorded: RecordedMixture) -> int:
        """Return the number of talkers in `recorded`, or 0 if no key specifies it."""
        return recorded.talkers or len(recorded.references) or len(recorded.seats) or self.talkers or 0

    @model_validator(mode="wrap")
    @classmethod
    def _validate_audio_source(cls, data: Any, validate: Callable[[Any], Self]) -> Self:
        scenario = validate(data)
        if not scenario.recordings:
            for key in ("subjects", "room", "speakers"):
                if not getattr(scenario, key):
                    raise ValueError(f"'{key}' is required, unless there are 'recordings'")
            if scenario.talkers:
                raise InvalidKey(("talkers",), "requires 'recordings'; in a room, list each talker under 'speakers'")
            return scenario
        scenario._validate_recording_keys()
        # Algorithms count `speakers` in their compatibility checks.
        max_talker_count = max(map(scenario.get_talker_count, scenario.recordings))
        return scenario.model_copy(update={"speakers": [Speaker()] * max_talker_count})

    def _validate_recording_keys(self) -> None:
        message = "has no effect on 'recordings' (null removes an inherited key)"
        has_speaker_settings = any(speaker != Speaker() for speaker in self.speakers)
        for key, is_set in {"room": self.room, "noise": self.noise, "speakers": has_speaker_settings}.items():
            if is_set:
                raise InvalidKey((key,), message)
        for j, node in enumerate(self.nodes):
            for key, value in node:
                if key not in ("name", "at", "array") and value != Node.model_fields[key].default:
                    raise InvalidKey(("nodes", j, key), message)
        for n, recorded in enumerate(self.recordings):
            if not self.get_talker_count(recorded):
                raise InvalidKey(("recordings", n), "requires 'references', or the number of 'talkers'")
